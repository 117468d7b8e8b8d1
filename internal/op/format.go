package op

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/payonce/payonce/internal/body"
)

// This file is the format of a record's data. Every later release must read what
// it writes.

const (
	formatName = "payonce/"
	format1    = formatName + "1 "
	format2    = formatName + "2 "
	// firstLineSize covers the version, eight hex digits and a newline.
	firstLineSize = len(format2) + 9
)

// Why a record cannot be read.
var (
	ErrCorrupt = errors.New("it is corrupt")
	ErrNewer   = errors.New("its format is from a newer release of payonce")
)

// Encode writes a line with the format's version and the CRC-32 of all that
// follows, a line of JSON, the request's body and the answer's.
func (r Record) Encode() ([]byte, error) {
	r.BodySize = len(r.Body)
	fields, err := json.Marshal(&r)
	if err != nil {
		return nil, err
	}
	var firstLine [firstLineSize]byte
	data := slices.Concat(firstLine[:], fields, []byte("\n"), r.Body, r.Answer)
	copy(data, checksumLine(format2, data[firstLineSize:]))
	return data, nil
}

func checksumLine(format string, rest []byte) []byte {
	return fmt.Appendf(nil, "%s%08x\n", format, crc32.ChecksumIEEE(rest))
}

// Intact reports whether data is in a known format and has the right checksum.
func Intact(data []byte) bool {
	return len(data) >= firstLineSize && (formatOf(data) == format1 || formatOf(data) == format2) &&
		bytes.Equal(data[:firstLineSize], checksumLine(formatOf(data), data[firstLineSize:]))
}

func formatOf(data []byte) string { return string(data[:min(len(data), len(format2))]) }

// Decode reads one of the scope's records. It checks all that a send relies on, so
// that a damaged record is neither sent nor believed.
func (s Scope) Decode(id string, version int64, data []byte) (Record, error) {
	format := formatOf(data)
	if strings.HasPrefix(format, formatName) && format != format1 && format != format2 {
		return Record{}, ErrNewer
	}
	if !Intact(data) {
		return Record{}, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	fields, bodies, _ := bytes.Cut(data[firstLineSize:], []byte("\n"))
	r := Record{ID: id, Version: version, Provider: s.Provider}
	if err := json.Unmarshal(fields, &r); err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if err := s.check(r, len(bodies)); err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if r.BodySize > 0 {
		r.Body = bodies[:r.BodySize:r.BodySize]
	}
	if len(bodies) > r.BodySize {
		r.Answer = bodies[r.BodySize:]
	}
	if format == format1 {
		r = r.fromFormat1()
	}
	return r, nil
}

func (s Scope) check(r Record, bodiesSize int) error {
	errOtherKey := func() error {
		return errors.New("it belongs to another key; the store must compare IDs byte for byte")
	}
	switch {
	case r.Version < 1 || r.BodySize < 0 || r.BodySize > bodiesSize:
		return errors.New("a size or its version is out of range")
	case r.State == stateMark:
		if r.ID != s.MarkID(GroupMark, r.Key) && r.ID != s.MarkID(StoreMark, r.Key) {
			return errOtherKey()
		}
	case !slices.Contains(States, r.State) || !strings.HasPrefix(r.Path, "/") || r.State == StateOpen && r.Pruned():
		return errors.New("a field is out of range")
	case r.ID != s.RecordID(r.Key, r.Request()):
		return errOtherKey()
	}
	return nil
}

// fromFormat1 brings a record of 0.1.0 under today's rules. That release took most
// 4xx answers for proof, so what it freed or rejected on one may have run.
func (r Record) fromFormat1() Record {
	for i := range r.Senders {
		r.Senders[i].Old = true
	}
	// Of a reused key, nothing says which answer freed it before.
	reused := !r.FirstEverSend.IsZero()
	var doubted bool
	switch r.State {
	case StateOpen:
		doubted = reused
	case StateNotExecuted, StateRejected:
		doubted = reused || !r.failureProvesRefusal()
	case StateSucceeded:
		// It also took a 2xx with an ID for a success, whatever else that said.
		if doubted = body.HasError(r.Answer); doubted {
			r.ResourceID, r.Failure = "", &Failure{Status: r.Status, RequestID: r.RequestID}
		}
	}
	if !doubted {
		return r
	}
	return r.parked(ReasonUnproven).unanswered(r.Updated.Add(Grace))
}

func (r Record) failureProvesRefusal() bool {
	f := r.Failure
	return f == nil || r.Endpoint().provesRefusal(Answer{Status: f.Status, Replayed: f.Replayed, Failure: f, Enveloped: f.Type != ""})
}
