package payoncetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/payonce/payonce"
)

// In these checks cmp.Or runs every step, in order, and keeps the first fault.

func (c storeCheck) insertOnce(ctx context.Context) error {
	first, rival := c.record("a"), c.record("a")
	rival.Label = otherCheckLabel
	return cmp.Or(
		c.expectAbsent(ctx, first.ID),
		c.put(ctx, c.insert(), first),
		c.insert().expect(ctx, first, false),
		c.insert().expect(ctx, rival, false),
		c.expectStored(ctx, first),
	)
}

func (c storeCheck) swapByVersion(ctx context.Context) error {
	v1, bystander, missing := c.record("a"), c.record("b"), c.record("c")
	v2 := successor(v1)
	v3 := v2 // only the version changes
	v3.Version++
	return cmp.Or(
		c.put(ctx, c.insert(), v1),
		c.put(ctx, c.insert(), bystander),
		c.swap().expect(ctx, v1, false),
		c.swap().expect(ctx, v3, false),
		c.expectStored(ctx, v1),
		c.put(ctx, c.swap(), v2),
		c.swap().expect(ctx, v2, false),
		c.swap().expect(ctx, successor(v1), false),
		c.insert().expect(ctx, v1, false),
		c.expectStored(ctx, v2),
		c.put(ctx, c.swap(), v3),
		c.swap().expect(ctx, v2, false),
		c.expectStored(ctx, v3),
		c.expectStored(ctx, bystander),
		c.swap().expect(ctx, missing, false),
		c.swap().expect(ctx, successor(missing), false),
		c.expectAbsent(ctx, missing.ID),
	)
}

// distinctIDs stores IDs that a collation, a pattern, an escape, a path or a
// narrow column would confuse.
func (c storeCheck) distinctIDs(ctx context.Context) error {
	long := strings.Repeat("k", 254-len(c.prefix))
	var stored []payonce.Record
	for _, name := range []string{
		"Order-1", "order-1", "ORDER-1", "order1", "order_1", "order%", "order*", "order?1", "order%2D1",
		`order\-1`, `order\\-1`, `order\`, "order'1", "order''1", `order"1`, "order#1", "order#2",
		"order/1", "order//1", "order/./1", "order/1/", "order-01", long + "a", long + "b", long,
	} {
		r := c.record(name)
		if err := cmp.Or(c.expectAbsent(ctx, r.ID), c.put(ctx, c.insert(), r)); err != nil {
			return err
		}
		stored = append(stored, r)
	}
	// Newest first, so that a swap which hits a look-alike finds it at the same version.
	for i := len(stored) - 1; i >= 0; i-- {
		if err := cmp.Or(c.expectStored(ctx, stored[i]), c.put(ctx, c.swap(), successor(stored[i]))); err != nil {
			return err
		}
	}
	return nil
}

func (c storeCheck) exactData(ctx context.Context) error {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	large := make([]byte, 4<<20)
	_, _ = rand.Read(large) // it never fails
	for i, data := range [][]byte{
		everyByte, {0}, []byte(" padded \r\n "), []byte("padded\x00\x00"), []byte("007"), []byte(`\x41\\`),
		[]byte(`{"b": 1.0,  "a": "\u00e9", "a": "é💸"}`), large,
	} {
		r := c.record(fmt.Sprint(i))
		r.Data = data
		next := successor(r)
		next.Data = append(append([]byte(nil), data[1:]...), data[0])
		page := payonce.Query{After: c.prefix + fmt.Sprint(i-1), Before: r.ID + "!", Limit: 1}
		err := cmp.Or(c.put(ctx, c.insert(), r), c.put(ctx, c.swap(), next), c.expectPage(ctx, page, next))
		if err != nil {
			return err
		}
	}
	return nil
}

// aliasing overwrites each slice that passed into or out of the store.
func (c storeCheck) aliasing(ctx context.Context) error {
	r := c.record("a")
	for i, w := range []storeWrite{c.insert(), c.swap()} {
		if i > 0 {
			r = successor(r)
		}
		given := cloneRecord(r)
		if _, err := w.call(ctx, given); err != nil {
			return err
		}
		clear(given.Data)
		if err := c.expectStored(ctx, r); err != nil {
			return fmt.Errorf("after the caller reused the Data given to %s: %w", w.name, err)
		}
	}
	got, _, getErr := c.store.Get(ctx, r.ID)
	page, listErr := c.store.List(ctx, c.everything())
	if err := errors.Join(getErr, listErr); err != nil {
		return err
	}
	for _, returned := range append(page, got) {
		clear(returned.Data)
	}
	if err := c.expectStored(ctx, r); err != nil {
		return fmt.Errorf("after the caller reused the Data from Get and List: %w", err)
	}
	return nil
}

func (c storeCheck) endedContext(ctx context.Context) error {
	r := c.record("a")
	if err := c.put(ctx, c.insert(), r); err != nil {
		return err
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, _, getErr := c.store.Get(ended, r.ID)
	_, listErr := c.store.List(ended, c.everything())
	_, insertErr := c.store.Insert(ended, c.record("b"))
	_, swapErr := c.store.Swap(ended, successor(r))
	for i, err := range []error{getErr, listErr, insertErr, swapErr} {
		if err == nil {
			return fmt.Errorf("%s returned no error, so it seems to ignore its context", []string{"Get", "List", "Insert", "Swap"}[i])
		}
	}
	return c.put(ctx, c.insert(), c.record("c"))
}
