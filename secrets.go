package payonce

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const (
	redactedText = "[redacted]"
	secretField  = "secret"
	// minSecretLength keeps a placeholder such as "key" from mangling every word
	// that contains it.
	minSecretLength = 8
)

// redactor removes a set of secrets from what a provider sent back.
type redactor []string

func (r redactor) text(s string) string {
	for _, secret := range r {
		if len(secret) >= minSecretLength {
			s = strings.ReplaceAll(s, secret, redactedText)
		}
	}
	return s
}

// header returns a copy without secrets or cookies.
func (r redactor) header(h http.Header) http.Header {
	clean := h.Clone()
	clean.Del("Set-Cookie")
	for _, values := range clean {
		for i, value := range values {
			values[i] = r.text(value)
		}
	}
	return clean
}

// value redacts every string in a decoded JSON value, and notes if any changed.
func (r redactor) value(v any, changed *bool) any {
	switch v := v.(type) {
	case string:
		clean := r.text(v)
		*changed = *changed || clean != v
		return clean
	case []any:
		for i := range v {
			v[i] = r.value(v[i], changed)
		}
	case map[string]any:
		clean := make(map[string]any, len(v))
		for name, field := range v {
			clean[r.value(name, changed).(string)] = r.value(field, changed)
		}
		return clean
	}
	return v
}

// scrub returns a body without its "secret" fields, their echoes and the API
// key, and the secrets that it took. A body with none of them is not rewritten.
func (a *account) scrub(body []byte) (clean []byte, secrets []string) {
	hasKey := len(*a.apiKey) >= minSecretLength && bytes.Contains(body, []byte(*a.apiKey))
	// An escape can spell either.
	if !hasKey && !bytes.Contains(body, []byte(secretField)) && !bytes.ContainsRune(body, '\\') {
		return body, nil
	}
	value, ok := decodeJSON(body)
	if !ok {
		return []byte(a.redactor().text(string(body))), nil
	}
	secrets = takeSecrets(value, nil)
	changed := hasKey || len(secrets) > 0
	value = a.redactor(secrets[:min(len(secrets), maxEchoedSecrets)]...).value(value, &changed)
	if !changed {
		return body, nil
	}
	clean, _ = json.Marshal(value) // what was decoded always marshals
	return clean, secrets
}

// maxEchoedSecrets keeps the search for echoes linear in the body's size.
const maxEchoedSecrets = 16

func (a *account) redactor(secrets ...string) redactor {
	return append(redactor{*a.apiKey}, secrets...)
}

// takeSecrets deletes the "secret" fields of a decoded JSON value, and appends
// them to found, the outermost first.
func takeSecrets(v any, found []string) []string {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			found = takeSecrets(item, found)
		}
	case map[string]any:
		if secret, _ := v[secretField].(string); secret != "" {
			found = append(found, secret)
			delete(v, secretField)
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			found = takeSecrets(v[name], found)
		}
	}
	return found
}

// scrubResponse makes a response safe to print or store, and returns the secret
// that it had, if any.
func (a *account) scrubResponse(r *Response) (secret *string) {
	var secrets []string
	r.Raw, secrets = a.scrub(r.Raw)
	hide := a.redactor(secrets[:min(len(secrets), maxEchoedSecrets)]...)
	r.Header = hide.header(r.Header)
	r.RequestID = hide.text(r.RequestID)
	r.resourceID = hide.text(r.resourceID)
	if len(secrets) == 0 {
		return nil
	}
	return &secrets[0]
}
