package payonce

import (
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Provider names one of the two APIs.
type Provider string

// The providers that a [Client] can call.
const (
	Aeses Provider = "aeses" // crypto payments
	Leeri Provider = "leeri" // address screening
)

const (
	// keyLifetime is how long after its first possible send a key may be sent.
	keyLifetime = providerMemory - clockMargin
	// providerMemory is how long both providers remember a key.
	providerMemory = 24 * time.Hour
	clockMargin    = time.Hour

	maxKeyLength = 255
)

// providerRules holds everything in which the providers differ.
type providerRules struct {
	name                   Provider
	title                  string // the field of Config
	defaultURL             string
	authHeader, authPrefix string

	keyedMethods, unkeyedMethods []string
	checkKeyText                 func(key string) error
	keyPerEndpoint               bool // a key's scope is one method and path, not the account
	keyPerCredential             bool // keys are not known to survive a change of API key

	conflictCode, inFlightCode, leaseLostCode string

	storesErrors bool   // the first answer is replayed even if it was an error
	replayHeader string // marks a replay, if anything does
}

var aesesRules = providerRules{
	name:             Aeses,
	title:            "Aeses",
	defaultURL:       "https://api.aeses.io",
	authHeader:       "X-Api-Key",
	keyedMethods:     []string{http.MethodPost},
	unkeyedMethods:   []string{http.MethodGet, http.MethodDelete},
	checkKeyText:     checkHeaderText,
	keyPerCredential: true,
	conflictCode:     "idempotency_key_reused",
	storesErrors:     true,
	replayHeader:     "Idempotency-Replayed",
}

var leeriRules = providerRules{
	name:           Leeri,
	title:          "Leeri",
	defaultURL:     "https://api.leeri.ai",
	authHeader:     "Authorization",
	authPrefix:     "Bearer ",
	keyedMethods:   []string{http.MethodPost, http.MethodDelete, http.MethodPut, http.MethodPatch},
	unkeyedMethods: []string{http.MethodGet},
	checkKeyText:   checkPrintable,
	keyPerEndpoint: true,
	conflictCode:   "IDEMPOTENCY_KEY_CONFLICT",
	inFlightCode:   "IDEMPOTENCY_REQUEST_IN_FLIGHT",
	leaseLostCode:  "IDEMPOTENCY_LEASE_LOST",
}

func (p *providerRules) checkKey(key string) error {
	switch {
	case key == "":
		return errors.New("is empty")
	case len(key) > maxKeyLength && utf8.RuneCountInString(key) > maxKeyLength:
		return errors.New("is longer than 255 characters")
	}
	return p.checkKeyText(key)
}

// checkHeaderText accepts text that reaches a server unchanged in a header.
func checkHeaderText(s string) error {
	switch {
	case checkPrintable(s) == nil:
		return nil
	case !utf8.ValidString(s):
		return errNotUTF8
	case strings.ContainsFunc(s, unicode.IsControl):
		return errors.New("has a control character")
	case s != strings.TrimSpace(s):
		return errors.New("starts or ends with a space")
	}
	return nil
}

func checkPrintable(s string) error {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return errors.New("must be printable ASCII with no space")
		}
	}
	return nil
}
