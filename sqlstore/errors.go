package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// permanentError is an error that trying again cannot mend.
type permanentError struct{ error }

func (permanentError) Permanent() bool { return true }
func (e permanentError) Unwrap() error { return e.error }

func permanentf(format string, args ...any) error {
	return permanentError{fmt.Errorf(format, args...)}
}

// notDurable refuses a setting under which a power cut loses commits.
func notDurable(setting, remedy string) error {
	return permanentf("%s, so a crash could lose records: %s (in a test, pass sqlstore.WithoutDurability)", setting, remedy)
}

// closedPool lists what database/sql and pgxpool say once they are closed.
var closedPool = errorMarks{"sql: database is closed", "closed pool"}

// methodError names the method in an error, marks it if it is permanent, and
// makes it match an ended context whatever the driver made of that.
func (s *Store) methodError(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	if s.checkArguments() == nil && (closedPool.match(err) || s.dialect.badRecord.match(err) || s.dialect.badSetup.match(err)) {
		err = permanentError{err}
	}
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		return fmt.Errorf("sqlstore: %s: %w: %w", method, ended, err)
	}
	return fmt.Errorf("sqlstore: %s: %w", method, err)
}

// errorMarks recognizes a driver's errors without importing its types. A mark
// is the start of an error's SQLSTATE if it has one, or else of its text.
type errorMarks []string

func (marks errorMarks) match(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		text := err.Error()
		if coded, ok := err.(interface{ SQLState() string }); ok {
			text = coded.SQLState()
		}
		for _, mark := range marks {
			if strings.HasPrefix(text, mark) {
				return true
			}
		}
	}
	return false
}
