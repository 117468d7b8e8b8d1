package payoncetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/payonce/payonce"
)

// expectPage fails unless List answers q with exactly the given records.
func (c storeCheck) expectPage(ctx context.Context, q payonce.Query, want ...payonce.Record) error {
	got, err := c.store.List(ctx, q)
	if err == nil && len(got) != len(want) {
		err = fmt.Errorf("got %d records, want %d", len(got), len(want))
	}
	for i := 0; err == nil && i < len(got); i++ {
		r := got[i]
		if r.Data == nil { // left for Get
			r.Data = want[i].Data
		}
		err = compareRecords(r, want[i])
	}
	if err != nil {
		return fmt.Errorf("listing %+v: %w", q, err)
	}
	return nil
}

// listOrder pages through IDs that end in every character allowed.
func (c storeCheck) listOrder(ctx context.Context) error {
	const characters, stride, pageSize = '~' - '!' + 1, 37, 7
	sorted := make([]payonce.Record, characters)
	for n := range sorted {
		i := n * stride % characters // inserted out of order
		sorted[i] = c.record(string(rune('!' + i)))
		if err := c.insert().expect(ctx, sorted[i], true); err != nil {
			return err
		}
	}
	for _, label := range []string{"", checkLabel} {
		q := c.everything()
		q.Label, q.Limit = label, pageSize
		for page := range slices.Chunk(sorted, pageSize) {
			if err := c.expectPage(ctx, q, page...); err != nil {
				return err
			}
			q.After = page[len(page)-1].ID
		}
		if err := c.expectPage(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

func (c storeCheck) listFilters(ctx context.Context) error {
	var r []payonce.Record
	for i, name := range []string{"B", "a", "a10", "a9", "b", "c", "d"} {
		r = append(r, c.record(name))
		if err := c.put(ctx, c.insert(), r[i]); err != nil {
			return err
		}
		if i%2 == 1 || name == "d" { // these move to the other label, or to none
			r[i] = successor(r[i])
			if name == "d" {
				r[i].Label = ""
			}
			if err := c.put(ctx, c.swap(), r[i]); err != nil {
				return err
			}
		}
	}
	query := func(label, after, before string, limit int) payonce.Query {
		return payonce.Query{Label: label, After: c.prefix + after, Before: c.prefix + before, Limit: limit}
	}
	return cmp.Or(
		c.expectPage(ctx, query("", "", "~", 100), r...),
		c.expectPage(ctx, query("", "", "\x7f", 100), r...),
		c.expectPage(ctx, query("", "", "~", 1), r[0]),
		c.expectPage(ctx, query("", "a", "b", 100), r[2], r[3]),
		c.expectPage(ctx, query("", "C", "a5", 100), r[1], r[2]),
		c.expectPage(ctx, query("", "a", "a", 100)),
		c.expectPage(ctx, query("", "c", "a", 100)),
		c.expectPage(ctx, query(checkLabel, "", "~", 100), r[0], r[2], r[4]),
		c.expectPage(ctx, query(checkLabel, "B", "b", 100), r[2]),
		c.expectPage(ctx, query(otherCheckLabel, "", "~", 100), r[1], r[3], r[5]),
		c.expectPage(ctx, query(otherCheckLabel, "", "~", 2), r[1], r[3]),
		c.expectPage(ctx, query("conform_nce", "", "~", 100)),
		c.listFromStart(ctx),
	)
}

// listFromStart leaves After empty. Records from elsewhere may come first.
func (c storeCheck) listFromStart(ctx context.Context) error {
	q := payonce.Query{Label: checkLabel, Before: c.prefix + "~", Limit: 1}
	page, err := c.store.List(ctx, q)
	if err == nil && len(page) != 1 {
		err = fmt.Errorf("got %d records, want 1", len(page))
	}
	if err != nil {
		return fmt.Errorf("listing %+v: %w", q, err)
	}
	return nil
}
