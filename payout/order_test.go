package payout_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
	"github.com/payonce/payonce/payout"
)

func with(change func(*payout.Order)) payout.Order {
	o := order
	change(&o)
	return o
}

func withID(id string) payout.Order { return with(func(o *payout.Order) { o.ID = id }) }

func withExtra(name string, value any) payout.Order {
	return with(func(o *payout.Order) { o.Extra = map[string]any{name: value} })
}

// These values are stored. If one changes, every order in a store is paid again or
// goes to review.
func TestStoredNamesNeverChange(t *testing.T) {
	const plain = "3c26fbb841d04deb7a762e74e76eb09f756fd0451034d680a1aa3eb66e54a351"
	long := strings.Repeat("é", 100)
	withShop(t, func(s *shop) {
		for _, tt := range []struct {
			order       payout.Order
			stem, terms string
		}{
			{order, "payout:order-1", plain},
			{withID("0042"), "payout:42", plain},
			{withID("a b+c:d/é#%~_.*"), "payout:a+b%2Bc%3Ad%2F%C3%A9%23%25~_.%2A", plain},
			{withID(strings.Repeat("x", 200)), "payout:" + strings.Repeat("x", 200), plain},
			{withID(long), "payout:#f42ec48e1e4b487e590e0b3d4e58437c8327efa855d769709f4942a4f73a7eb6", plain},
			{with(func(o *payout.Order) {
				o.ID, o.Amount, o.Extra = "tagged", "007.0", map[string]any{"tag": uint64(1<<63 + 1), "memo": "<é>"}
			}), "payout:tagged", "a1d1fcb1cf0f101fe5138852c43065524ba7f14f80d1cd0d3d254df1f87f3834"},
		} {
			res, err := s.payer.Pay(s.Context(), tt.order)
			require.NoError(s, err)
			r, err := s.payer.Lookup(s.Context(), tt.order.ID)
			require.NoError(s, err)
			assert.Equal(s, tt.stem+":check:1", r.Checks[0].Key)
			assert.Equal(s, tt.stem+":withdrawal:1", r.Withdrawals[0].Key)
			assert.Equal(s, payonce.Group{Name: "payout:" + res.OrderID, Terms: tt.terms}, r.Withdrawals[0].Group)

			id, ok := payout.OrderID(r.Checks[0].Group.Name)
			assert.True(s, ok)
			assert.Equal(s, res.OrderID, id)
		}
	})
}

func TestOtherGroupsAreNoOrders(t *testing.T) {
	for _, name := range []string{"", "order-1", "payout:", "payout:007", "payout: a"} {
		_, ok := payout.OrderID(name)
		assert.False(t, ok, name)
	}
}

func TestIDsThatResembleKeysAreOrdersOfTheirOwn(t *testing.T) {
	ids := []string{"a", "A", "a:withdrawal:1", "a:check:1", "a b", "a+b", "a%20b", "a/b", "0", "0a", "00a", "1.0", "1", "注文"}
	withShop(t, func(s *shop) {
		for i, id := range ids {
			res, err := s.payer.Pay(s.Context(), withID(id))
			s.expect(res, err, payout.Paid, i+1, i+1)
		}
	})
}

func TestAnOrderSpelledOtherwiseIsTheSame(t *testing.T) {
	clean := payout.Order{ID: "42", Asset: "USDT", Chain: "ethereum", Amount: "125.5", Address: "0xabc", Extra: map[string]any{"tag": 7}}
	pasted := payout.Order{
		ID: "\ufeff 0042\u200b\n", Asset: " USDT", Chain: "ethereum\t", Amount: "125.500000", Address: "0xabc\u200b",
		Extra: map[string]any{"tag": json.Number("7"), "memo": nil},
	}
	assert.True(t, clean.Same(pasted))
	got, err := pasted.Clean()
	require.NoError(t, err)
	assert.Equal(t, []string{"42", "USDT", "ethereum", "0xabc"}, []string{got.ID, got.Asset, got.Chain, got.Address})
	assert.True(t, withID("000").Same(withID("0")))

	withShop(t, func(s *shop) {
		s.sim.Break(withdrawals, payoncetest.AnswerLost)
		res, err := s.payer.Pay(s.Context(), pasted)
		s.expect(res, err, payout.Pending, 1, 1)
		s.sim.Break(withdrawals, payoncetest.None)
		for range 2 {
			res, err = s.payer.Pay(s.Context(), clean)
			s.expect(res, err, payout.Paid, 1, 1)
			s.prune()
		}
	})
}

