package payonce

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Account is the merchant's account at one provider. Its API key is hidden when
// it is printed, logged or marshalled.
type Account struct {
	// APIKey is required. White space around it is ignored.
	APIKey string

	// Namespace names this account in this environment, such as "shop-live",
	// and is required with a KeyStore. Keep it when the API key changes: under
	// another Namespace, the stored operations are not seen.
	Namespace string

	// BaseURL defaults to the provider's own. It is everything before "/v1".
	BaseURL string
}

// plainAccount is an Account without its methods.
type plainAccount Account

func (a Account) redacted() plainAccount {
	if a.APIKey != "" {
		a.APIKey = redactedText
	}
	return plainAccount(a)
}

// Format implements [fmt.Formatter], hiding the API key.
func (a Account) Format(f fmt.State, verb rune) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), a.redacted())
}

// MarshalJSON implements [json.Marshaler], hiding the API key.
func (a Account) MarshalJSON() ([]byte, error) {
	return json.Marshal(a.redacted())
}

// account is a validated Account and the state that its calls share.
type account struct {
	*providerRules
	// The credentials are pointers to strings, which fmt never follows.
	apiKey, authValue *string

	fingerprint string
	live        bool
	idPrefix    string // starts the ID of each of its records
	base        url.URL
	pacer       pacer
}

func newAccount(rules *providerRules, cfg Account, durable bool) (*account, error) {
	apiKey, namespace, baseURL := trim(cfg.APIKey), trim(cfg.Namespace), trim(cfg.BaseURL)
	if apiKey == "" {
		return nil, errors.New("APIKey is empty")
	}
	if err := checkPrintable(apiKey); err != nil {
		return nil, fmt.Errorf("APIKey %w", err)
	}
	if durable && namespace == "" {
		return nil, errors.New(`Namespace (such as "shop-live") is required with a KeyStore`) //nolint:staticcheck // a field's name
	}
	if baseURL == "" {
		baseURL = rules.defaultURL
	}
	// The URL is not quoted in the error, since it may hold a password.
	base, err := url.Parse(strings.TrimRight(baseURL, "/"))
	if err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Hostname() == "" ||
		base.User != nil || strings.ContainsAny(baseURL, "?#") {
		return nil, errors.New("BaseURL must be an https or http URL with no user, query or fragment")
	}
	base.RawPath = base.EscapedPath()

	authValue := rules.authPrefix + apiKey
	sum := sha256.Sum256([]byte("payonce credential\x00" + apiKey))
	return &account{
		providerRules: rules,
		apiKey:        &apiKey,
		authValue:     &authValue,
		fingerprint:   hex.EncodeToString(sum[:8]),
		live:          strings.HasPrefix(apiKey, "sk_live_"),
		idPrefix:      idPart(url.PathEscape(namespace)) + "/" + string(rules.name) + "/",
		base:          *base,
	}, nil
}

// url joins the base URL and a canonical path.
func (a *account) url(target string) url.URL {
	escaped, query, _ := strings.Cut(target, "?")
	path, _ := url.PathUnescape(escaped) // a canonical path always unescapes
	u := a.base
	u.Path += path
	u.RawPath += escaped
	u.RawQuery = query
	return u
}
