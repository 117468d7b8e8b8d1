package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/payonce/payonce"
)

// requestTimeout is how long a request works on an order before it answers 202
// and leaves the rest to finishOrders.
const requestTimeout = 20 * time.Second

var (
	errBadInput   = errors.New("bad input")
	errWrongState = errors.New("wrong state")
)

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /orders", s.change(s.postOrder))
	mux.Handle("POST /orders/{id}/retry", s.change(s.postRetry))
	mux.Handle("POST /orders/{id}/resolve", s.change(s.postResolve))
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		o, err := s.orders.get(r.Context(), r.PathValue("id"))
		s.answer(w, http.StatusOK, o, err)
	})
	mux.HandleFunc("GET /review", func(w http.ResponseWriter, r *http.Request) {
		orders, err := s.orders.inReview(r.Context())
		s.answer(w, http.StatusOK, orders, err)
	})
	return localOnly(http.MaxBytesHandler(mux, maxBody))
}

func (s *service) postOrder(r *http.Request) (order, error) {
	var d details
	if err := readJSON(r, &d); err != nil {
		return order{}, err
	}
	return s.orders.add(r.Context(), d)
}

func (s *service) postRetry(r *http.Request) (order, error) {
	o, err := s.orders.get(r.Context(), r.PathValue("id"))
	if err != nil {
		return order{}, err
	}
	return s.retry(r.Context(), o)
}

func (s *service) postResolve(r *http.Request) (order, error) {
	var d decision
	if err := readJSON(r, &d); err != nil {
		return order{}, err
	}
	o, err := s.orders.get(r.Context(), r.PathValue("id"))
	if err != nil {
		return order{}, err
	}
	return s.resolve(r.Context(), o, d)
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
		s.answer(w, o.State.status(), o, err)
	}
}

// status is never a failure for an order that may be paid, now or later: a
// customer who is told that it failed orders again.
func (s state) status() int {
	switch s {
	case paid:
		return http.StatusOK
	case rejected, cancelled:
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
	case errors.Is(err, errDifferentDetails), errors.Is(err, errWrongState),
		errors.Is(err, payonce.ErrSenderLive), errors.Is(err, payonce.ErrAlreadySettled):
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
