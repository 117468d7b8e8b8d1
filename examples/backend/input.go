package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"unicode"
)

const maxBody = 8 << 10

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// readJSON reads a request's body into v and validates it.
func readJSON(r *http.Request, v interface{ validate() error }) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return fmt.Errorf("%w: the body must be a JSON object of at most 8 KiB: %w", errBadInput, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the body goes on after its JSON object", errBadInput)
	}
	return v.validate()
}

// validate trims the fields, and refuses an order that could never be paid before
// it is saved or screened.
func (d *details) validate() error {
	for _, field := range []*string{&d.ID, &d.Asset, &d.Chain, (*string)(&d.Amount), &d.Address} {
		*field = trim(*field)
	}
	if !validID.MatchString(d.ID) {
		return fmt.Errorf("%w: id must be a letter or digit, then up to 63 of those, '.', '_' or '-'", errBadInput)
	}
	return d.withdrawal().Validate()
}

// trim drops what the SDK drops: space, and the byte-order mark with which some
// editors start a file.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r == '\ufeff' || unicode.IsSpace(r) })
}
