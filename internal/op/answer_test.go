package op_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/payonce/payonce/internal/op"
)

func TestJudge(t *testing.T) {
	pay, check := op.CreateWithdrawal, op.CreateCheck
	for name, tt := range map[string]struct {
		endpoint *op.Endpoint
		answer   op.Answer
		want     op.Verdict
	}{
		"a resource":                        {pay, created, op.Accepted},
		"a replayed resource":               {pay, replayed(created), op.Accepted},
		"a 200 that is no resource":         {pay, failure(200, ""), op.Transient},
		"a 200 with the conflict code":      {pay, failure(200, "idempotency_key_reused"), op.Transient},
		"a replayed 200 that is none":       {pay, replayed(failure(200, "")), op.ErrorReplayed},
		"no answer":                         {pay, lost, op.Transient},
		"no connection":                     {pay, unconnected, op.Transient},
		"a replay that was cut off":         {pay, op.Answer{Lost: true, Status: 201, Replayed: true}, op.Transient},
		"a loss that a retry would repeat":  {pay, op.Answer{Lost: true, Incurable: true}, op.Final},
		"Aeses's conflict":                  {pay, failure(409, "idempotency_key_reused"), op.Conflicted},
		"Leeri's conflict":                  {check, failure(422, "IDEMPOTENCY_KEY_CONFLICT"), op.Conflicted},
		"Leeri's conflict code from Aeses":  {pay, failure(422, "IDEMPOTENCY_KEY_CONFLICT"), op.Refused},
		"Aeses's conflict code from Leeri":  {check, failure(409, "idempotency_key_reused"), op.KeyInUse},
		"a request in flight":               {check, failure(409, "IDEMPOTENCY_REQUEST_IN_FLIGHT"), op.KeyInUse},
		"a 409 with no code":                {pay, failure(409, ""), op.KeyInUse},
		"a replayed 402":                    {pay, replayed(noFunds), op.RefusalReplayed},
		"a replayed 403 with a code":        {pay, replayed(failure(403, "forbidden")), op.RefusalReplayed},
		"a replayed 403 with none":          {pay, replayed(failure(403, "")), op.Unproven},
		"a replayed 408":                    {pay, replayed(failure(408, "timeout")), op.ErrorReplayed},
		"a replayed 409":                    {pay, replayed(failure(409, "locked")), op.ErrorReplayed},
		"a replayed 500":                    {pay, replayed(failure(500, "api_error")), op.ErrorReplayed},
		"a 408":                             {pay, failure(408, ""), op.Transient},
		"a 421":                             {pay, failure(421, ""), op.Transient},
		"a 425":                             {pay, failure(425, ""), op.Transient},
		"a 429":                             {pay, failure(429, ""), op.Transient},
		"a gateway's 499":                   {pay, failure(499, "cancelled"), op.Transient},
		"a 501":                             {pay, failure(501, ""), op.Transient},
		"a 402 with a code":                 {pay, noFunds, op.Refused},
		"Leeri's 400 with a flat code":      {check, flat(invalid), op.Refused},
		"Aeses's 400 with a flat code":      {pay, flat(invalid), op.Unproven},
		"a 400 with no code":                {pay, failure(400, ""), op.Unproven},
		"a 403 with a code":                 {pay, failure(403, "forbidden"), op.Unproven},
		"a 451":                             {pay, failure(451, ""), op.Unproven},
		"a batch's 400":                     {op.CreateCheckBatch, invalid, op.Unproven},
		"a 401":                             {pay, failure(401, ""), op.Final},
		"a 404 with a code":                 {pay, failure(404, "not_found"), op.Final},
		"a redirect":                        {pay, failure(303, ""), op.Final},
		"a switch to another protocol, 101": {pay, failure(101, ""), op.Final},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tt.want, tt.endpoint.Judge(tt.answer)) })
	}
}

