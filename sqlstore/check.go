package sqlstore

import (
	"errors"
	"fmt"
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
		return fmt.Errorf("a record's ID must be 1 to %d bytes of printable ASCII with no space", maxIDBytes)
	case len(r.Label) > maxLabelBytes || strings.ContainsFunc(r.Label, notInLabel):
		return fmt.Errorf("a record's label must be at most %d lower-case letters and underscores", maxLabelBytes)
	case len(r.Data) == 0:
		return errors.New("a record's data must not be empty")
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
