package payonce_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
)

// format1 stores a payout as release 0.1.0 would have.
func (s *shop) format1(key, fields, answer, label string) (recordID string) {
	body := string(must(payout.Request()).Body)
	rest := fmt.Sprintf(`{"key":%q,"method":"POST","path":"/v1/withdrawals","body_size":%d,%s}`, key, len(body), fields) + "\n" + body + answer
	id := s.sim.Config().Aeses.Namespace + "/aeses/" + url.PathEscape(key)
	data := fmt.Sprintf("payonce/1 %08x\n%s", crc32.ChecksumIEEE([]byte(rest)), rest)
	require.True(s.t, must(s.store.Insert(s.t.Context(), payonce.Record{ID: id, Version: 1, Label: label, Data: []byte(data)})))
	return id
}

func at(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }

func TestAnOldKeyWithAnInvisibleEndIsStillRepeated(t *testing.T) {
	s := newShop(t)
	s.format1("\ufeffk", fmt.Sprintf(`"state":"succeeded","updated":%q,"first_send":%q,"resource_id":"wd_7"`, at(0), at(0)), `{"id":"wd_7"}`, "")
	assert.Equal(t, "wd_7", must(s.pay(payonce.WithKey("\ufeffk"))).ID)
}

func TestRecoverLeavesADoubtedRecordToItsOldSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		// 0.1.0 is at work on a key that a 429 had freed.
		id := s.format1("k", fmt.Sprintf(`"state":"open","unreported":true,"updated":%q,"first_send":%q,"first_ever_send":%q,"senders":[{"id":"7","deadline":%q}]`,
			at(0), at(0), at(-time.Minute), at(2*time.Minute)), "", "open")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		heard, _ := recovered(ctx, s.Client)
		assert.Empty(t, heard)
		r, _, _ := s.store.Get(t.Context(), id)
		assert.Equal(t, "payonce/1", string(r.Data[:9]), "0.1.0 cannot record its success in a newer record")
	})
}

func TestAnErrorThatWasStoredAsASuccessNeedsReview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.format1("k", fmt.Sprintf(`"state":"succeeded","updated":%q,"first_send":%q,"status":200,"resource_id":"err_7"`, at(0), at(0)),
			`{"id":"err_7","error":{"code":"upstream_down"}}`, "")
		_, err := s.pay(key)
		assert.ErrorIs(t, err, payonce.ErrNeedsReview)
	})
}

// In 0.1.0 a gateway's 403 hid a payout and freed the key. The merchant changed the API key
// and repeated it into a fresh 402.
func TestTheRejectionOfAReusedKeyNeedsReview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.format1("k", fmt.Sprintf(`"state":"rejected","updated":%q,"first_send":%q,"first_ever_send":%q,"error":{"status":402,"type":"error","code":"insufficient_funds"}`,
			at(0), at(0), at(-time.Hour)), "", "rejected")
		_, err := s.pay(key)
		assert.ErrorIs(t, err, payonce.ErrNeedsReview)
	})
}
