package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console"
	"github.com/payonce/payonce/payout"
)

// requestTimeout is how long a request works on an order before it answers 202
// and leaves the rest to finishOrders.
const requestTimeout = 20 * time.Second

const maxBody = 8 << 10

var (
	errBadInput = errors.New("bad input")
	// validID keeps an ID usable in a path.
	validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
)

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /orders", http.MaxBytesHandler(s.change(s.postOrder), maxBody))
	mux.Handle("POST /orders/{id}/retry", s.change(func(r *http.Request) (order, error) {
		return s.orders.retry(r.Context(), r.PathValue("id"))
	}))
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		o, err := s.orders.get(r.Context(), r.PathValue("id"))
		if err == nil {
			o, err = s.confirm(r.Context(), o)
		}
		s.answer(w, http.StatusOK, o, err)
	})
	mux.Handle("/console/", console.New(s.client, console.Config{
		Title: "Payouts",
		// A real service mounts this behind its login, and names the person from that.
		Operator: func(*http.Request) string { return "local operator" },
	}))
	return localOnly(mux)
}

func (s *service) postOrder(r *http.Request) (order, error) {
	var d details
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return order{}, fmt.Errorf("%w: the body must be a JSON object of at most 8 KiB: %w", errBadInput, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return order{}, fmt.Errorf("%w: the body goes on after its JSON object", errBadInput)
	}
	if !validID.MatchString(storedID(d.ID)) {
		return order{}, fmt.Errorf("%w: id must be a letter or digit, then up to 63 of those, '.', '_' or '-'", errBadInput)
	}
	return s.orders.add(r.Context(), d.payout())
}

// change makes a handler that saves a change to an order, advances the order, and
// answers with where it stands.
func (s *service) change(save func(*http.Request) (order, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		o, err := save(r)
		if err == nil {
			o, err = s.advance(ctx, o)
		}
		if err == nil {
			o, err = s.confirm(r.Context(), o)
		}
		s.answer(w, statusOf(o.State), o, err)
	}
}

// statusOf is never a failure for an order that may be paid with no further decision: a
// customer who is told that it failed orders again.
func statusOf(state payout.State) int {
	switch state {
	case payout.Paid:
		return http.StatusOK
	case payout.Rejected, payout.Blocked:
		return http.StatusUnprocessableEntity
	}
	return http.StatusAccepted
}

// answer writes body with its status, or else err.
func (s *service) answer(w http.ResponseWriter, status int, body any, err error) {
	switch {
	case err == nil:
	case errors.Is(err, errBadInput), errors.Is(err, payonce.ErrInvalidRequest):
		status = http.StatusBadRequest
	case errors.Is(err, errNoOrder):
		status = http.StatusNotFound
	case errors.Is(err, errDifferentDetails):
		status = http.StatusConflict
	default:
		s.log.Error("request failed", "error", err)
		status, err = http.StatusInternalServerError, errors.New("the request may have taken effect; repeat it unchanged")
	}
	if err != nil {
		body = map[string]string{"error": err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// localOnly keeps web pages open on this machine from ordering payouts. It is no
// substitute for authentication, which this example lacks.
func localOnly(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host := (&url.URL{Host: r.Host}).Hostname(); host != "127.0.0.1" && host != "localhost" {
			http.Error(w, "the Host must be 127.0.0.1 or localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}))
}
