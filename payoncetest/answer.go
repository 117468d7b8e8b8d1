package payoncetest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
)

// answer is a response that has not been sent yet. Its bodies are never changed.
type answer struct {
	status     int
	body       []byte
	replayBody []byte // what Leeri records instead, if body holds a secret
	requestID  string // empty from a gateway
	html       bool
	retryAfter string
	replayed   bool
}

func (r *request) reply(status int, resource any) answer {
	return answer{status: status, body: toJSON(resource), requestID: r.id}
}

func (r *request) noContent() answer {
	return answer{status: http.StatusNoContent, requestID: r.id}
}

// gatewayError is a gateway's own page: JSON for a 400, and otherwise HTML.
func gatewayError(status int) answer {
	title := cmp.Or(http.StatusText(status), "Cancelled")
	if status == http.StatusBadRequest {
		return answer{status: status, body: toJSON(map[string]string{"message": title})}
	}
	page := "<html><body><h1>" + strconv.Itoa(status) + " " + title + "</h1></body></html>\n"
	return answer{status: status, body: []byte(page), html: true}
}

func (a answer) failed() bool { return a.status >= http.StatusBadRequest }

func (a answer) setHeaders(h http.Header) {
	if a.requestID != "" {
		h.Set("Request-Id", a.requestID)
	}
	if a.retryAfter != "" {
		h.Set("Retry-After", a.retryAfter)
	}
	if a.replayed {
		h.Set("Idempotency-Replayed", "true")
	}
	if len(a.body) == 0 {
		return
	}
	contentType := "application/json"
	if a.html {
		contentType = "text/html"
	}
	h.Set("Content-Type", contentType)
	h.Set("Content-Length", strconv.Itoa(len(a.body)))
}

func toJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // only this package's own plain structs get here
	}
	return data
}
