package payoncetest

import (
	"bytes"
	"io"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"time"
)

// request is a request as a provider sees it. It shares no memory with the
// caller's, since it may outlive the connection.
type request struct {
	method, path string
	body         []byte
	apiKey       string
	maybeRealKey bool // and so refused
	key          string
	hasKey       bool // the header was sent, even if empty
	fault        Fault
	latency      time.Duration

	provider provider
	endpoint endpoint // nil for an unknown one
	route    string   // the endpoint's path without its {id}
	pathID   string   // the {id} in the endpoint's path
	position int      // of an item in a batch

	id string // the Request-Id, given on arrival
}

// An endpoint does a request's work, with the simulator locked.
type endpoint func(*Simulator, *request) answer

// provider is what differs between Aeses and Leeri in front of their endpoints.
type provider interface {
	apiKey(http.Header) string
	// refuse words an error in the provider's envelope.
	refuse(r *request, status int, code, message string) answer
	// admit is the idempotency layer. It either answers at once, or claims the
	// key and returns the work to do. Both run with the simulator locked.
	admit(*Simulator, *request) (now answer, work func() answer)
}

// A route's path is prefix alone or, if that ends in a slash, prefix{id}suffix.
type route struct {
	provider               provider
	method, prefix, suffix string
	endpoint               endpoint
}

var routes = []route{
	{aeses{}, http.MethodPost, "/v1/deposits", "", (*Simulator).createDeposit},
	{aeses{}, http.MethodPost, "/v1/withdrawals", "", (*Simulator).createWithdrawal},
	{aeses{}, http.MethodPost, "/v1/charges", "", (*Simulator).createCharge},
	{aeses{}, http.MethodPost, "/v1/webhook-deliveries/", "/replay", (*Simulator).replayDelivery},
	{leeri{}, http.MethodPost, "/v1/checks", "", (*Simulator).createCheck},
	{leeri{}, http.MethodPost, batchPath, "", (*Simulator).createBatch},
	{leeri{}, http.MethodPost, "/v1/webhooks", "", (*Simulator).createWebhook},
	{leeri{}, http.MethodPost, "/v1/webhooks/", "/rotate", (*Simulator).rotateWebhook},
	{leeri{}, http.MethodDelete, "/v1/webhooks/", "", (*Simulator).deleteWebhook},
	{leeri{}, http.MethodPost, "/v1/telegram/link-codes", "", (*Simulator).createLinkCode},
	{leeri{}, http.MethodDelete, "/v1/telegram/links/", "", (*Simulator).deleteLink},
}

func (rt route) match(method, path string) (id string, ok bool) {
	rest, ok := strings.CutPrefix(path, rt.prefix)
	if !ok || method != rt.method {
		return "", false
	}
	if !strings.HasSuffix(rt.prefix, "/") {
		return "", rest == ""
	}
	id, ok = strings.CutSuffix(rest, rt.suffix)
	if !ok || id == "" || strings.Contains(id, "/") {
		return "", false
	}
	id, err := url.PathUnescape(id)
	return id, err == nil
}

// readRequest consumes req, routes it and draws its fault.
func (s *Simulator) readRequest(req *http.Request) (*request, error) {
	r := &request{
		method: req.Method,
		path:   req.URL.EscapedPath(),
		key:    headerValue(req.Header, "Idempotency-Key"),
		hasKey: len(req.Header.Values("Idempotency-Key")) > 0,
	}
	if req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		r.body = bytes.Clone(body) // kept for long, so without the spare capacity
	}

	// The credential tells who is asked for an unknown path.
	r.provider = leeri{}
	if (aeses{}).apiKey(req.Header) != "" {
		r.provider = aeses{}
	}
	for _, rt := range routes {
		if id, ok := rt.match(r.method, r.path); ok {
			r.provider, r.endpoint, r.pathID = rt.provider, rt.endpoint, id
			r.route = rt.prefix + rt.suffix
			break
		}
	}
	r.apiKey = r.provider.apiKey(req.Header)
	r.fault = s.nextFault(r.path)
	return r, nil
}

// headerValue trims as the wire does, so that memory and a socket agree.
func headerValue(h http.Header, name string) string {
	return textproto.TrimString(h.Get(name))
}

func (r *request) live() bool { return strings.HasPrefix(r.apiKey, "sk_live_") }

func (r *request) refuse(status int, code, message string) answer {
	return r.provider.refuse(r, status, code, message)
}

func (r *request) internalError() answer {
	return r.refuse(http.StatusInternalServerError, "internal_error", "Something went wrong on our side.")
}
