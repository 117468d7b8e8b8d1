package payonce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/ledger"
	"github.com/payonce/payonce/internal/op"
	"github.com/payonce/payonce/internal/send"
)

// Provider names one of the two APIs.
type Provider string

// The providers that a [Client] can call.
const (
	Aeses Provider = "aeses" // crypto payments
	Leeri Provider = "leeri" // address screening
)

// Account is the merchant's account at one provider. Its API key and its headers'
// values are hidden when it is printed, logged or marshalled.
type Account struct {
	// APIKey is needed to send. With a KeyStore, an account that has none can still
	// read, hold and resolve. White space around it is ignored.
	APIKey string

	// APIKeys stands in for APIKey where keys are rotated, and is asked once a call.
	// It gives the current key, then older ones that still work. An open Aeses
	// operation is sent only under the key that began it.
	APIKeys func(context.Context) ([]string, error) `json:"-"`

	// Namespace names this account in this environment, such as "shop-live",
	// and is required with a KeyStore. Keep it when the API key changes: under
	// another Namespace, the stored operations are not seen.
	Namespace string

	// BaseURL defaults to the provider's own. A "/v1" at its end is ignored. It may
	// be plain http only on loopback, with a test key, or with Config.Transport.
	BaseURL string

	// Limiter, if set, is awaited before each attempt. A *rate.Limiter fits.
	Limiter interface{ Wait(context.Context) error } `json:"-"`

	// Header is added to every request. It may have none that the SDK sets.
	Header http.Header `json:",omitempty"`
}

func (a Account) isZero() bool {
	return a.APIKey == "" && a.APIKeys == nil && a.Namespace == "" && a.BaseURL == "" && a.Limiter == nil && a.Header == nil
}

// plainAccount is an Account without its methods.
type plainAccount Account

func (a Account) redacted() plainAccount {
	if a.APIKey != "" {
		a.APIKey = body.Redacted
	}
	a.Header = a.Header.Clone()
	for name := range a.Header {
		a.Header[name] = []string{body.Redacted}
	}
	return plainAccount(a)
}

// Format implements [fmt.Formatter], hiding the secrets.
func (a Account) Format(f fmt.State, verb rune) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), a.redacted())
}

// MarshalJSON implements [json.Marshaler], hiding the secrets.
func (a Account) MarshalJSON() ([]byte, error) {
	return json.Marshal(a.redacted())
}

// account is a validated Account and the state that its calls share.
type account struct {
	provider *op.Provider
	host     *send.Host
	ledger   ledger.Ledger // its Store is nil without a KeyStore
	// credentials gives the API keys for one call. As a function it cannot be printed.
	credentials func(context.Context) (credentials, error)
}

// credentials are API keys that have been checked, the current one first.
type credentials struct {
	keys         body.Redactor
	fingerprints []string
	live         bool
	orders       ledger.Environment // set for an order's check: see forOrder
}

var (
	// errAPIKeys marks a failure of the merchant's APIKeys, which may pass.
	errAPIKeys  = errors.New("APIKeys failed")
	errNoAPIKey = errors.New("APIKey is empty")
)

