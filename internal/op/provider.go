// Package op holds the rules: what an answer means, what may be claimed, each
// change to a record, and the stored format. It has no context, no I/O and no
// clock, so every ordering of its steps can be checked.
//
// A change is a method of the form (record, input, now) to (record, outcome). It
// leaves its receiver alone, and raises the version if there is anything to write.
package op

import (
	"errors"
	"time"
	"unicode/utf8"

	"github.com/payonce/payonce/internal/body"
)

const (
	// ProviderMemory is how long both providers remember a key.
	ProviderMemory = 24 * time.Hour
	// KeyLifetime is how long after its first possible send a key may be sent.
	KeyLifetime = ProviderMemory - clockMargin
	clockMargin = time.Hour

	maxKeyLength = 255
)

// Provider holds everything in which the providers differ.
type Provider struct {
	Name                   string
	Title                  string // the field of Config
	DefaultURL             string
	AuthHeader, AuthPrefix string
	ReplayHeader           string        // marks a replay, if anything does
	AttemptTimeout         time.Duration // the default

	KeyedMethods, UnkeyedMethods []string
	KeyPerEndpoint               bool // a key's scope is one endpoint, not the account
	KeyPerCredential             bool // keys are not known to survive a change of API key

	checkKeyText  func(key string) error
	keysOnAnyPath bool // otherwise only the listed endpoints are known to honour keys
	storesErrors  bool // the first answer is replayed even if it was an error
	hasEnvelope   bool // its errors always have error.type and error.code

	conflictCode, inFlightCode, leaseLostCode string
}

// Aeses makes crypto payments.
var Aeses = &Provider{
	Name:             "aeses",
	Title:            "Aeses",
	DefaultURL:       "https://api.aeses.io",
	AuthHeader:       "X-Api-Key",
	ReplayHeader:     "Idempotency-Replayed",
	AttemptTimeout:   30 * time.Second,
	KeyedMethods:     []string{"POST"},
	UnkeyedMethods:   []string{"GET", "DELETE"},
	KeyPerCredential: true,
	checkKeyText:     body.CheckHeaderText,
	keysOnAnyPath:    true,
	storesErrors:     true,
	hasEnvelope:      true,
	conflictCode:     "idempotency_key_reused",
}

// Leeri screens addresses.
var Leeri = &Provider{
	Name:           "leeri",
	Title:          "Leeri",
	DefaultURL:     "https://api.leeri.ai",
	AuthHeader:     "Authorization",
	AuthPrefix:     "Bearer ",
	AttemptTimeout: 60 * time.Second, // a retry after 30 would take the key from a request that still runs
	KeyedMethods:   []string{"POST", "DELETE", "PUT", "PATCH"},
	UnkeyedMethods: []string{"GET"},
	KeyPerEndpoint: true,
	checkKeyText:   body.CheckPrintable,
	conflictCode:   "IDEMPOTENCY_KEY_CONFLICT",
	inFlightCode:   "IDEMPOTENCY_REQUEST_IN_FLIGHT",
	leaseLostCode:  "IDEMPOTENCY_LEASE_LOST",
}

// CheckKey says why the provider would not take a key, if so.
func (p *Provider) CheckKey(key string) error {
	switch {
	case key == "":
		return errors.New("is empty")
	case len(key) > maxKeyLength && utf8.RuneCountInString(key) > maxKeyLength:
		return errors.New("is longer than 255 characters")
	}
	return p.checkKeyText(key)
}
