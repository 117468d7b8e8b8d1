package op_test

import (
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/op"
)

// sealed puts a format's first line before the rest of a record.
func sealed(format int, rest []byte) []byte {
	return fmt.Appendf(nil, "payonce/%d %08x\n%s", format, crc32.ChecksumIEEE(rest), rest)
}

// openFormat1 opens what 0.1.0 stored at the epoch, given the fields that vary.
func openFormat1(t *testing.T, e *op.Endpoint, fields string) op.Record {
	t.Helper()
	const at = `"2027-01-01T00:00:00Z"`
	rest := fmt.Appendf(nil, `{"key":%q,"method":"POST","path":%q,"body_size":2,"updated":%s,"first_send":%s,%s}`+"\n{}", key, e.Pattern, at, at, fields)
	scope := op.NewScope(e.Provider, "shop")
	r, err := scope.Decode(scope.RecordID(key, op.Request{Method: "POST", Path: e.Pattern}), 2, sealed(1, rest))
	require.NoError(t, err)
	return r
}

func TestFormat1(t *testing.T) {
	const (
		freed, rejected = `"state":"not_executed"`, `"state":"rejected"`
		reused          = `,"first_ever_send":"2026-12-31T23:00:00Z"`
		reusedLongAfter = `,"first_ever_send":"2026-12-30T00:00:00Z"`
		refusal         = `,"error":{"status":402,"type":"error","code":"insufficient_funds"}`
	)
	pay, check := op.CreateWithdrawal, op.CreateCheck
	for name, tt := range map[string]struct {
		endpoint *op.Endpoint
		fields   string
		want     op.State
	}{
		"freed with no connection":     {pay, freed, op.StateNotExecuted},
		"freed on a 401":               {pay, freed + `,"error":{"status":401}`, op.StateNotExecuted},
		"freed on a 429":               {pay, freed + `,"error":{"status":429}`, op.StateNotExecuted},
		"freed on Leeri's own 400":     {check, freed + `,"reason":"refused","error":{"status":400,"code":"VALIDATION_ERROR"}`, op.StateNotExecuted},
		"freed on a gateway's 499":     {pay, freed + `,"error":{"status":499,"code":"cancelled"}`, op.StateParked},
		"freed on a firewall's 403":    {pay, freed + `,"error":{"status":403}`, op.StateParked},
		"freed on a 400 with no code":  {check, freed + `,"error":{"status":400}`, op.StateParked},
		"freed on a 403, and pruned":   {pay, freed + `,"body_hash":"json:0","error":{"status":403}`, op.StateParked},
		"a batch freed on a 429":       {op.CreateCheckBatch, freed + `,"error":{"status":429}`, op.StateParked},
		"freed for the second time":    {pay, freed + reused + `,"error":{"status":429}`, op.StateParked},
		"open":                         {pay, `"state":"open"`, op.StateOpen},
		"open under a reused key":      {pay, `"state":"open"` + reused, op.StateParked},
		"rejected":                     {pay, rejected + refusal, op.StateRejected},
		"rejected with no envelope":    {pay, rejected + `,"error":{"status":402,"code":"denied"}`, op.StateParked},
		"rejected soon after a reuse":  {pay, rejected + refusal + reused, op.StateParked},
		"rejected long after a reuse":  {pay, rejected + refusal + reusedLongAfter, op.StateParked},
		"succeeded under a reused key": {pay, `"state":"succeeded","resource_id":"res_1"` + reused, op.StateSucceeded},
		"closed under a reused key":    {pay, `"state":"closed","reason":"resolved"` + reused, op.StateClosed},
	} {
		t.Run(name, func(t *testing.T) {
			r := openFormat1(t, tt.endpoint, tt.fields)
			require.Equal(t, tt.want, r.State)
			if tt.want != op.StateParked {
				return
			}
			assert.Equal(t, op.Outcome{Claim: op.NeedsReview, Why: op.ReasonUnproven, Stored: true}, r.Outcome(op.Marks{}, epoch))
			assert.True(t, r.Unreported)

			repeat := payoutCall(1)
			repeat.Request = r.Request()
			_, admission := r.Admit(repeat, op.Marks{}, epoch)
			assert.False(t, admission.Admitted)

			_, err := r.Resolve(op.Resolution{Action: op.ActionNotRun, AsOf: epoch}, epoch.Add(time.Hour))
			assert.ErrorIs(t, err, op.ErrSenderLive, "its request may have landed after the provider was asked")
		})
	}
}