// Each row names every status that proves something. No other may.
func TestHadNoEffect(t *testing.T) {
	pay, check := op.CreateWithdrawal, op.CreateCheck
	bare := func(status int) op.Answer { return failure(status, "") }
	coded := func(status int) op.Answer { return failure(status, "some_code") }
	atTheDoor, withOwnCode := []int{401, 407, 429}, []int{400, 401, 402, 404, 405, 407, 413, 415, 422, 429}

	for name, tt := range map[string]struct {
		endpoint *op.Endpoint
		answer   func(status int) op.Answer
		want     []int
	}{
		"Aeses, no code":          {pay, bare, atTheDoor},
		"Aeses, its envelope":     {pay, coded, withOwnCode},
		"Aeses, a flat code":      {pay, func(s int) op.Answer { return flat(coded(s)) }, atTheDoor},
		"Aeses, a bare replay":    {pay, func(s int) op.Answer { return replayed(bare(s)) }, nil},
		"Leeri, no code":          {check, bare, atTheDoor},
		"Leeri, a flat code":      {check, func(s int) op.Answer { return flat(coded(s)) }, withOwnCode},
		"a batch":                 {op.CreateCheckBatch, coded, []int{401, 407}},
		"sent twice by transport": {pay, func(s int) op.Answer { return resent(coded(s)) }, nil},
		"cut off":                 {pay, func(s int) op.Answer { return op.Answer{Lost: true, Status: s} }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var proving []int
			for status := 100; status < 600; status++ {
				if tt.endpoint.HadNoEffect(tt.answer(status)) {
					proving = append(proving, status)
				}
			}
			assert.Equal(t, tt.want, proving)
		})
	}
	assert.True(t, pay.HadNoEffect(unconnected))
	assert.False(t, pay.HadNoEffect(created))
}

func TestNext(t *testing.T) {
	pay, check := op.CreateWithdrawal, op.CreateCheck
	blocked := failure(403, "")
	for name, tt := range map[string]struct {
		endpoint *op.Endpoint
		answers  []op.Answer
		unkeyed  bool
		want     op.Step
	}{
		"a success":                        {endpoint: pay, answers: []op.Answer{lost, created}, want: op.Stop},
		"no answer":                        {endpoint: pay, answers: []op.Answer{lost}, want: op.Retry},
		"no answer, with no key":           {endpoint: pay, answers: []op.Answer{lost}, unkeyed: true, want: op.Retry},
		"a key in use":                     {endpoint: check, answers: []op.Answer{failure(409, "")}, want: op.Retry},
		"a 401":                            {endpoint: pay, answers: []op.Answer{failure(401, "")}, want: op.Stop},
		"a first 403":                      {endpoint: pay, answers: []op.Answer{blocked}, want: op.Retry},
		"a second 403":                     {endpoint: pay, answers: []op.Answer{blocked, lost, blocked}, want: op.Stop},
		"a 403, with no key":               {endpoint: pay, answers: []op.Answer{blocked}, unkeyed: true, want: op.Stop},
		"Aeses refuses at once":            {endpoint: pay, answers: []op.Answer{noFunds}, want: op.RetryUnlessAlone},
		"Aeses refuses after a loss":       {endpoint: pay, answers: []op.Answer{lost, noFunds}, want: op.Retry},
		"Aeses refuses twice":              {endpoint: pay, answers: []op.Answer{lost, noFunds, noFunds}, want: op.Stop},
		"Aeses replays a refusal":          {endpoint: pay, answers: []op.Answer{lost, replayed(noFunds)}, want: op.Stop},
		"Aeses replays a 500":              {endpoint: pay, answers: []op.Answer{replayed(failure(500, ""))}, want: op.Stop},
		"Leeri refuses, and never replays": {endpoint: check, answers: []op.Answer{lost, invalid}, want: op.Stop},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, tt.want, evidence(tt.endpoint, tt.answers...).Next(tt.endpoint.Provider, !tt.unkeyed))
		})
	}
}
