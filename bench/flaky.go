package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
)

const soakCallers = 64

// flaky is a faulty server whose memory does not grow. Each caller numbers its
// keys in order, so the highest number seen tells a new call from a repeat.
type flaky struct {
	answer *canned

	mu                        sync.Mutex
	dice                      *rand.Rand
	latest                    [soakCallers]int
	requests, faults, effects int
}

type fault int

const (
	requestLost fault = iota
	unavailable
	rateLimited
	answerLost // from here on, the work is done
	cutOff
	stalled
	noFault
)

func flakyKey(caller, serial int) string { return fmt.Sprintf("%d-%d", caller, serial) }

// admit draws a request's fault, and does its work if that allows.
func (s *flaky) admit(caller, serial int) fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := noFault
	switch n := s.dice.IntN(10_000); {
	case n == 0:
		f = stalled
	case n < 200:
		f = fault(n) % stalled
	}
	s.requests++
	if f != noFault {
		s.faults++
	}
	if f >= answerLost && serial > s.latest[caller] {
		s.latest[caller] = serial
		s.effects++
	}
	return f
}

func (s *flaky) counts() (requests, faults, effects int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests, s.faults, s.effects
}

func (s *flaky) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var caller, serial int
	if _, err := fmt.Sscanf(req.Header.Get("Idempotency-Key"), "%d-%d", &caller, &serial); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = io.Copy(io.Discard, req.Body)
	switch s.admit(caller, serial) {
	case noFault:
		s.answer.ServeHTTP(w, req)
	case unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case rateLimited:
		w.WriteHeader(http.StatusTooManyRequests)
	case stalled:
		<-req.Context().Done()
	case cutOff:
		_, _ = w.Write(s.answer.body[:len(s.answer.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case requestLost, answerLost:
		panic(http.ErrAbortHandler)
	}
}
