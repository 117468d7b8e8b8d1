package payoncetest

import (
	"fmt"
	"net"
	"net/http"

	"github.com/payonce/payonce"
)

// Server is a [Simulator] on a loopback socket.
type Server struct {
	// URL is the base URL of both providers, such as "http://127.0.0.1:41234".
	URL string

	http     *http.Server
	listener net.Listener
}

// Listen serves the simulator on a free loopback port until the server is
// closed. Like httptest.NewServer, it panics if it cannot listen.
func (s *Simulator) Listen() *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("payoncetest: cannot listen on loopback: %v", err))
	}
	srv := &Server{URL: "http://" + listener.Addr().String(), http: &http.Server{Handler: s}, listener: listener}
	go func() { _ = srv.http.Serve(listener) }()
	return srv
}

// Close stops the server and breaks its connections without waiting for their
// answers. The simulator keeps its state and can listen again.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.listener.Close() // in case Serve has not started yet
}

// ServeHTTP serves both providers, whose paths do not collide. It breaks a
// connection by panicking with http.ErrAbortHandler, so a handler that wraps it
// must let that panic through.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, req *http.Request) { s.serve(w, req, false) }

func (s *Simulator) serve(w http.ResponseWriter, req *http.Request, testKeysOnly bool) {
	r, err := s.readRequest(req)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.maybeRealKey = testKeysOnly && !payonce.IsTestKey(r.apiKey)
	a, err := s.exchange(req.Context(), r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	a.setHeaders(w.Header())
	w.WriteHeader(a.status)
	if r.fault == CutOff {
		_, _ = w.Write(a.body[:len(a.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(a.body)
}