func TestOtherDetailsUnderOneIDGoToReviewAtEveryStage(t *testing.T) {
	others := []payout.Order{
		with(func(o *payout.Order) { o.Asset = "USDC" }),
		with(func(o *payout.Order) { o.Chain = "tron" }),
		with(func(o *payout.Order) { o.Amount = "1255" }),
		with(func(o *payout.Order) { o.Address = "0xdef" }),
		withExtra("memo", "1"),
	}
	for name, stage := range map[string]func(*shop){
		"check freed":   func(s *shop) { s.payThrough(checks, payoncetest.Refused, 0, 0) },
		"check pending": func(s *shop) { s.status("pending"); s.pay(payout.Pending, 1, 0) },
		"key freed":     func(s *shop) { s.payThrough(withdrawals, payoncetest.Refused, 1, 0) },
		"rejected":      func(s *shop) { s.sim.SetBalance("0"); s.pay(payout.Rejected, 1, 0) },
		"paid":          func(s *shop) { s.pay(payout.Paid, 1, 1) },
	} {
		withShop(t, func(s *shop) {
			stage(s)
			s.prune()
			requests := s.sim.Requests()
			for _, other := range others {
				assert.False(s, order.Same(other))
				res, err := s.payer.Retry(s.Context(), other)
				assert.Equal(s, payout.Review, res.State, name)
				assert.ErrorIs(s, err, payonce.ErrKeyConflict, name)
				assert.ErrorIs(s, s.payer.MarkPaid(s.Context(), other, "wd_1", note), payonce.ErrKeyConflict, name)
				_, err = s.payer.Rescreen(s.Context(), other, note)
				assert.ErrorIs(s, err, payonce.ErrKeyConflict, name)
			}
			assert.Equal(s, requests, s.sim.Requests(), name)
		})
	}
}

func TestAnInvalidOrderIsNeitherSentNorRecorded(t *testing.T) {
	withShop(t, func(s *shop) {
		s.store.around = func(string, string, func() error) error { panic("the store was used") }
		for says, o := range map[string]payout.Order{
			"ID is required":  withID(" \u200b"),
			"200 bytes":       withID(strings.Repeat("x", 201)),
			"UTF-8":           withID("a\xffb"),
			"U+200B":          withID("a\u200bb"),
			"U+00A0":          withID("a\u00a0b"),
			"U+000A":          withID("a\nb"),
			"U+0301":          withID("cafe\u0301"),
			"Amount":          with(func(o *payout.Order) { o.Amount = "1,50" }),
			"Address":         with(func(o *payout.Order) { o.Address = "" }),
			"own address":     withExtra("address", "0xbad"),
			`Extra["ASSET "]`: withExtra("ASSET ", "XMR"),
			"own amount":      withExtra("amount", nil),
			"own chain":       withExtra("Chain", "tron"),
			"memo":            withExtra("memo", func() {}),
		} {
			res, err := s.payer.Pay(s.Context(), o)
			s.expect(res, err, payout.Review, 0, 0)
			assert.ErrorIs(s, err, payonce.ErrInvalidRequest)
			assert.ErrorContains(s, err, says)
			assert.False(s, o.Same(o))
		}
	})
}

func TestNewRefusesWhatCannotBeSafe(t *testing.T) {
	cfg := payoncetest.NewSimulator().Config()
	storeless, err := payonce.New(cfg)
	require.NoError(t, err)
	_, err = payout.New(storeless, policy)
	assert.ErrorContains(t, err, "KeyStore")
	_, err = payout.New(nil, policy)
	assert.ErrorContains(t, err, "client")

	cfg.KeyStore = payoncetest.NewMemoryStore()
	client, _ := newPayer(t, cfg, policy)
	for says, bad := range map[string]payout.Policy{
		"is required": {},
		`"pending"`:   {Cleared: []string{"clear", "pending"}},
		`" Pending"`:  {Cleared: []string{" Pending"}},
		`list ""`:     {Cleared: []string{""}},
		`list " "`:    {Cleared: []string{" "}},
		"negative":    {Cleared: []string{"clear"}, MaxCheckAge: -1},
	} {
		_, err := payout.New(client, bad)
		assert.ErrorContains(t, err, says)
	}
}
