package op

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/payonce/payonce/internal/body"
)

const maxPathLength = 8 << 10

// Request is what every attempt sends. Its path is canonical.
type Request struct {
	Method, Path string
	Body         []byte
}

// Route is the path without its query, which may hold anything and so stays out
// of errors and logs.
func (r Request) Route() string {
	path, _, _ := strings.Cut(r.Path, "?")
	return path
}

// scope is the route as it identifies an endpoint: a trailing slash makes none.
func (r Request) scope() string { return strings.TrimSuffix(r.Route(), "/") }

// Completed gives a body to a request that must have one: net/http would send an
// empty POST again by itself, or chunked.
func (r Request) Completed() Request {
	if len(r.Body) == 0 && r.Method != "GET" && r.Method != "DELETE" {
		r.Body = []byte("{}")
	}
	return r
}

// Path fills in the pattern's {id}.
func (e *Endpoint) Path(id string) (string, error) {
	prefix, suffix, _ := strings.Cut(e.Pattern, "{id}")
	if len(id) > maxPathLength {
		return "", errors.New("the ID (id) is longer than 8 KiB")
	}
	segment, err := escapeSegment(body.Trim(id))
	if err != nil {
		return "", fmt.Errorf("the ID (id) %w", err)
	}
	return prefix + segment + suffix, nil
}

// CanonicalPath gives the one spelling of a path that a caller wrote, so that
// another spelling cannot pass for another operation. The query is kept as is.
func CanonicalPath(target string) (string, error) {
	switch {
	case len(target) > maxPathLength:
		return "", errors.New("is longer than 8 KiB")
	case !strings.HasPrefix(target, "/"):
		return "", errors.New(`must start with "/" and name no host`)
	case body.CheckPrintable(target) != nil || strings.Contains(target, "#"):
		return "", errors.New(`has a space, "#" or other character that must be escaped`)
	}
	path, query, hasQuery := strings.Cut(target, "?")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if segment == "" && (i == 0 || i == len(segments)-1) {
			continue
		}
		text, err := url.PathUnescape(segment)
		if err != nil {
			return "", fmt.Errorf("has an %w", err)
		}
		if segments[i], err = escapeSegment(text); err != nil {
			return "", fmt.Errorf("has a segment that %w", err)
		}
	}
	path = strings.Join(segments, "/")
	if hasQuery {
		path += "?" + query
	}
	return path, nil
}

// escapeSegment makes text one path segment that no server resolves away.
func escapeSegment(text string) (string, error) {
	switch text {
	case "":
		return "", errors.New("is empty")
	case ".", "..":
		return "", fmt.Errorf("is %q", text)
	}
	return url.PathEscape(text), nil
}
