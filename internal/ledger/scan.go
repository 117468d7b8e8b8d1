package ledger

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/payonce/payonce/internal/op"
)

const pageSize = 256

// Entry is a listed row, not yet decoded.
type Entry struct {
	Row
	Ledger *Ledger
}

// Open decodes the entry, which may have been listed without its data.
func (e Entry) Open(ctx context.Context) (op.Record, error) {
	if len(e.Data) == 0 {
		s, err := e.Ledger.Load(ctx, e.ID)
		return s.Record, err
	}
	return e.Ledger.open(e.ID, e.Row)
}

// Range is the rows of a ledger that have an ID prefix and a label.
type Range struct {
	Ledger        Ledger
	Prefix, Label string
}

// Ranges returns the operations of each ledger under each label.
func Ranges(ledgers []Ledger, labels ...string) (ranges []Range) {
	for _, l := range ledgers {
		for _, label := range labels {
			ranges = append(ranges, Range{l, l.Prefix, label})
		}
	}
	return ranges
}

// Scan yields the rows of all the ranges that come after an ID, in order of ID and
// in bounded memory. It ends with the first error.
func Scan(ctx context.Context, after string, ranges ...Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		cursors := make([]*cursor, len(ranges))
		for i, r := range ranges {
			cursors[i] = &cursor{Range: r, after: max(after, r.Prefix)}
		}
		for {
			first, err := lowest(ctx, cursors)
			if err != nil {
				yield(Entry{}, err)
			}
			if first == nil {
				return
			}
			row := first.page[0]
			first.page = first.page[1:]
			// A record that changed its label meanwhile can come twice.
			if row.ID > after && !yield(Entry{row, &first.Ledger}, nil) {
				return
			}
			after = row.ID
			cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.ended && len(c.page) == 0 })
		}
	}
}

type cursor struct {
	Range
	after string
	page  []Row
	ended bool
}

// lowest returns the cursor whose next row comes first, or nil after the last.
func lowest(ctx context.Context, cursors []*cursor) (first *cursor, _ error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, c := range cursors {
		if len(c.page) == 0 && !c.ended {
			if err := c.fetch(ctx); err != nil {
				return nil, c.Ledger.wrap("listing", c.Prefix, err)
			}
		}
		if len(c.page) == 0 {
			continue
		}
		if row := c.page[0]; first == nil || row.ID < first.page[0].ID || row.ID == first.page[0].ID && row.Version > first.page[0].Version {
			first = c
		}
	}
	return first, nil
}

// fetch reads a page, making sure that a faulty store cannot keep a scan from advancing.
func (c *cursor) fetch(ctx context.Context) error {
	q := Query{Label: c.Label, After: c.after, Before: op.PrefixEnd(c.Prefix), Limit: pageSize}
	if c.ended = q.After >= q.Before; c.ended {
		return nil
	}
	err := c.Ledger.try(ctx, func() (err error) {
		c.page, err = c.Ledger.Store.List(ctx, q)
		return err
	})
	if err != nil {
		return err
	}
	for _, row := range c.page {
		if row.ID <= c.after || row.ID >= q.Before {
			return errors.New("IDs came out of byte order or out of range")
		}
		c.after = row.ID
	}
	c.ended = len(c.page) < pageSize
	return nil
}

// Find reads the records under a key.
func (l Ledger) Find(ctx context.Context, key string) (found []op.Record, _ error) {
	if !l.Provider.KeyPerEndpoint {
		s, err := l.LoadOr(ctx, l.Absent(l.KeyID(key)))
		if err != nil || s.Record.Version == 0 {
			return nil, err
		}
		return []op.Record{s.Record}, nil
	}
	for entry, err := range Scan(ctx, "", Range{l, l.KeyID(key) + "/", op.LabelAny}) {
		var r op.Record
		if err == nil {
			r, err = entry.Open(ctx)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, r)
	}
	return found, nil
}
