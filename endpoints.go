package payonce

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const maxPathLength = 8 << 10

// endpoint is what the SDK knows about one route. It applies however the route
// is reached: by its typed method, by Do, or from a stored record.
type endpoint struct {
	provider Provider
	method   string
	pattern  string // the path, with at most one {id}

	idField    string // the field that a success must have, if any
	mayBeEmpty bool   // a success may have no body
	ownCode    bool   // a top-level "code" may be the resource's, not an error's
	batch      bool   // a failure may leave some items done
	webhook    bool   // the answer is a webhook, which must be safe to print
	secret     bool   // the first success, and only that, shows a secret
}

var (
	createDeposit    = &endpoint{provider: Aeses, method: http.MethodPost, pattern: "/v1/deposits", idField: "id"}
	createWithdrawal = &endpoint{provider: Aeses, method: http.MethodPost, pattern: "/v1/withdrawals", idField: "id"}
	createCharge     = &endpoint{provider: Aeses, method: http.MethodPost, pattern: "/v1/charges", idField: "id"}
	replayDelivery   = &endpoint{provider: Aeses, method: http.MethodPost, pattern: "/v1/webhook-deliveries/{id}/replay", mayBeEmpty: true}
	createCheck      = &endpoint{provider: Leeri, method: http.MethodPost, pattern: "/v1/checks", idField: "check_id"}
	createCheckBatch = &endpoint{provider: Leeri, method: http.MethodPost, pattern: "/v1/checks/batch", batch: true}
	createWebhook    = &endpoint{provider: Leeri, method: http.MethodPost, pattern: "/v1/webhooks", webhook: true, secret: true}
	rotateWebhook    = &endpoint{provider: Leeri, method: http.MethodPost, pattern: "/v1/webhooks/{id}/rotate", webhook: true, secret: true}
	deleteWebhook    = &endpoint{provider: Leeri, method: http.MethodDelete, pattern: "/v1/webhooks/{id}", webhook: true, mayBeEmpty: true}
	createLinkCode   = &endpoint{provider: Leeri, method: http.MethodPost, pattern: "/v1/telegram/link-codes", ownCode: true}
	deleteLink       = &endpoint{provider: Leeri, method: http.MethodDelete, pattern: "/v1/telegram/links/{id}", mayBeEmpty: true}

	endpoints = []*endpoint{
		createDeposit, createWithdrawal, createCharge, replayDelivery, createCheck, createCheckBatch,
		createWebhook, rotateWebhook, deleteWebhook, createLinkCode, deleteLink,
	}

	// otherEndpoint stands for every route that is not listed.
	otherEndpoint = &endpoint{mayBeEmpty: true, ownCode: true}
)

// endpointOf looks up a request whose path is canonical.
func endpointOf(req Request) *endpoint {
	path := req.scope()
	for _, e := range endpoints {
		if e.provider == req.Provider && e.method == req.Method && e.matches(path) {
			return e
		}
	}
	return otherEndpoint
}

func (e *endpoint) matches(path string) bool {
	prefix, suffix, hasID := strings.Cut(e.pattern, "{id}")
	if !hasID {
		return path == e.pattern
	}
	rest, hasPrefix := strings.CutPrefix(path, prefix)
	id, hasSuffix := strings.CutSuffix(rest, suffix)
	return hasPrefix && hasSuffix && !strings.Contains(id, "/")
}

// path fills in the pattern's {id}.
func (e *endpoint) path(id string) (string, error) {
	prefix, suffix, _ := strings.Cut(e.pattern, "{id}")
	if len(id) > maxPathLength {
		return "", errors.New("the ID (id) is longer than 8 KiB")
	}
	segment, err := escapeSegment(trim(id))
	if err != nil {
		return "", fmt.Errorf("the ID (id) %w", err)
	}
	return prefix + segment + suffix, nil
}

// canonicalPath gives the one spelling of a path that a caller wrote, so that
// another spelling cannot pass for another operation. The query is kept as is.
func canonicalPath(target string) (string, error) {
	switch {
	case len(target) > maxPathLength:
		return "", errors.New("is longer than 8 KiB")
	case !strings.HasPrefix(target, "/"):
		return "", errors.New(`must start with "/" and name no host`)
	case checkPrintable(target) != nil || strings.Contains(target, "#"):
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
