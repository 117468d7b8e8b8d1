package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

const (
	apiKey         = "sk_test_simulated_aeses"
	withdrawalPath = "/v1/withdrawals"
	address        = "0x52908400098527886E0F7030069857D2E4169EE7"
	savedKey       = "0b9f6c1e-5d0a-4a57-9d55-7c1f3e8a2b64"
	nowhere        = "https://bench.invalid"
)

// transfer is the body that every contender sends.
type transfer struct {
	Asset   string `json:"asset"`
	Chain   string `json:"chain"`
	Amount  string `json:"amount"`
	Address string `json:"address"`
}

// receipt has the fields of payonce.Withdrawal.
type receipt struct {
	ID      string `json:"id"`
	Asset   string `json:"asset"`
	Chain   string `json:"chain"`
	Amount  string `json:"amount"`
	Address string `json:"address"`
	Status  string `json:"status"`
}

// order is a transfer and its idempotency key. River keeps one job for a key.
type order struct {
	Key      string   `json:"key" river:"unique"`
	Transfer transfer `json:"transfer"`
}

func orderFor(key string) order {
	return order{key, transfer{Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: address}}
}

// withdraw pays an order and returns the withdrawal's ID.
type withdraw func(context.Context, order) (id string, err error)

// contender is a client with its settings.
type contender struct {
	name  string
	build func(*testing.T, link, settings) withdraw
	settings
}

// settings are departures from a peer's defaults. Zero keeps the default.
type settings struct {
	pool, retries int
	firstWait     time.Duration
	noTimeout     bool
}

var (
	sdk   = contender{name: "payonce", build: newPayonce}
	floor = contender{name: "net/http", build: newBare}
	peers = []contender{
		{name: "stripe-go", build: newStripe},
		{name: "resty", build: newResty},
		{name: "go-retryablehttp", build: newRetryable},
	}
)

// lineup is payonce, the floor, the peers, and then the others.
func lineup(others ...contender) []contender {
	return append(append([]contender{sdk, floor}, peers...), others...)
}

// Places in a lineup.
const sdkAt, floorAt, peersAt = 0, 1, 2

// tuned returns the contenders with other settings.
func tuned(label string, s settings, contenders ...contender) (out []contender) {
	for _, c := range contenders {
		out = append(out, contender{c.name + ", " + label, c.build, s})
	}
	return out
}

func (c contender) connect(t *testing.T, l link) withdraw { return c.build(t, l, c.settings) }

// work withdraws from a server that always gives theReceipt.
func (c contender) work(t *testing.T, l link, key func() string) work {
	return c.connect(t, l).work(c.name, key)
}

func (call withdraw) work(name string, key func() string) work {
	return work{name: name, do: func() error { return wantID(call(context.Background(), orderFor(key()))) }}
}

func sameKey() string { return savedKey }

func wantID(id string, err error) error {
	if err == nil && id != theID {
		return fmt.Errorf("got the ID %q", id)
	}
	return err
}

// link is a way to a server.
type link struct {
	url    string
	memory http.RoundTripper     // replaces the client's transport, or else
	adjust func(*http.Transport) // changes the client's default one
}

func inMemory(server http.RoundTripper) link { return link{url: nowhere, memory: server} }

// transport is what a client whose default is own should use.
func (l link) transport(t *testing.T, own *http.Transport, s settings) http.RoundTripper {
	if l.memory != nil {
		return l.memory
	}
	if l.adjust != nil {
		l.adjust(own)
	}
	own.MaxIdleConns = cmp.Or(s.pool, own.MaxIdleConns)
	own.MaxIdleConnsPerHost = cmp.Or(s.pool, own.MaxIdleConnsPerHost)
	t.Cleanup(own.CloseIdleConnections)
	return own
}

// client returns a payonce client on the link, with extra's limiter and other fields.
func (l link) client(t *testing.T, extra payonce.Config) *payonce.Client {
	accounts := payoncetest.Config(l.url)
	accounts.Aeses.Limiter = extra.Aeses.Limiter
	extra.Aeses, extra.Leeri = accounts.Aeses, accounts.Leeri
	extra.Transport = l.transport(t, payonce.NewTransport(), settings{})
	client, err := payonce.New(extra)
	require.NoError(t, err)
	return client
}

func newPayonce(t *testing.T, l link, _ settings) withdraw {
	return withdrawWith(l.client(t, payonce.Config{}))
}

func withdrawWith(client *payonce.Client) withdraw {
	return func(ctx context.Context, o order) (string, error) {
		in := o.Transfer
		params := payonce.WithdrawalParams{Asset: in.Asset, Chain: in.Chain, Amount: payonce.Amount(in.Amount), Address: in.Address}
		w, err := client.Withdrawals.Create(ctx, params, payonce.WithKey(o.Key))
		if err != nil {
			return "", err
		}
		return w.ID, nil
	}
}
