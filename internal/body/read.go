package body

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
)

// WithoutBOM drops the byte order mark that some gateways put before an answer.
func WithoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// Unmarshal reports whether data is JSON. A field of an unexpected type is left
// empty, since most fields are our assumption and not a published fact.
func Unmarshal(data []byte, into any) bool {
	err := json.Unmarshal(data, into)
	if err == nil {
		return true
	}
	var wrongType *json.UnmarshalTypeError
	return errors.As(err, &wrongType)
}

// ID finds a resource's ID under the given field, or else under the usual ones,
// and reports whether data is JSON.
func ID(data []byte, field string) (id string, ok bool) {
	// A struct, so that names match just as they do for the typed results.
	var fields struct {
		ID        looseText `json:"id"`
		CheckID   looseText `json:"check_id"`
		WebhookID looseText `json:"webhook_id"`
	}
	ok = Unmarshal(data, &fields)
	switch field {
	case "id":
		return string(fields.ID), ok
	case "check_id":
		return string(fields.CheckID), ok
	}
	return string(cmp.Or(fields.ID, fields.WebhookID)), ok
}

// Status reads a resource's status.
func Status(data []byte) string {
	var fields struct{ Status string }
	Unmarshal(data, &fields)
	return fields.Status
}

// CountItems counts the items of a batch's request.
func CountItems(data []byte) int {
	var fields struct{ Items []struct{} }
	Unmarshal(data, &fields)
	return len(fields.Items)
}

// HasError reports whether a JSON object has an error object, or an error's text.
func HasError(data []byte) bool {
	if !mayMention(data, "rror", "RROR") {
		return false
	}
	var fields struct{ Error any }
	Unmarshal(data, &fields)
	_, isObject := fields.Error.(map[string]any)
	text, _ := fields.Error.(string)
	return isObject || text != ""
}

// IsFlatError reports whether a JSON object has a code and a message of its own.
func IsFlatError(data []byte) bool {
	if !mayMention(data, "essage", "ESSAGE") {
		return false
	}
	var fields struct{ Code, Message string }
	Unmarshal(data, &fields)
	return fields.Code != "" && fields.Message != ""
}

// mayMention is false for most bodies, which then need no decoding. An escape can
// spell anything.
func mayMention(data []byte, words ...string) bool {
	for _, word := range words {
		if bytes.Contains(data, []byte(word)) {
			return true
		}
	}
	return bytes.IndexByte(data, '\\') >= 0
}

// Error is what an answer says went wrong.
type Error struct {
	Type      string `json:"type"`
	Code      string `json:"code"`
	Message   string `json:"message"`
	Parameter string `json:"parameter"`
	RequestID string `json:"request_id"`
}

// ReadError takes an error's fields from under "error", or from the top level.
// Enveloped is true if both the type and the code were under "error".
func ReadError(data []byte) (e Error, enveloped bool) {
	var inner, outer Error
	var text string
	var nested struct{ Error json.RawMessage }
	Unmarshal(data, &outer)
	Unmarshal(data, &nested)
	Unmarshal(nested.Error, &inner)
	Unmarshal(nested.Error, &text)
	return Error{
		Type:      Clip(cmp.Or(inner.Type, outer.Type)),
		Code:      Clip(cmp.Or(inner.Code, outer.Code)),
		Message:   Clip(cmp.Or(inner.Message, outer.Message, text)),
		Parameter: Clip(cmp.Or(inner.Parameter, outer.Parameter)),
		RequestID: Clip(cmp.Or(inner.RequestID, outer.RequestID)),
	}, inner.Type != "" && inner.Code != ""
}

// looseText reads a JSON string or number, and ignores any other value.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(t))
	}
	if IsNumber(data) {
		*t = looseText(data)
	}
	return nil
}

// IsNumber reports whether a valid JSON value is a number.
func IsNumber(value []byte) bool {
	return len(value) > 0 && (value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}
