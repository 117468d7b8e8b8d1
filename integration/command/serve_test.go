package command

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// fetch requires a status, and returns the body. A host replaces the Host header.
func fetch(t *testing.T, status int, method, url, body, host string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	req.Host = host
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, status, resp.StatusCode, string(text))
	return string(text)
}

func TestSimulateServesAnotherProgram(t *testing.T) {
	t.Parallel()
	url := newTerminal(t).serve("simulate")
	fetch(t, 204, "POST", url+"/simulator/script", `{"faults":["AnswerLost"]}`, "")
	client, err := payonce.New(payoncetest.Config(url))
	require.NoError(t, err)
	_, err = client.Withdrawals.Create(t.Context(), payonce.WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "1", Address: "0xabc"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"requests":2,"withdrawals":1,"rate_limited":0}`, fetch(t, 200, "GET", url+"/simulator/counts", "", ""))
}

func TestTheDemoNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	url := newTerminal(t).serve("console", "--demo")
	assert.Contains(t, fetch(t, 200, "GET", url, "", ""), "order-22")
}

func TestTheConsoleOnlyReadsUnlessSomeoneIsNamed(t *testing.T) {
	s := sqliteShop(t)
	s.leave("refund-1", openAndNotRun...)
	page := "/?page=operation&id=" + namespace + "/aeses/refund-1"

	url := s.serve("console")
	assert.NotContains(t, fetch(t, 200, "GET", url+page, "", ""), "step=hold")
	assert.NotContains(t, fetch(t, 403, "GET", url+page, "", "shop.invalid"), "refund-1")
	assert.Contains(t, fetch(t, 200, "GET", s.serve("console", "--by", "on-call")+page, "", ""), "step=hold")
}
