package body

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxSize limits a request's body, and an answer's after decompression.
const MaxSize = 16 << 20

// ErrTooLarge refuses a request over MaxSize.
var ErrTooLarge = errors.New("the request Body is over the limit of 16 MiB")

// Object writes one JSON object: its own fields in the order given, then Extra in
// sorted order. A field that Extra names is neither checked nor written. The first
// error stops it.
//
// A retry may span a deploy, so the same input must give the same bytes for ever.
type Object struct {
	buf   []byte
	extra map[string]any
	err   error
}

// Open starts an object at the end of buf.
func Open(buf []byte, extra map[string]any) Object {
	const usualSize = 128
	if buf == nil {
		buf = make([]byte, 0, usualSize)
	}
	return Object{buf: append(buf, '{'), extra: extra}
}

// Text writes a required string, trimmed.
func (o *Object) Text(name, value string) { o.field(name, value, checkText) }

// Identifier is Text for a value that a person checks by eye, such as an address.
func (o *Object) Identifier(name, value string) {
	o.field(name, value, func(s string) error {
		if err := checkText(s); err != nil {
			return err
		}
		return checkVisible(s)
	})
}

// Amount writes a positive decimal, trimmed, as a string.
func (o *Object) Amount(name, value string) { o.field(name, value, checkAmount) }

// List writes a required array of n values, each added to the bytes so far by item.
func (o *Object) List(name string, n int, item func(buf []byte, i int) ([]byte, error)) {
	if !o.begin(name) {
		return
	}
	if n == 0 {
		o.refuse(name, errors.New("is empty"))
		return
	}
	separator := byte('[')
	for i := range n {
		buf, err := item(append(o.buf, separator), i)
		if err != nil {
			o.err = fmt.Errorf("in %s[%d], %w", goName(name), i, err)
			return
		}
		o.buf, separator = buf, ','
	}
	o.buf = append(o.buf, ']')
}

// Close writes Extra and returns the bytes.
func (o *Object) Close() ([]byte, error) {
	if len(o.extra) > 0 {
		o.writeExtra()
	}
	o.buf = append(o.buf, '}')
	if o.err == nil && len(o.buf) > MaxSize {
		o.err = ErrTooLarge
	}
	if o.err != nil {
		return nil, o.err
	}
	return o.buf, nil
}

func checkText(s string) error {
	switch {
	case s == "":
		return errRequired
	case !utf8.ValidString(s):
		return ErrNotUTF8
	}
	return nil
}

func (o *Object) field(name, value string, check func(string) error) {
	if !o.begin(name) {
		return
	}
	value = Trim(value)
	if err := check(value); err != nil {
		o.refuse(name, err)
		return
	}
	o.quote(value)
}

// begin writes a field's name, and reports whether its value should follow.
func (o *Object) begin(name string) bool {
	if _, replaced := o.extra[name]; replaced || o.err != nil {
		return false
	}
	o.name(name)
	return true
}

func (o *Object) name(name string) {
	if o.buf[len(o.buf)-1] != '{' {
		o.buf = append(o.buf, ',')
	}
	o.quote(name)
	o.buf = append(o.buf, ':')
}

// refuse names the field both as Go and as the provider spell it.
func (o *Object) refuse(name string, err error) {
	o.err = fmt.Errorf("%s (%q) %w", goName(name), name, err)
}

func goName(name string) string {
	if name == "url" {
		return "URL"
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

// verbatim marks the bytes that json.Marshal copies as they are.
var verbatim = func() (table [256]bool) {
	for b := ' '; b <= '~'; b++ {
		table[b] = !strings.ContainsRune(`"\<>&`, b)
	}
	return table
}()

// IsVerbatim reports whether s stands in JSON just as it is, between quotes.
func IsVerbatim(s string) bool {
	for i := range len(s) {
		if !verbatim[s[i]] {
			return false
		}
	}
	return true
}

func (o *Object) quote(s string) {
	switch {
	case len(o.buf)+len(s) > MaxSize:
		o.err = ErrTooLarge
	case IsVerbatim(s):
		o.buf = append(append(append(o.buf, '"'), s...), '"')
	default:
		quoted, _ := json.Marshal(s) // a string always marshals
		o.buf = append(o.buf, quoted...)
	}
}

func (o *Object) writeExtra() {
	for _, name := range slices.Sorted(maps.Keys(o.extra)) {
		value := o.extra[name]
		if value == nil || o.err != nil {
			continue
		}
		o.name(name)
		var err error
		switch text, isText := value.(string); {
		case !utf8.ValidString(name) || !utf8.ValidString(text):
			err = ErrNotUTF8
		case isText:
			o.quote(text)
		default:
			var encoded []byte
			encoded, err = json.Marshal(value)
			o.buf = append(o.buf, encoded...)
		}
		if err != nil {
			o.err = fmt.Errorf("the field Extra[%.40q]: %w", name, err)
		}
	}
}
