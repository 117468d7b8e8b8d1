package payonce

import (
	"net"
	"net/http"
	"time"
)

// NewTransport returns the transport that a [Client] uses by default, for
// merchants who want to wrap or adjust it. It takes its proxy from the
// environment, keeps a large idle pool so that concurrent calls reuse their
// connections, and pings HTTP/2 connections so that a dead one is dropped.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     50 * time.Second,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}
}
