package op

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
)

// This file derives records' IDs. Every later release must derive the same.

// Scope is one account's part of a store.
type Scope struct {
	Provider *Provider
	// Prefix starts the ID of each of its operations: "namespace/provider/".
	Prefix string
	// Namespace starts the ID of each mark too.
	Namespace string
}

// NewScope returns the scope of an account.
func NewScope(p *Provider, namespace string) Scope {
	prefix := idPart(url.PathEscape(namespace)) + "/"
	return Scope{Provider: p, Prefix: prefix + p.Name + "/", Namespace: prefix}
}

// RecordID is "namespace/provider/key", followed by "/METHOD/path" where keys are
// scoped to an endpoint.
func (s Scope) RecordID(key string, req Request) string {
	if s.Provider.KeyPerEndpoint {
		return s.KeyID(key) + "/" + idPart(req.Method+req.scope())
	}
	return s.KeyID(key)
}

// CheckID is the ID of the check under a key, in the scope's namespace.
func (s Scope) CheckID(key string) string {
	leeri := Scope{Provider: Leeri, Prefix: s.Namespace + Leeri.Name + "/"}
	return leeri.RecordID(key, Request{Method: CreateCheck.Method, Path: CreateCheck.Pattern})
}

// KeyID is the part of a record's ID that its key decides.
func (s Scope) KeyID(key string) string { return s.Prefix + idPart(url.PathEscape(key)) }

// MarkKind is a family of marks.
type MarkKind string

// The kinds of mark, and the names of the store's own.
const (
	GroupMark MarkKind = "group"
	StoreMark MarkKind = "store"

	RestoredMark   = "restored"
	RegisteredMark = "registered"
)

// MarkPrefix starts the ID of each mark of a kind: "namespace/kind/".
func (s Scope) MarkPrefix(kind MarkKind) string { return s.Namespace + string(kind) + "/" }

// MarkID is the ID of a mark's record.
func (s Scope) MarkID(kind MarkKind, name string) string {
	return s.MarkPrefix(kind) + idPart(url.PathEscape(name))
}

// idPart keeps escaped text readable if it is short, and otherwise hashes it, so
// that an ID fits in 255 bytes. Escaped text never holds a "#".
func idPart(escaped string) string {
	if len(escaped) <= 80 {
		return escaped
	}
	sum := sha256.Sum256([]byte(escaped))
	return "#" + hex.EncodeToString(sum[:])
}

// PrefixEnd is the first string after all IDs that start with prefix, which ends
// in a slash.
func PrefixEnd(prefix string) string {
	return strings.TrimSuffix(prefix, "/") + string('/'+1)
}

// Fingerprint names an API key in a record, one way.
func Fingerprint(apiKey string) string {
	sum := sha256.Sum256([]byte("payonce credential\x00" + apiKey))
	return hex.EncodeToString(sum[:8])
}
