package body

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// Redacted stands in for a secret.
	Redacted = "[redacted]"
	// minSecretLength keeps a placeholder such as "key" from mangling every word
	// that contains it.
	minSecretLength = 8
	// maxEchoedSecrets keeps the search for echoes linear in the body's size.
	maxEchoedSecrets = 16
)

// Redactor removes a set of secrets from what a provider sent back.
type Redactor []string

// Text redacts plain text.
func (r Redactor) Text(s string) string {
	for _, secret := range r {
		if len(secret) >= minSecretLength {
			s = strings.ReplaceAll(s, secret, Redacted)
		}
	}
	return s
}

// Scrub returns a body that is safe to print or store: without its "secret" fields,
// their echoes or r's secrets. It also returns the outermost secret that it found,
// and a Redactor that knows them all.
func (r Redactor) Scrub(data []byte) (clean []byte, secret *string, all Redactor) {
	if !mayMention(data, "ecret", "ECRET") && !mayMention(data, r...) {
		return data, nil, r
	}
	value, ok := decode(data)
	if !ok {
		return []byte(r.Text(string(cutAtHiddenText(data)))), nil, r
	}
	found := takeSecrets(value, nil)
	if len(found) > 0 && found[0] != "" {
		secret = &found[0]
	}
	all = slices.Concat(r, found[:min(len(found), maxEchoedSecrets)])
	changed := len(found) > 0
	if value = all.value(value, &changed); changed {
		data, _ = json.Marshal(value) // what was decoded always marshals
	}
	return []byte(all.Text(string(data))), secret, all
}

var hiddenText = regexp.MustCompile(`(?i)secret|\\u`)

// cutAtHiddenText ends a body that is not JSON where a secret could follow.
func cutAtHiddenText(data []byte) []byte {
	const searched = 8 << 10 // no more of such a body is ever shown
	data = data[:min(len(data), searched)]
	if at := hiddenText.FindIndex(data); at != nil {
		return append(bytes.Clone(data[:at[0]]), Redacted...)
	}
	return data
}

// value redacts every string in a decoded JSON value, drops any field whose name
// holds a secret, and notes if it changed anything.
func (r Redactor) value(value any, changed *bool) any {
	switch v := value.(type) {
	case string:
		if clean := r.Text(v); clean != v {
			*changed = true
			return clean
		}
	case []any:
		for i := range v {
			v[i] = r.value(v[i], changed)
		}
	case map[string]any:
		for name, field := range v {
			if r.Text(name) != name {
				delete(v, name)
				*changed = true
			} else {
				v[name] = r.value(field, changed)
			}
		}
	}
	return value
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
