package op_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/op"
)

func TestConclude(t *testing.T) {
	type answers = []op.Answer
	pay, check := op.CreateWithdrawal, op.CreateCheck
	alone, gone, about := op.Rivals{None: true}, op.Rivals{}, op.Rivals{MayLandLater: true}
	outlasting := op.Rivals{MayLandLater: true, MayOutlastRefusal: true}
	limited := failure(429, "")

	for name, tt := range map[string]struct {
		endpoint *op.Endpoint
		answers  answers
		rivals   op.Rivals
		cutoff   op.Reason
		claim    op.Claim
		why      op.Reason
	}{
		"a success, whatever the rivals": {pay, answers{lost, created}, outlasting, "", op.Succeeded, ""},
		"a conflict":                     {pay, answers{failure(409, "idempotency_key_reused")}, alone, "", op.Conflict, op.ReasonConflict},
		"a replayed 500":                 {pay, answers{replayed(failure(500, ""))}, alone, "", op.NeedsReview, op.ReasonErrorReplayed},

		"no attempt":                 {pay, nil, alone, "", op.NotExecuted, ""},
		"no attempt, after a rival":  {pay, nil, gone, "", op.Unknown, ""},
		"turned away each time":      {pay, answers{unconnected, limited}, alone, "", op.NotExecuted, ""},
		"turned away after a loss":   {pay, answers{lost, limited}, alone, "", op.Unknown, ""},
		"turned away after a rival":  {pay, answers{limited}, gone, "", op.Unknown, ""},
		"a gateway's 499":            {pay, answers{failure(499, "cancelled")}, alone, "", op.Unknown, ""},
		"a batch that is refused":    {op.CreateCheckBatch, answers{invalid}, alone, "", op.Unknown, ""},
		"a batch that meets a limit": {op.CreateCheckBatch, answers{limited}, alone, "", op.Unknown, ""},

		"a fresh refusal":                     {pay, answers{noFunds}, alone, "", op.Rejected, ""},
		"a fresh refusal after a loss":        {pay, answers{lost, noFunds}, alone, "", op.Unknown, ""},
		"Aeses's fresh 400 after a rival":     {pay, answers{invalid}, gone, "", op.Unknown, ""},
		"a replayed refusal after a loss":     {pay, answers{lost, replayed(noFunds)}, about, "", op.Rejected, ""},
		"a replayed refusal that may expire":  {pay, answers{replayed(noFunds)}, outlasting, "", op.Unknown, ""},
		"Leeri's 400 after a rival":           {check, answers{invalid}, gone, "", op.Rejected, ""},
		"Leeri's 400 while a rival may land":  {check, answers{invalid}, about, "", op.Unknown, ""},
		"Leeri's 400 after the call's loss":   {check, answers{lost, invalid}, alone, "", op.Unknown, ""},
		"Leeri's 402, which may hide a check": {check, answers{noFunds}, gone, "", op.Unknown, ""},

		"in flight":                   {check, answers{failure(409, "IDEMPOTENCY_REQUEST_IN_FLIGHT"), lost}, alone, "", op.InFlight, ""},
		"a lost lease":                {check, answers{failure(409, "IDEMPOTENCY_LEASE_LOST")}, alone, "", op.LeaseLost, ""},
		"the key's lifetime ends":     {pay, answers{lost}, alone, op.ReasonExpired, op.Expired, op.ReasonExpired},
		"the send-by passes":          {pay, answers{lost}, alone, op.ReasonSendBy, op.NeedsReview, op.ReasonSendBy},
		"the send-by passes, unspent": {pay, answers{limited}, alone, op.ReasonSendBy, op.NotExecuted, op.ReasonSendBy},
	} {
		t.Run(name, func(t *testing.T) {
			ev := evidence(tt.endpoint, tt.answers...)
			ev.Cutoff = tt.cutoff
			assert.Equal(t, op.Outcome{Claim: tt.claim, Why: tt.why}, ev.Conclude(tt.endpoint.Provider, tt.rivals))
			if tt.claim == op.NotExecuted || tt.claim == op.Rejected {
				assert.True(t, ev.MayDeny())
			}
		})
	}
}

func TestSignOffAfterRestore(t *testing.T) {
	for name, tt := range map[string]struct {
		answers   []op.Answer
		generated bool
		want      op.Claim
	}{
		"turned away":                  {answers: []op.Answer{failure(429, "")}, want: op.Unknown},
		"turned away, a generated key": {answers: []op.Answer{failure(429, "")}, generated: true, want: op.NotExecuted},
		"a fresh refusal":              {answers: []op.Answer{noFunds}, want: op.Unknown},
		"a replayed refusal":           {answers: []op.Answer{replayed(noFunds)}, want: op.Rejected},
		// Aeses may forget the refusal before the lost request lands.
		"a replayed refusal after a loss": {answers: []op.Answer{lost, replayed(noFunds)}, want: op.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			c := payoutCall(1)
			c.Generated = tt.generated
			r, admission := noRecord().Admit(c, op.Marks{}, epoch)
			_, out := r.SignOff(admission.Ticket, evidence(op.CreateWithdrawal, tt.answers...), op.Marks{Restored: true}, epoch)
			assert.Equal(t, tt.want, out.Claim)
		})
	}
}

func TestAttemptLog(t *testing.T) {
	for name, tt := range map[string]struct {
		calls   [][]int // the second at which each attempt began, in the order of signing off
		kept    []int
		omitted int
	}{
		"one attempt":             {[][]int{{1}}, []int{1}, 0},
		"as many as are kept":     {[][]int{{1, 2, 3, 4, 5, 6, 7, 8}}, []int{1, 2, 3, 4, 5, 6, 7, 8}, 0},
		"one more":                {[][]int{{1, 2, 3, 4, 5, 6, 7, 8, 9}}, []int{1, 2, 3, 5, 6, 7, 8, 9}, 1},
		"rivals, in time's order": {[][]int{{2, 4}, {1, 3}}, []int{1, 2, 3, 4}, 0},
		"a call with no attempt":  {[][]int{{1}, {}}, []int{1}, 0},
		"two long calls": {
			[][]int{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, {11, 12, 13, 14, 15, 16, 17, 18, 19}},
			[]int{1, 2, 3, 15, 16, 17, 18, 19}, 11,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := noRecord()
			for _, seconds := range tt.calls {
				var ev op.Evidence
				for _, s := range seconds {
					ev = ev.With(op.CreateWithdrawal, lost, epoch.Add(time.Duration(s)*time.Second))
				}
				r = called(t, r, ev)
			}
			var kept []int
			for _, a := range r.Attempts.Kept {
				kept = append(kept, a.Time.Second())
			}
			assert.Equal(t, tt.kept, kept)
			assert.Equal(t, tt.omitted, r.Attempts.Omitted)
		})
	}
}

func TestAttemptLogOutlivesReuseAndPruning(t *testing.T) {
	limited, paid := failure(429, "rate_limited"), created
	limited.Failure.RequestID, paid.RequestID = "req_1", "req_2"
	r := called(t, called(t, noRecord(), evidence(op.CreateWithdrawal, limited)), evidence(op.CreateWithdrawal, paid)).Prune(epoch)

	require.True(t, r.Pruned())
	assert.Equal(t, []op.Attempt{
		{Time: epoch, Status: 429, RequestID: "req_1", Code: "rate_limited"},
		{Time: epoch, Status: 201, RequestID: "req_2"},
	}, r.Attempts.Kept)
}
