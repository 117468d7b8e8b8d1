package payonce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
)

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
	// retry or follow redirects.
	Transport http.RoundTripper `json:"-"`

	// Logger gets one line for each retry and each outcome. By default the SDK
	// logs nothing.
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

	// Operations reads, finishes and settles what the KeyStore holds.
	Operations Operations

	accounts  []*account
	store     KeyStore
	retry     RetryPolicy
	transport http.RoundTripper
	logger    *slog.Logger
	hook      Hook
}

// New returns a client, or an error that names the field at fault. It contacts
// neither the providers nor the KeyStore.
func New(cfg Config) (*Client, error) {
	retry, err := cfg.Retry.over(defaultRetry)
	if err != nil {
		return nil, fmt.Errorf("payonce: Config.Retry.%w", err)
	}
	c := &Client{store: cfg.KeyStore, retry: retry, transport: cfg.Transport, logger: cfg.Logger, hook: cfg.Hook}
	if c.transport == nil {
		c.transport = NewTransport()
	}
	if err := errors.Join(c.addAccount(&aesesRules, cfg.Aeses), c.addAccount(&leeriRules, cfg.Leeri)); err != nil {
		return nil, err
	}
	if len(c.accounts) == 0 {
		return nil, errors.New("payonce: Config.Aeses.APIKey and Config.Leeri.APIKey are both empty")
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

func (c *Client) addAccount(rules *providerRules, cfg Account) error {
	if cfg == (Account{}) {
		return nil
	}
	a, err := newAccount(rules, cfg, c.store != nil)
	if err != nil {
		return fmt.Errorf("payonce: Config.%s.%w", rules.title, err)
	}
	c.accounts = append(c.accounts, a)
	return nil
}

func (c *Client) account(provider Provider) (*account, error) {
	for _, a := range c.accounts {
		if a.name == provider {
			return a, nil
		}
	}
	return nil, fmt.Errorf("the Provider %.40q is not configured: set Config.Aeses or Config.Leeri", provider)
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
}

// route is the path without its query, which may hold anything and so stays out
// of errors and logs.
func (r Request) route() string {
	path, _, _ := strings.Cut(r.Path, "?")
	return path
}

// scope is the route as it identifies an endpoint: a trailing slash makes none.
func (r Request) scope() string { return strings.TrimSuffix(r.route(), "/") }

// Do calls any endpoint under the same rules as the typed methods. A success is
// a 2xx with a JSON object or array, or with no body.
//
// A GET, and a DELETE on Aeses, are retried but have no key and no record, so
// their errors match no class but [ErrInvalidRequest]. Aeses takes a key only
// on POST, so PUT and PATCH are refused there.
func (c *Client) Do(ctx context.Context, req Request, opts ...CallOption) (*Response, error) {
	return invoke[Response](ctx, c, req.draft(), opts)
}

func (r Request) draft() draft {
	frozen := Request{Provider: r.Provider, Method: strings.ToUpper(r.Method)}
	var err error
	if frozen.Path, err = canonicalPath(r.Path); err != nil {
		return draft{frozen, otherEndpoint, fmt.Errorf("the Path %w", err)}
	}
	switch {
	case len(r.Body) > maxBodySize:
		err = errBodyTooLarge
	case len(r.Body) > 0 && frozen.Method == http.MethodGet:
		err = errors.New("a GET takes no Body")
	default:
		frozen.Body = bytes.Clone(r.Body)
	}
	return draft{frozen, endpointOf(frozen), err}
}
