package payonce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// APIError is the last whole answer that was not a success, from the provider or
// a gateway in front of it. It does not say whether the operation ran: ask the
// class of the [Error] that wraps it. Fields that the answer lacks are empty.
type APIError struct {
	StatusCode int
	Type       string
	Code       string
	Message    string
	Parameter  string
	RequestID  string
	// Replayed is true if this is a stored answer to an earlier request, whose
	// RequestID it keeps.
	Replayed bool
}

// Error gives the status, code, message and request ID in one line.
func (e *APIError) Error() string {
	var b strings.Builder
	if e.Replayed {
		b.WriteString("replayed ")
	}
	fmt.Fprintf(&b, "HTTP %d", e.StatusCode)
	for _, field := range [][2]string{{"code", e.Code}, {"message", e.Message}, {"parameter", e.Parameter}, {"request", e.RequestID}} {
		if field[1] != "" {
			fmt.Fprintf(&b, " %s=%.200q", field[0], field[1])
		}
	}
	return b.String()
}

// errorFields appear under "error", or at the top level.
type errorFields struct {
	Type      string `json:"type"`
	Code      string `json:"code"`
	Message   string `json:"message"`
	Parameter string `json:"parameter"`
	RequestID string `json:"request_id"`
}

// parseError describes a scrubbed answer that is not a success.
func parseError(ans *answer) *APIError {
	var envelope struct {
		errorFields
		Error errorFields `json:"error"`
	}
	_ = json.Unmarshal(ans.body, &envelope) // a gateway's page has only its status
	inner, outer := envelope.Error, envelope.errorFields
	e := &APIError{
		StatusCode: ans.status,
		Type:       clip(cmp.Or(inner.Type, outer.Type)),
		Code:       clip(cmp.Or(inner.Code, outer.Code)),
		Message:    clip(cmp.Or(inner.Message, outer.Message)),
		Parameter:  clip(cmp.Or(inner.Parameter, outer.Parameter)),
		RequestID:  clip(cmp.Or(ans.requestID, inner.RequestID, outer.RequestID)),
		Replayed:   ans.replayed,
	}
	if ans.status/100 == 2 && e.Message == "" {
		e.Message = "the answer is not the expected resource"
	}
	return e
}

// clip bounds a provider's text, which ends up in logs and records.
func clip(s string) string {
	const limit = 2 << 10
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}
