package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	shutdownGrace   = 3 * time.Second
)

// listenAddress reads --listen. A port with no host is on loopback.
func listenAddress(setting string) (host, port string, err error) {
	if !strings.Contains(setting, ":") {
		setting = ":" + setting
	}
	host, port, err = net.SplitHostPort(strings.TrimSpace(setting))
	if err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
		return "", "", fmt.Errorf("--listen takes an address such as 127.0.0.1:8080, not %q", strings.TrimPrefix(setting, ":"))
	}
	if strings.EqualFold(host, "localhost") {
		host = ""
	}
	return cmp.Or(host, "127.0.0.1"), port, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// loopbackHostOnly refuses a request that names another host, as one does when a
// web page has pointed its own name at this machine. Any port passes, for tunnels.
func loopbackHostOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !isLoopback((&url.URL{Host: req.Host}).Hostname()) {
			http.Error(w, "The console answers only as localhost or a loopback address.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// serve prints its URL as the first line of output, then a hint, and serves until
// Ctrl-C.
func (a *app) serve(ctx context.Context, host, port string, handler http.Handler, hint string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	address := "http://" + listener.Addr().String()
	if a.json {
		_ = a.printJSON(map[string]string{"url": address}) // checkedWriter keeps the error
	} else {
		a.printf("%s\n", address)
	}
	a.notef("%s Press Ctrl-C to stop.\n", hint)

	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
