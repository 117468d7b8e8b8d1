package body

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Same reports whether two bodies are one request, however each is spelled.
func Same(a, b []byte) bool {
	return bytes.Equal(a, b) || Hash(a) == Hash(b)
}

// Hash is equal for bodies that differ only in spacing, field order, escapes, an
// amount's needless zeros, and what Trim drops around a field that the SDK writes.
// The hash is stored, so it must never change.
func Hash(body []byte) string {
	value, ok := decode(body)
	if !ok {
		return digest("raw:", body)
	}
	normalize(value)
	return hashValue(value, body)
}

// Matches reports whether body has a stored hash. Record format 1 hashed a body's
// values as they were spelled, so for those the usual spellings are tried.
func Matches(hash string, body []byte) bool {
	value, ok := decode(body)
	if !ok {
		return hash == digest("raw:", body)
	}
	if hash == hashValue(value, body) {
		return true
	}
	if normalize(value); hash == hashValue(value, body) {
		return true
	}
	const maxZeros, maxRespelledSize = 36, 64 << 10
	fields, _ := value.(map[string]any)
	amount, _ := fields["amount"].(string)
	if !IsDecimal(amount) || len(body) > maxRespelledSize {
		return false
	}
	if !strings.Contains(amount, ".") {
		amount += "."
	}
	for range maxZeros {
		amount += "0"
		if fields["amount"] = amount; hash == hashValue(value, body) {
			return true
		}
	}
	return false
}

// normalize respells, in place, the fields of a request and of its items.
func normalize(value any) {
	fields, _ := value.(map[string]any)
	for _, name := range []string{"subject", "asset", "chain", "address", "url"} {
		if text, ok := fields[name].(string); ok {
			fields[name] = Trim(text)
		}
	}
	if amount, ok := fields["amount"].(string); ok {
		fields["amount"] = ShortestDecimal(amount)
	}
	items, _ := fields["items"].([]any)
	for _, item := range items {
		normalize(item)
	}
}

func hashValue(value any, raw []byte) string {
	canonical := appendCanonical(nil, value)
	// Decoding turns all broken text into one character, which would make
	// different bodies equal.
	if bytes.Contains(canonical, []byte(string(utf8.RuneError))) {
		return digest("raw:", raw)
	}
	return digest("json:", canonical)
}

func digest(tag string, data []byte) string {
	sum := sha256.Sum256(data)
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

// decode decodes a whole body, keeping the digits of its numbers.
func decode(body []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) == 0
}
