package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func benchTLS(t *testing.T, r *report) {
	tab := r.table("Many callers over TLS", "On HTTP/1.1 payonce's gain comes from the size of its idle pool: compare the rows with an equal pool.",
		"Work", "Client", "Calls a second", "payonce's speed ÷ this", "New connections in 1,000 calls")
	for _, major := range []int{1, 2} {
		for _, callers := range []int{64, 512} {
			// Its own test, so that one row's connections are closed before the next.
			ok := t.Run(fmt.Sprintf("tls-http%d-%d", major, callers), func(t *testing.T) { compareOverTLS(t, r, tab, major, callers) })
			require.True(t, ok)
		}
	}
}

func compareOverTLS(t *testing.T, r *report, tab *table, major, callers int) {
	name, contenders := "HTTP/2, "+callersText(callers), lineup()
	if major == 1 {
		name, contenders = "HTTP/1.1, "+callersText(callers), lineup(tuned("pool of 1,024", settings{pool: 1024}, lineup()[floorAt:]...)...)
	}
	var connections atomic.Int64
	server := serveTLS(t, major, &connections)
	var works []work
	for _, c := range contenders {
		works = append(works, c.work(t, server, sameKey))
	}
	results := trial{callers: callers, rounds: 7, slice: 400 * time.Millisecond, events: &connections}.compare(t, works...)

	for i, s := range results {
		tab.row(name, works[i].name, s.perSecond(), number(s.over(results[sdkAt])), number(1000*s.median().events))
	}
	if major == 2 {
		r.atLeast("TLS, "+name, "%v × net/http's speed", 0.85, results[floorAt].over(results[sdkAt]))
		return
	}
	lead := math.Inf(1)
	for i := range peers {
		lead = min(lead, results[peersAt+i].over(results[sdkAt]))
	}
	r.atLeast("TLS, "+name, "%v × the best default peer's speed", 2, lead)
}

// serveTLS starts a loopback server that takes only one major version of HTTP.
func serveTLS(t *testing.T, major int, connections *atomic.Int64) link {
	answer := paying()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.ProtoMajor != major {
			w.WriteHeader(http.StatusUpgradeRequired)
			return
		}
		answer.ServeHTTP(w, req)
	}))
	server.EnableHTTP2 = major == 2
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate(t)}}
	server.Config.ErrorLog = discardLog()
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	t.Cleanup(server.Close)

	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return link{url: server.URL, adjust: func(tr *http.Transport) { tr.TLSClientConfig = &tls.Config{RootCAs: roots} }}
}

// certificate is ECDSA. httptest's own is RSA, whose slow signatures would
// overstate what a new connection costs the peers.
func certificate(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func discardLog() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }
