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
	// minSecretLength keeps a placeholder such as "key" from mangling every word
	// that contains it.
	minSecretLength = 8
	// maxEchoedSecrets keeps the search for echoes linear in the body's size.
	maxEchoedSecrets = 16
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

func (r redactor) header(h http.Header) http.Header {
	clean := h.Clone()
	for _, values := range clean {
		for i, value := range values {
			values[i] = r.text(value)
		}
	}
	return clean
}

// value redacts every string in a decoded JSON value, drops any field whose name
// holds a secret, and notes if it changed anything.
func (r redactor) value(value any, changed *bool) any {
	switch v := value.(type) {
	case string:
		if clean := r.text(v); clean != v {
			*changed = true
			return clean
		}
	case []any:
		for i := range v {
			v[i] = r.value(v[i], changed)
		}
	case map[string]any:
		for name, field := range v {
			if r.text(name) != name {
				delete(v, name)
				*changed = true
			} else {
				v[name] = r.value(field, changed)
			}
		}
	}
	return value
}

// scrubbed returns an answer that is safe to print or store: without its "secret"
// fields, their echoes or the API key. It keeps the first secret aside.
func (a *account) scrubbed(ans answer) answer {
	hide := a.redactor()
	if hide.mayBeIn(ans.body) {
		if value, ok := decodeJSON(ans.body); ok {
			secrets := takeSecrets(value, nil)
			if len(secrets) > 0 && secrets[0] != "" {
				ans.secret = &secrets[0]
			}
			hide = append(hide, secrets[:min(len(secrets), maxEchoedSecrets)]...)
			changed := len(secrets) > 0
			if value = hide.value(value, &changed); changed {
				ans.body, _ = json.Marshal(value) // what was decoded always marshals
			}
		}
		ans.body = []byte(hide.text(string(ans.body)))
	}
	ans.header = hide.header(ans.header)
	ans.requestID, ans.resourceID = hide.text(ans.requestID), hide.text(ans.resourceID)
	return ans
}

func (a *account) redactor() redactor { return redactor{*a.apiKey} }

// mayBeIn is false for most bodies, which then need no decoding. An escape can
// spell anything.
func (r redactor) mayBeIn(body []byte) bool {
	return slices.ContainsFunc([]string{`\`, "ecret", "ECRET", r[0]}, func(mark string) bool {
		return bytes.Contains(body, []byte(mark))
	})
}

// takeSecrets deletes the "secret" fields of a decoded JSON value and appends
// them to found, the outermost first. One that is not a string is found as "".
func takeSecrets(v any, found []string) []string {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			found = takeSecrets(item, found)
		}
	case map[string]any:
		names := slices.Sorted(maps.Keys(v))
		for _, name := range names {
			if strings.EqualFold(name, "secret") && v[name] != nil {
				secret, _ := v[name].(string)
				found = append(found, secret)
				delete(v, name)
			}
		}
		for _, name := range names {
			found = takeSecrets(v[name], found)
		}
	}
	return found
}
