// Package payonce calls Aeses (crypto payments) and Leeri (address screening)
// so that an operation takes effect at most once, whatever fails.
//
// A call gets one key, freezes its body, and retries until it knows the
// outcome. When it cannot know, it says so. Every error from a call that
// changes something is an [*Error] that matches exactly one of four classes:
//
//   - [ErrNotExecuted]: it provably did not happen.
//   - [ErrOutcomeUnknown]: it may have. Call again with the same key, unless
//     the error also matches [ErrNeedsReview].
//   - [ErrKeyConflict]: the key belongs to a different request.
//   - [ErrInvalidRequest]: the SDK refused the call and sent nothing.
//
// Save a key with each order and pass it with [WithKey]. With a [KeyStore],
// operations also survive crashes and the providers' 24-hour memory: see
// [Operations]. To screen an address and then pay it, use package payout.
package payonce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// Version is the SDK's version, sent in the User-Agent header.
const Version = "0.2.0"

// Config configures a [Client]. Only one account is required.
type Config struct {
	// Aeses and Leeri are the accounts. Either may be left out, and calls to
	// that provider then fail with [ErrInvalidRequest].
	Aeses, Leeri Account

	// KeyStore records each operation before it is sent. Without one, a key is
	// protected only for the 24 hours that the provider remembers it, and
	// [Client.Operations] is unavailable.
	KeyStore KeyStore `json:"-"`

	// Retry bounds every call. See [RetryPolicy] for the defaults.
	Retry RetryPolicy

	// Transport sends each attempt, and defaults to [NewTransport]. It must not
	// retry, follow redirects or change the API key.
	Transport http.RoundTripper `json:"-"`

	// Logger gets one line for each retry, outcome and decision. By default the
	// SDK logs nothing.
	Logger *slog.Logger `json:"-"`

	// Hook, if set, gets every [Event], for metrics and tracing.
	Hook Hook `json:"-"`
}

// Client calls the providers. Make one with [New] and share it: it is safe for
// concurrent use, holds the connection pool, and needs no closing.
type Client struct {
	// On Aeses.
	Deposits          DepositService
	Withdrawals       WithdrawalService
	Charges           ChargeService
	WebhookDeliveries WebhookDeliveryService

	// On Leeri.
	Checks   CheckService
	Webhooks WebhookService
	Telegram TelegramService

	// Operations reads, finishes, holds and settles what the KeyStore has.
	Operations Operations

	accounts []*account
	durable  bool // there is a KeyStore
	retry    RetryPolicy
	logger   *slog.Logger
	hook     Hook
}

// New returns a client, or an error that names the field at fault. It contacts
// neither the providers nor the KeyStore.
func New(cfg Config) (*Client, error) {
	retry, err := cfg.Retry.over(defaultRetry)
	if err != nil {
		return nil, fmt.Errorf("payonce: Config.Retry.%w", err)
	}
	c := &Client{durable: cfg.KeyStore != nil, retry: retry, logger: cfg.Logger, hook: cfg.Hook}
	transport := cfg.Transport
	if transport == nil {
		transport = NewTransport()
	}
	add := func(p *op.Provider, given Account) error {
		if given.isZero() {
			return nil
		}
		a, err := newAccount(p, given, cfg, transport)
		if err != nil {
			return fmt.Errorf("payonce: Config.%s.%w", p.Title, err)
		}
		c.accounts = append(c.accounts, a)
		return nil
	}
	if err := errors.Join(add(op.Aeses, cfg.Aeses), add(op.Leeri, cfg.Leeri)); err != nil {
		return nil, err
	}
	if len(c.accounts) == 0 {
		return nil, errors.New("payonce: Config.Aeses.APIKey and Config.Leeri.APIKey are both empty")
	}
	if a, b := c.accounts[0], c.accounts[len(c.accounts)-1]; a.ledger.Namespace != b.ledger.Namespace {
		a.ledger.OtherNamespace, b.ledger.OtherNamespace = b.ledger.Namespace, a.ledger.Namespace
	}

	c.Deposits = DepositService{c}
	c.Withdrawals = WithdrawalService{c}
	c.Charges = ChargeService{c}
	c.WebhookDeliveries = WebhookDeliveryService{c}
	c.Checks = CheckService{c}
	c.Webhooks = WebhookService{c}
	c.Telegram = TelegramService{c}
	c.Operations = Operations{c}
	return c, nil
}

func (c *Client) account(provider Provider) (*account, error) {
	for _, a := range c.accounts {
		if a.provider.Name == string(provider) {
			return a, nil
		}
	}
	return nil, fmt.Errorf("the Provider %.40q is not configured: set Config.Aeses or Config.Leeri", provider)
}

// NewTransport returns the transport that a [Client] uses by default, for
// merchants who want to wrap or adjust it. It takes its proxy from the
// environment, keeps a large idle pool so that concurrent calls reuse their
// connections, and pings HTTP/2 connections so that a dead one is dropped.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     50 * time.Second,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}
}

// Request is a call to any endpoint, for [Client.Do].
type Request struct {
	Provider Provider
	Method   string
	// Path starts with "/", is already escaped, and may have a query.
	Path string
	// Body is JSON of at most 16 MiB, sent as it is. An empty one is sent as
	// {}, except that a GET or a DELETE then has no body.
	Body []byte

	// HonoursKeys says that Leeri has confirmed that this route, which its page
	// does not list, runs a key only once. Without that a retry could run it
	// again, so Do refuses it.
	HonoursKeys bool
}

// Do calls any endpoint under the same rules as the typed methods. A success is
// a 2xx with a JSON object or array, or with no body.
//
// A GET, and a DELETE on Aeses, are retried but have no key and no record, so
// their errors match no class but [ErrInvalidRequest]. Aeses takes a key only
// on POST, so PUT and PATCH are refused there.
func (c *Client) Do(ctx context.Context, req Request, opts ...CallOption) (*Response, error) {
	return c.run(ctx, req.draft(), opts).plain()
}

func (r Request) draft() *draft {
	d := &draft{provider: r.Provider, request: op.Request{Method: strings.ToUpper(r.Method)}, vouched: r.HonoursKeys}
	path, err := op.CanonicalPath(r.Path)
	d.request.Path = path
	switch {
	case err != nil:
		d.err = fmt.Errorf("the Path %w", err)
	case len(r.Body) > body.MaxSize:
		d.err = body.ErrTooLarge
	case len(r.Body) > 0 && d.request.Method == http.MethodGet:
		d.err = errors.New("a GET takes no Body")
	default:
		d.request.Body = bytes.Clone(r.Body)
	}
	return d
}
