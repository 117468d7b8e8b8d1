package payoncetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const maxSettingBytes = 1 << 20

// WithControls returns a handler that serves both providers and, under
// /simulator/, routes that do what the simulator's methods do. It is for tests in
// other languages, and has no login. docs/testing.md in the repository lists the
// routes.
//
// It answers 401 to an API key without "test" or "sandbox" as a word in it, so that
// a program that still has its real settings records no made-up payout or check.
func (s *Simulator) WithControls() http.Handler {
	controls := http.NewServeMux()
	controls.Handle("POST /simulator/script", setting(s.controlScript))
	controls.Handle("POST /simulator/break", setting(s.controlBreak))
	controls.Handle("POST /simulator/random-faults", setting(s.controlRandomFaults))
	controls.Handle("POST /simulator/balance", setting(s.controlBalance))
	controls.Handle("POST /simulator/check-status", setting(s.controlCheckStatus))
	controls.Handle("POST /simulator/check-credits", setting(s.controlCheckCredits))
	controls.Handle("POST /simulator/rate-limit", setting(s.controlRateLimit))
	controls.Handle("POST /simulator/latency", setting(s.controlLatency))
	controls.Handle("POST /simulator/revoke-key", setting(s.controlRevokeKey))
	controls.HandleFunc("POST /simulator/scope-keys-by-route", func(w http.ResponseWriter, _ *http.Request) {
		s.ScopeKeysByRoute()
		w.WriteHeader(http.StatusNoContent)
	})
	controls.HandleFunc("GET /simulator/effects", s.serveEffects)
	controls.HandleFunc("GET /simulator/counts", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]int{
			"requests": s.Requests(), "withdrawals": s.Withdrawals(), "rate_limited": s.RateLimited(),
		})
	})

	// The providers stay outside the mux, which would redirect an unclean path.
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.URL.Path, "/simulator/") {
			controls.ServeHTTP(w, req)
		} else {
			s.serve(w, req, true)
		}
	})
}

// setting serves a route that applies its JSON body, or refuses it whole.
func setting[T any](apply func(T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var body T
		decoder := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxSettingBytes))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		if err != nil {
			err = fmt.Errorf("reading the JSON body: %w", err)
		} else {
			err = apply(body)
		}
		if err != nil {
			writeJSON(w, http.StatusBadRequest, map[string]string{"error": err.Error()})
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // the client has left
}

// duration is a wait written as in Go, such as "300ms".
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%.40q is not a wait such as 300ms or 2s", text)
	}
	*d = duration(parsed)
	return nil
}

// checkPath refuses a path that no request would ever have.
func checkPath(path string) error {
	for _, rt := range routes {
		if _, ok := rt.match(rt.method, path); ok {
			return nil
		}
	}
	return fmt.Errorf("path %.100q is not an endpoint, such as /v1/withdrawals", path)
}

func (s *Simulator) controlScript(in struct {
	Path   string
	Faults []Fault
}) error {
	switch {
	case len(in.Faults) == 0:
		return errors.New(`faults is required, such as ["AnswerLost"]`)
	case in.Path == "":
		s.Script(in.Faults...)
		return nil
	}
	err := checkPath(in.Path)
	if err == nil {
		s.ScriptPath(in.Path, in.Faults...)
	}
	return err
}

func (s *Simulator) controlBreak(in struct {
	Path  string
	Fault *Fault
}) error {
	if in.Fault == nil {
		return errors.New(`fault is required; "None" mends the path`)
	}
	err := checkPath(in.Path)
	if err == nil {
		s.Break(in.Path, *in.Fault)
	}
	return err
}

func (s *Simulator) controlRandomFaults(in struct {
	Seed   uint64
	Rate   *float64
	Faults []Fault
}) error {
	if in.Rate == nil || *in.Rate < 0 || *in.Rate > 1 {
		return errors.New("rate must be from 0 to 1")
	}
	s.RandomFaults(in.Seed, *in.Rate, in.Faults...)
	return nil
}

func (s *Simulator) controlBalance(in struct{ Amount string }) error {
	if !isDecimal(in.Amount) {
		return errors.New(`amount must be a plain decimal in a string, such as "125.50"`)
	}
	s.SetBalance(in.Amount)
	return nil
}

func (s *Simulator) controlCheckStatus(in struct{ Address, Status string }) error {
	if in.Address == "" || in.Status == "" {
		return errors.New("address and status are required")
	}
	s.SetCheckStatus(in.Address, in.Status)
	return nil
}

func (s *Simulator) controlCheckCredits(in struct{ Credits *int }) error {
	if in.Credits == nil {
		return errors.New("credits is required; -1 means no limit")
	}
	s.SetCheckCredits(*in.Credits)
	return nil
}

func (s *Simulator) controlRateLimit(in struct {
	PerSecond   *int32   `json:"per_second"`
	RetryAfter  duration `json:"retry_after"`
	FixedWindow bool     `json:"fixed_window"`
}) error {
	if in.PerSecond == nil || *in.PerSecond < 0 {
		return errors.New("per_second must be 1 or more, or 0 for no limit")
	}
	s.SetRateLimit(RateLimit{PerSecond: int(*in.PerSecond), RetryAfter: time.Duration(in.RetryAfter), FixedWindow: in.FixedWindow})
	return nil
}

func (s *Simulator) controlLatency(in struct{ Latency *duration }) error {
	if in.Latency == nil {
		return errors.New(`latency is required, such as "300ms"`)
	}
	s.SetLatency(time.Duration(*in.Latency))
	return nil
}

func (s *Simulator) controlRevokeKey(in struct {
	APIKey string `json:"api_key"`
}) error {
	if in.APIKey == "" {
		return errors.New("api_key is required")
	}
	s.RevokeKey(in.APIKey)
	return nil
}

func (s *Simulator) serveEffects(w http.ResponseWriter, req *http.Request) {
	type effect struct {
		Method   string    `json:"method"`
		Path     string    `json:"path"`
		Key      string    `json:"key"`
		ID       string    `json:"id"`
		Body     string    `json:"body"`
		Position int       `json:"position"`
		Time     time.Time `json:"time"`
	}
	var effects []Effect
	if query := req.URL.Query(); query.Has("key") {
		effects = s.Effects(query.Get("key"))
	} else {
		effects = s.AllEffects()
	}
	list := make([]effect, len(effects))
	for i, e := range effects {
		list[i] = effect{e.Method, e.Path, e.Key, e.ID, string(e.Body), e.Position, e.Time}
	}
	writeJSON(w, http.StatusOK, list)
}
