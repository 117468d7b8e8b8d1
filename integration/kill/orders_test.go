//go:build unix

package kill_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"

	"github.com/payonce/payonce"
)

// order is a withdrawal on Aeses or a check on Leeri. Its address is its key, so
// an effect can be traced to it whatever key the request carried.
type order struct {
	Key      string
	Provider payonce.Provider
}

func (o order) call(ctx context.Context, client *payonce.Client) (id string, _ error) {
	if o.Provider == payonce.Leeri {
		params := payonce.CheckParams{Subject: "address", Asset: "BTC", Address: o.Key}
		check, err := client.Checks.Create(ctx, params, payonce.WithKey(o.Key))
		if err != nil {
			return "", err
		}
		return check.ID, nil
	}
	params := payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "1.50", Address: o.Key}
	withdrawal, err := client.Withdrawals.Create(ctx, params, payonce.WithKey(o.Key))
	if err != nil {
		return "", err
	}
	return withdrawal.ID, nil
}

// history is an order and all that the workers have reported about it.
type history struct {
	order
	reports []report
}

// where returns the reports of a step that came from workers of a role.
func (h *history) where(r role, s step) []report {
	return slices.DeleteFunc(slices.Clone(h.reports), func(news report) bool { return news.role != r || news.Step != s })
}

// book hands out orders and keeps their histories. An order goes to one, two or
// three callers in a row and never again, so only Recover can finish what they
// leave open.
type book struct {
	mu        sync.Mutex
	random    *rand.Rand
	histories map[string]*history
	current   order
	repeats   int // of the current order, still to hand out
}

func newBook(seed uint64) *book {
	return &book{random: rand.New(rand.NewPCG(seed, 1)), histories: map[string]*history{}}
}

func (b *book) handOut(w http.ResponseWriter, _ *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.repeats--; b.repeats < 0 {
		providers := []payonce.Provider{payonce.Aeses, payonce.Leeri}
		b.current = order{Key: fmt.Sprint("order-", len(b.histories)), Provider: providers[b.random.IntN(len(providers))]}
		b.repeats = b.random.IntN(3)
		b.histories[b.current.Key] = &history{order: b.current}
	}
	_ = json.NewEncoder(w).Encode(b.current) // the caller may have been killed
}

func (b *book) note(r report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if h := b.histories[r.Key]; h != nil {
		h.reports = append(h.reports, r)
	}
}

// snapshot copies the histories, by key.
func (b *book) snapshot() map[string]history {
	b.mu.Lock()
	defer b.mu.Unlock()
	copies := make(map[string]history, len(b.histories))
	for key, h := range b.histories {
		copies[key] = *h
	}
	return copies
}
