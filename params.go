package payonce

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxBodySize limits a request's body, and an answer's after decompression.
const maxBodySize = 16 << 20

var (
	errRequired     = errors.New("is required")
	errNotUTF8      = errors.New("is not valid UTF-8")
	errBodyTooLarge = errors.New("the request Body is over the limit of 16 MiB")
)

// withBody drafts a call from the result of a params type's appendJSON. A retry
// may span a deploy, so the same params must give the same bytes for ever.
func (e *endpoint) withBody(body []byte, err error) draft {
	return draft{Request{Provider: e.provider, Method: e.method, Path: e.pattern, Body: body}, e, err}
}

// withID drafts a call whose only input is the ID in its path.
func (e *endpoint) withID(id string) draft {
	path, err := e.path(id)
	return draft{Request{Provider: e.provider, Method: e.method, Path: path}, e, err}
}

// object writes one JSON object: its own fields in the order given, then Extra
// in sorted order. A field that Extra names is neither checked nor written. The
// first error stops it.
type object struct {
	buf   []byte
	extra map[string]any
	err   error
}

func openObject(buf []byte, extra map[string]any) object {
	const usualSize = 160
	return object{buf: append(slices.Grow(buf, usualSize), '{'), extra: extra}
}

// begin writes a field's name, and reports whether its value should follow.
func (o *object) begin(name string) bool {
	if _, replaced := o.extra[name]; replaced || o.err != nil {
		return false
	}
	o.name(name)
	return true
}

func (o *object) name(name string) {
	if o.buf[len(o.buf)-1] != '{' {
		o.buf = append(o.buf, ',')
	}
	o.quote(name)
	o.buf = append(o.buf, ':')
}

// text writes a required string, without the white space around it.
func (o *object) text(name, value string) {
	if !o.begin(name) {
		return
	}
	switch value = trim(value); {
	case value == "":
		o.refuse(name, errRequired)
	case !utf8.ValidString(value):
		o.refuse(name, errNotUTF8)
	default:
		o.quote(value)
	}
}

func (o *object) amount(name string, value Amount) {
	if !o.begin(name) {
		return
	}
	if err := value.check(); err != nil {
		o.refuse(name, err)
		return
	}
	o.quote(string(value))
}

// refuse names the field both as Go and as the provider spell it.
func (o *object) refuse(name string, err error) {
	goName := strings.ToUpper(name[:1]) + name[1:]
	if name == "url" {
		goName = "URL"
	}
	o.err = fmt.Errorf("%s (%q) %w", goName, name, err)
}

// verbatim marks the bytes that json.Marshal copies as they are.
var verbatim = func() (table [256]bool) {
	for b := ' '; b <= '~'; b++ {
		table[b] = !strings.ContainsRune(`"\<>&`, b)
	}
	return table
}()

func (o *object) quote(s string) {
	if len(o.buf)+len(s) > maxBodySize {
		o.err = errBodyTooLarge
		return
	}
	for i := range len(s) {
		if !verbatim[s[i]] {
			quoted, _ := json.Marshal(s) // a string always marshals
			o.buf = append(o.buf, quoted...)
			return
		}
	}
	o.buf = append(append(append(o.buf, '"'), s...), '"')
}

func (o *object) close() ([]byte, error) {
	if len(o.extra) > 0 {
		o.writeExtra()
	}
	o.buf = append(o.buf, '}')
	if o.err == nil && len(o.buf) > maxBodySize {
		o.err = errBodyTooLarge
	}
	if o.err != nil {
		return nil, o.err
	}
	return o.buf, nil
}

func (o *object) writeExtra() {
	for _, name := range slices.Sorted(maps.Keys(o.extra)) {
		value := o.extra[name]
		if value == nil || o.err != nil {
			continue
		}
		o.name(name)
		var err error
		switch text, isText := value.(string); {
		case !utf8.ValidString(name) || !utf8.ValidString(text):
			err = errNotUTF8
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

// trim drops what pasting a value, or reading it from a file, leaves around it.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}
