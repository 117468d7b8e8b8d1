package payonce

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"
)

// bodyHash is equal for bodies that are the same JSON, whatever their spacing,
// field order and escapes. Numbers must be spelled alike. The hash is stored, so
// it must never change.
func bodyHash(body []byte) string {
	tag, form := "raw:", body
	if value, ok := decodeJSON(body); ok {
		// Decoding turns all broken text into one character, which would make
		// different bodies equal.
		if canonical := appendCanonical(nil, value); !bytes.Contains(canonical, []byte(string(utf8.RuneError))) {
			tag, form = "json:", canonical
		}
	}
	sum := sha256.Sum256(form)
	return tag + hex.EncodeToString(sum[:])
}

// appendCanonical does not use json.Marshal, whose escapes vary between Go
// releases.
func appendCanonical(buf []byte, v any) []byte {
	switch v := v.(type) {
	case map[string]any:
		buf = append(buf, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			buf = appendCanonical(appendCanonical(buf, name), v[name])
		}
		return append(buf, '}')
	case []any:
		buf = append(buf, '[')
		for _, item := range v {
			buf = appendCanonical(buf, item)
		}
		return append(buf, ']')
	case string:
		buf = strconv.AppendInt(append(buf, 's'), int64(len(v)), 10)
		return append(append(buf, ':'), v...)
	case json.Number:
		return append(append(append(buf, 'n'), v...), ';')
	case bool:
		return strconv.AppendBool(buf, v)
	}
	return append(buf, '0')
}

// decodeJSON decodes a whole body, keeping the digits of its numbers.
func decodeJSON(body []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) == 0
}