func newAccount(p *op.Provider, given Account, cfg Config, transport http.RoundTripper) (*account, error) {
	base, err := parseBaseURL(cmp.Or(body.Trim(given.BaseURL), p.DefaultURL))
	if err != nil {
		return nil, err
	}
	header, err := requestHeader(p, given.Header)
	if err != nil {
		return nil, err
	}
	// A namespace is part of stored IDs, so what is trimmed from it can never change.
	namespace := strings.TrimFunc(given.Namespace, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	a := &account{
		provider: p,
		host:     &send.Host{Base: *base, Transport: transport, Limiter: given.Limiter, Header: header},
		ledger:   ledger.Ledger{Scope: op.NewScope(p, namespace), Clean: credentials{}.clean},
	}
	a.host.Init(p)
	if cfg.KeyStore != nil {
		a.ledger.Store = ledgerStore{cfg.KeyStore}
	}

	exposed := base.Scheme == "http" && cfg.Transport == nil && !isLoopback(base.Hostname())
	switch {
	case given.APIKeys != nil && given.APIKey != "":
		return nil, errors.New("APIKey and APIKeys are both set")
	case given.APIKeys != nil:
		a.credentials = func(ctx context.Context) (credentials, error) {
			keys, err := given.APIKeys(ctx)
			if err != nil {
				return credentials{}, fmt.Errorf("%w: %w", errAPIKeys, credentials{keys: keys}.clean(err))
			}
			return newCredentials("APIKeys", keys, exposed)
		}
	case given.APIKey == "" && cfg.KeyStore != nil:
		a.credentials = func(context.Context) (credentials, error) {
			return credentials{}, fmt.Errorf("Config.%s.%w", p.Title, errNoAPIKey)
		}
	default:
		fixed, err := newCredentials("APIKey", []string{given.APIKey}, exposed)
		if err != nil {
			return nil, err
		}
		a.credentials = func(context.Context) (credentials, error) { return fixed, nil }
		a.ledger = fixed.view(a.ledger)
	}
	if cfg.KeyStore != nil && namespace == "" {
		return nil, errors.New(`Namespace (such as "shop-live") is required with a KeyStore`) //nolint:staticcheck // a field's name
	}
	return a, nil
}

// newCredentials checks API keys. Exposed says that they would cross a network in the clear.
func newCredentials(field string, keys []string, exposed bool) (credentials, error) {
	if len(keys) == 0 {
		return credentials{}, fmt.Errorf("%s gave no key", field)
	}
	var c credentials
	for i, key := range keys {
		key = body.Trim(key)
		live := strings.HasPrefix(key, "sk_live_")
		switch err := body.CheckPrintable(key); {
		case key == "" && i > 0:
			continue // an unset variable for the older key
		case key == "":
			return credentials{}, fmt.Errorf("%s is empty", field)
		case err != nil:
			return credentials{}, fmt.Errorf("%s %w", field, err)
		case exposed && !strings.HasPrefix(key, "sk_test_"):
			return credentials{}, errors.New("BaseURL is plain http to another machine, which would expose the API key: use https")
		case i > 0 && live != c.live:
			return credentials{}, fmt.Errorf("%s mixes live and test keys", field)
		}
		c.keys, c.fingerprints, c.live = append(c.keys, key), append(c.fingerprints, op.Fingerprint(key)), live
	}
	return c, nil
}

// testKey is wide, since Leeri does not publish the form of its keys.
var testKey = regexp.MustCompile(`(?i)(^|[_-])(test|sandbox)[_-]`)

// IsTestKey reports whether an API key says that it is for a sandbox: it has "test" or
// "sandbox" as a word in it.
func IsTestKey(apiKey string) bool {
	return !strings.HasPrefix(apiKey, "sk_live_") && testKey.MatchString(apiKey)
}

// payoutEnvironment says whether the client pays real money. With no Aeses key it cannot tell.
func (c *Client) payoutEnvironment(ctx context.Context) (ledger.Environment, error) {
	aeses, err := c.account(Aeses)
	if err != nil {
		return ledger.AnyEnvironment, nil //nolint:nilerr // it has no such account
	}
	keys, err := aeses.credentials(ctx)
	if errors.Is(err, errNoAPIKey) {
		return ledger.AnyEnvironment, nil
	}
	return ledger.EnvironmentOf(err != nil || !IsTestKey(keys.keys[0])), err
}

// forOrder ties Leeri's keys, which need not say what they are for, to the payouts that
// their check may clear. Those count as live unless the Aeses key shows otherwise.
func (c *Client) forOrder(ctx context.Context, leeri credentials) (credentials, error) {
	payouts, err := c.payoutEnvironment(ctx)
	leeri.orders = cmp.Or(payouts, ledger.Live)
	if err == nil && leeri.orders == ledger.Live && IsTestKey(leeri.keys[0]) {
		err = errors.New("Leeri's API key is a test key but Aeses's is live or missing, so real money could be paid on a sandbox's check") //nolint:staticcheck // a name
	}
	return leeri, err
}

// keyFor returns the API key under which a record is sent.
func (c credentials) keyFor(r *op.Record) string {
	if r.Provider.KeyPerCredential {
		// A record that has lost its fingerprint is settled, and is not sent.
		return c.keys[max(slices.Index(c.fingerprints, r.Credential), 0)]
	}
	return c.keys[0]
}

// view returns the ledger as these keys may see it.
func (c credentials) view(l ledger.Ledger) ledger.Ledger {
	l.Environment, l.Orders, l.Clean = ledger.EnvironmentOf(c.live), c.orders, c.clean
	return l
}

// clean makes an error from a transport, a store or a marshaller safe to wrap. It
// must not show an API key. Nor may it carry another call's class into this one's,
// as a context cancelled with a sibling's error would.
func (c credentials) clean(err error) error {
	if err == nil {
		return nil
	}
	var other *kind
	if text := c.keys.Text(err.Error()); text != err.Error() || errors.As(err, &other) {
		return errors.New(text)
	}
	return err
}

func parseBaseURL(text string) (*url.URL, error) {
	// The URL is not quoted in the error, since it may hold a password.
	base, err := url.Parse(text)
	if err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Hostname() == "" ||
		base.User != nil || strings.ContainsAny(text, "?#") {
		return nil, errors.New("BaseURL must be an https or http URL with no user, query or fragment")
	}
	base.RawPath = strings.TrimSuffix(strings.TrimRight(base.EscapedPath(), "/"), "/v1")
	base.Path, err = url.PathUnescape(base.RawPath)
	return base, err
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// requestHeader returns the merchant's headers, checked, with the SDK's User-Agent.
func requestHeader(p *op.Provider, extra http.Header) (http.Header, error) {
	own := []string{
		p.AuthHeader, "Idempotency-Key", "User-Agent", "Content-Type",
		"Content-Length", "Content-Encoding", "Accept-Encoding", "Transfer-Encoding", "Connection", "Host",
	}
	header := http.Header{"User-Agent": {"payonce-go/" + Version}}
	for name, values := range extra {
		name = http.CanonicalHeaderKey(name)
		switch {
		case slices.Contains(own, name):
			return nil, fmt.Errorf("Header has %s, which the SDK sets", name) //nolint:staticcheck // a field's name
		case name == "" || body.CheckPrintable(name) != nil || strings.ContainsAny(name, `"(),/:;<=>?@[\]{}`):
			return nil, fmt.Errorf("Header has the invalid name %.40q", name) //nolint:staticcheck // a field's name
		}
		for _, value := range values {
			value = body.Trim(value)
			if err := body.CheckHeaderText(value); err != nil {
				return nil, fmt.Errorf("Header[%q] %w", name, err) //nolint:staticcheck // a field's name
			}
			header.Add(name, value)
		}
	}
	return header.Clone(), nil // which leaves no room for one request to append into another's
}
