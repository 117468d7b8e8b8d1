package payonce

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
)

// Response describes a success. Every result embeds it.
type Response struct {
	// Key is the operation's key, or empty for a call that takes none.
	Key string
	// RecordID names the operation in the KeyStore, if there is one.
	RecordID string

	// Replayed is true when this is known to be an earlier answer, from the
	// provider or the KeyStore. On Leeri, false does not rule that out. A replay
	// may be the first answer you see, so do your bookkeeping either way.
	Replayed bool
	// IDOnly is true when the KeyStore knows that the operation ran but does not
	// have its answer, after Prune or Resolve. Of the result's own fields only
	// ID is then set, and Raw is empty.
	IDOnly bool

	// RequestID is the provider's ID for the request that ran, if it gave one.
	RequestID  string
	StatusCode int
	// Attempts counts this call's tries. It is 0 if the KeyStore had the answer.
	Attempts int
	// Header is not stored, so it is nil in an answer from the KeyStore.
	Header http.Header
	// Raw is the answer's body, for fields that the result lacks. A webhook's
	// secret is removed from it.
	Raw []byte

	resourceID string
	secret     *string // a pointer to a string, which fmt never follows
}

// Decode reads the answer into v: a pointer to a result such as [Withdrawal],
// which is filled as by its typed method, or anything that [json.Unmarshal]
// takes.
func (r *Response) Decode(v any) error {
	if r == nil {
		return errors.New("payonce: there is no answer to decode: the operation is not known to have succeeded")
	}
	into, ok := v.(result)
	if !ok || !isOwnResult(v) {
		if err := json.Unmarshal(r.Raw, v); err != nil {
			return fmt.Errorf("payonce: decoding the answer: %w", err)
		}
		return nil
	}
	r.fill(into)
	return nil
}

// isOwnResult tells the SDK's results from a merchant's structs that embed one.
func isOwnResult(v any) bool {
	target := reflect.ValueOf(v)
	return target.Kind() == reflect.Pointer && !target.IsNil() &&
		target.Type().Elem().PkgPath() == reflect.TypeFor[Response]().PkgPath()
}

// fill sets the whole of a result from the response.
func (r *Response) fill(into result) {
	answer := *r // into may be the result that embeds r
	reflect.ValueOf(into).Elem().SetZero()
	if _, plain := into.(*Response); !plain {
		unmarshalLoosely(answer.Raw, into) // an empty body leaves the fields empty
	}
	answer.attachTo(into)
}

// result is a Response, or a struct that embeds one.
type result interface {
	response() *Response
	// id points at the result's ID field, or is nil if it has none.
	id() *string
}

func (r *Response) response() *Response { return r }
func (r *Response) id() *string         { return nil }

// attachTo completes a result whose own fields are already decoded.
func (r *Response) attachTo(into result) {
	*into.response() = *r
	if id := into.id(); id != nil && r.resourceID != "" {
		*id = r.resourceID
	}
}

// read reports whether a whole 2xx answer is this endpoint's resource, and gives
// its ID if it has one. The body is decoded into the result on the way, so that
// it is parsed once; the result is left empty if it is not the resource.
func (e *endpoint) read(header http.Header, body []byte, into result) (id string, ok bool) {
	body = bytes.TrimLeft(body, " \t\r\n")
	if len(body) == 0 {
		return "", e.mayBeEmpty && !strings.Contains(header.Get("Content-Type"), "html")
	}
	if body[0] != '{' && body[0] != '[' || !unmarshalLoosely(body, into) {
		return "", false
	}
	if field := into.id(); field != nil {
		id = *field
	}
	hasError := id == "" && (bytes.Contains(body, []byte(`"error"`)) || !e.ownCode && bytes.Contains(body, []byte(`"code"`)))
	if id == "" && (e.idField != "" || into.id() != nil || hasError) {
		id = e.resourceID(body)
	}
	if strings.TrimSpace(id) == "" && (e.idField != "" || hasError && e.isErrorEnvelope(body)) {
		reflect.ValueOf(into).Elem().SetZero()
		return "", false
	}
	return id, true
}

// unmarshalLoosely reports whether body is JSON. A field of an unexpected type
// is left empty, since most fields are our assumption and not a published fact.
func unmarshalLoosely(body []byte, into result) bool {
	if _, plain := into.(*Response); plain {
		return json.Valid(body)
	}
	err := json.Unmarshal(body, into)
	if err == nil {
		return true
	}
	var wrongType *json.UnmarshalTypeError
	return errors.As(err, &wrongType)
}

// resourceID finds the ID in an answer without knowing the result's type.
func (e *endpoint) resourceID(body []byte) string {
	// A struct, so that names match just as they do for the typed results.
	var fields struct {
		ID        looseText `json:"id"`
		CheckID   looseText `json:"check_id"`
		WebhookID looseText `json:"webhook_id"`
	}
	_ = json.Unmarshal(body, &fields) // no object, no ID
	switch e.idField {
	case "id":
		return string(fields.ID)
	case "check_id":
		return string(fields.CheckID)
	}
	return string(cmp.Or(fields.ID, fields.WebhookID))
}

// isErrorEnvelope spots an error that a gateway sent with a 2xx status.
func (e *endpoint) isErrorEnvelope(body []byte) bool {
	var envelope struct {
		Error         any
		Code, Message string
	}
	_ = json.Unmarshal(body, &envelope) // no object, no envelope
	switch detail := envelope.Error.(type) {
	case string:
		return detail != ""
	case map[string]any:
		return len(detail) > 0
	}
	return !e.ownCode && envelope.Code != "" && envelope.Message != ""
}

// looseText reads a JSON string or number, and ignores any other value.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(t))
	}
	if isNumber(data) {
		*t = looseText(data)
	}
	return nil
}

// isNumber reports whether a valid JSON value is a number.
func isNumber(value []byte) bool {
	return len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}
