package sqlstore

import (
	"strings"

	"github.com/payonce/payonce"
)

// The widths of the columns. MySQL outside strict mode would cut a longer value.
const (
	maxIDBytes    = 255
	maxLabelBytes = 32
)

func checkRecord(r payonce.Record) error {
	switch {
	case !validID(r.ID):
		return permanentf("a record's ID must be 1 to %d bytes of printable ASCII with no space", maxIDBytes)
	case len(r.Data) == 0:
		return permanentf("a record's data must not be empty")
	}
	return checkLabel(r.Label)
}

func checkQuery(q payonce.Query) error {
	if q.Limit < 1 {
		return permanentf("the limit is %d, and must be at least 1", q.Limit)
	}
	return checkLabel(q.Label)
}

func checkLabel(label string) error {
	if len(label) > maxLabelBytes || strings.ContainsFunc(label, notInLabel) {
		return permanentf("a record's label must be at most %d lower-case letters and underscores", maxLabelBytes)
	}
	return nil
}

func validID(id string) bool {
	return id != "" && len(id) <= maxIDBytes && !strings.ContainsFunc(id, notInID)
}

func notInID(c rune) bool    { return c <= ' ' || c > '~' }
func notInLabel(c rune) bool { return (c < 'a' || c > 'z') && c != '_' }

// asciiBound returns a bound that divides valid IDs exactly as the given one
// does, and is text in every encoding: PostgreSQL refuses "\x00" and "\xff".
func asciiBound(bound string) string {
	switch i := strings.IndexFunc(bound, notInID); {
	case i < 0:
		return bound
	case bound[i] <= ' ':
		return bound[:i] + " "
	default:
		return bound[:i] + "\x7f"
	}
}
