package payonce

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"strings"
)

// This file is the stored format: a record's ID, label and data. Every later
// release must read what it writes, and derive the same IDs.

// recordID is "namespace/provider/key", followed by "/METHOD/path" where keys
// are scoped to an endpoint.
func (a *account) recordID(key string, req Request) string {
	id := a.keyID(key)
	if a.keyPerEndpoint {
		id += "/" + idPart(req.Method+req.scope())
	}
	return id
}

func (a *account) keyID(key string) string {
	return a.idPrefix + idPart(url.PathEscape(key))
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

// idLimit is the first string after all IDs that start with prefix, which ends
// in a slash.
func idLimit(prefix string) string {
	return strings.TrimSuffix(prefix, "/") + string('/'+1)
}

// A record's label is its state, except for these.
const (
	// labelUnreported lets Recover list only the records that it has work on.
	labelUnreported = "unreported"
	// labelNone is on successes. They are most of the table, so an index entry for
	// each would slow every call and speed no search.
	labelNone    = ""
	prunedSuffix = "_pruned"
)

func (r *record) label() string {
	switch {
	case r.State != StateOpen && r.Unreported:
		return labelUnreported
	case r.pruned():
		return string(r.State) + prunedSuffix
	case r.State == StateSucceeded:
		return labelNone
	}
	return string(r.State)
}

// labelsOf lists the labels to query for a state, or for any if it is empty, in
// the order that a record takes them.
func labelsOf(state State) []string {
	switch state {
	case "", StateSucceeded:
		return []string{labelNone} // as a query, it matches all
	case StateOpen:
		return []string{string(state)}
	}
	return []string{labelUnreported, string(state), string(state) + prunedSuffix}
}

// prunable reports whether a label is that of a settled record that has been
// reported and still has its bodies.
func prunable(label string) bool {
	return label == labelNone || slices.Contains(settledStates, State(label))
}

const (
	formatName    = "payonce/"
	formatVersion = formatName + "1 "
	// firstLineSize covers the version, eight hex digits and a newline.
	firstLineSize = len(formatVersion) + 9
)

// encode writes a line with the format's version and the CRC-32 of all that
// follows, a line of JSON, the request's body and the answer's.
func (r *record) encode() (Record, error) {
	r.BodySize = len(r.body)
	fields, err := json.Marshal(r)
	if err != nil {
		return Record{}, err
	}
	var firstLine [firstLineSize]byte
	data := slices.Concat(firstLine[:], fields, []byte("\n"), r.body, r.answer)
	copy(data, checksumLine(data[firstLineSize:]))
	return Record{ID: r.id, Version: r.version, Label: r.label(), Data: data}, nil
}

func checksumLine(rest []byte) []byte {
	return fmt.Appendf(nil, "%s%08x\n", formatVersion, crc32.ChecksumIEEE(rest))
}

var errCorrupt = errors.New("it is corrupt")

// decode reads one of the account's records. It checks all that a send relies
// on, so that a damaged record is neither sent nor believed.
func (a *account) decode(id string, stored Record) (*record, error) {
	data := stored.Data
	if bytes.HasPrefix(data, []byte(formatName)) && !bytes.HasPrefix(data, []byte(formatVersion)) {
		return nil, errors.New("its format is from a newer release of payonce")
	}
	if len(data) < firstLineSize || !bytes.Equal(data[:firstLineSize], checksumLine(data[firstLineSize:])) {
		return nil, fmt.Errorf("%w: its checksum does not match", errCorrupt)
	}
	fields, bodies, _ := bytes.Cut(data[firstLineSize:], []byte("\n"))
	r := &record{id: id, version: stored.Version}
	if err := json.Unmarshal(fields, r); err != nil {
		return nil, fmt.Errorf("%w: %w", errCorrupt, err)
	}
	if r.version < 1 || r.BodySize < 0 || r.BodySize > len(bodies) || !slices.Contains(allStates, r.State) ||
		!strings.HasPrefix(r.Path, "/") || r.State == StateOpen && r.pruned() {
		return nil, fmt.Errorf("%w: a field is out of range", errCorrupt)
	}
	if a.recordID(r.Key, r.request(a.name)) != id {
		return nil, fmt.Errorf("%w: it belongs to another key; the store must compare IDs byte for byte", errCorrupt)
	}
	if r.BodySize > 0 {
		r.body = bodies[:r.BodySize:r.BodySize]
	}
	if len(bodies) > r.BodySize {
		r.answer = bodies[r.BodySize:]
	}
	return r, nil
}