func TestFormat1SendersDoNotSeeHolds(t *testing.T) {
	r := openFormat1(t, op.CreateWithdrawal, `"state":"open","senders":[{"id":"7","deadline":"2027-01-01T00:01:00Z"}]`)
	r, _ = r.Admit(op.Call{Key: key, Request: r.Request(), Sender: 8, Deadline: epoch.Add(time.Hour), Credentials: []string{""}}, op.Marks{}, epoch)
	assert.Equal(t, epoch.Add(time.Minute), r.OldWorkEnds())
	assert.Equal(t, epoch.Add(time.Hour), r.WorkEnds())
}

func TestDecodeRefuses(t *testing.T) {
	record := func(fields string) []byte {
		return sealed(2, []byte(`{"key":"order-1","method":"POST","path":"/v1/withdrawals","state":"open"`+fields+"}\n{}"))
	}
	id := noRecord().ID
	_, err := payouts.Decode(id, 1, record(""))
	require.NoError(t, err)

	for name, tt := range map[string]struct {
		data []byte
		want error
	}{
		"nothing":              {nil, op.ErrCorrupt},
		"a record cut short":   {record("")[:40], op.ErrCorrupt},
		"a newer format":       {sealed(3, []byte("{}")), op.ErrNewer},
		"no JSON":              {sealed(2, []byte("open")), op.ErrCorrupt},
		"an unknown state":     {record(`,"state":"paid"`), op.ErrCorrupt},
		"a body past the end":  {record(`,"body_size":3`), op.ErrCorrupt},
		"a negative size":      {record(`,"body_size":-1`), op.ErrCorrupt},
		"a path to a host":     {record(`,"path":"@example.com/"`), op.ErrCorrupt},
		"open with no body":    {record(`,"body_hash":"json:0"`), op.ErrCorrupt},
		"another key's record": {record(`,"key":"ORDER-1"`), op.ErrCorrupt},
		"a mark":               {record(`,"state":"mark"`), op.ErrCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := payouts.Decode(id, 1, tt.data)
			assert.ErrorIs(t, err, tt.want)
		})
	}
}

func FuzzDecode(f *testing.F) {
	for _, a := range []op.Answer{created, lost, unconnected, noFunds, failure(499, ""), replayed(failure(500, ""))} {
		r := called(f, noRecord(), evidence(op.CreateWithdrawal, a))
		held, _ := r.Switch(op.Decision{Action: op.ActionHold, Note: onCall}, epoch)
		for _, seed := range []op.Record{r, held, r.Prune(epoch)} {
			data, err := seed.Encode()
			require.NoError(f, err)
			rest := data[len(sealed(2, nil)):]
			f.Add(rest, true, uint(20), byte(1))
			f.Add(rest, false, uint(3), byte(0x20))
		}
	}
	f.Fuzz(func(t *testing.T, rest []byte, old bool, at uint, flip byte) {
		id, data := noRecord().ID, sealed(2, rest)
		if old {
			data = sealed(1, rest)
		}
		// With a right checksum, whatever is accepted must be safe to act on.
		if r, err := payouts.Decode(id, 1, data); err == nil {
			checkDecoded(t, r)
		}

		// The checksum does not cover the format's own number.
		data[at%uint(len(data))] ^= flip
		if string(data) != string(sealed(1, rest)) && string(data) != string(sealed(2, rest)) {
			_, err := payouts.Decode(id, 1, data)
			require.Error(t, err, "a damaged byte went unnoticed")
		}
	})
}

func checkDecoded(t *testing.T, r op.Record) {
	claim := r.Outcome(op.Marks{}, epoch).Claim
	require.Equal(t, r.State == op.StateSucceeded, claim == op.Succeeded)
	if r.Undecided() {
		require.NotContains(t, []op.Claim{op.NotExecuted, op.Rejected, op.Closed}, claim)
	}

	next, admission := r.Admit(payoutCall(1), op.Marks{}, epoch)
	if admission.Admitted && next.Permits(admission.Ticket, op.Marks{}, epoch) {
		require.True(t, r.Sendable() && !r.Held, "a record that is %s would be sent", r.State)
	}

	data, err := r.Encode()
	if err != nil {
		return // a time past the year 9999: it is never written, so nothing is sent
	}
	again, err := payouts.Decode(r.ID, r.Version, data)
	require.NoError(t, err)
	assert.Equal(t, []any{r.State, r.Body, r.Answer}, []any{again.State, again.Body, again.Answer})
}
