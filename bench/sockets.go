package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func benchSockets(t *testing.T, r *report) {
	tab := r.table("Over sockets", "TLS on loopback. With net/http's default of two idle connections, many callers on HTTP/1.1 repeat their handshakes.",
		"Protocol", "Callers", "Client", "Calls a second", "payonce's speed ÷ this", "New connections in 1,000 calls")
	// The target is judged against net/http with an idle pool as large as payonce's.
	contenders := slices.Concat([]contender{sdk}, tuned("equal pool", settings{pool: 1024}, floor, peers[0]), []contender{floor})
	loads := []int{1, 64, 512}
	for i, protocol := range []string{"HTTP/1.1", "HTTP/2"} {
		var figures []figure
		for _, callers := range loads {
			// Its own test, so that one row's connections are closed before the next.
			require.True(t, t.Run("sockets", func(t *testing.T) {
				var connections atomic.Int64
				server := serveTLS(t, i+1, &connections)
				var works []work
				for _, c := range contenders {
					works = append(works, c.work(t, server, sameKey).counting(&connections))
				}
				results := trial{callers: callers, rounds: 7, slice: 250 * time.Millisecond}.compare(t, works...)
				for i, s := range results {
					tab.row(protocol, count(callers), works[i].name, s.perSecond(), number(s.over(results[sdkAt])), number(1000*s.median().events))
				}
				figures = append(figures, figure{0.9, results[floorAt].over(results[sdkAt])})
			}))
		}
		r.atLeast(protocol+" over TLS, "+callersText(loads...), "%s × net/http's speed", figures...)
	}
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
