package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stripe/stripe-go/v85"
)

// silent keeps a peer from paying for its default log lines.
var silent = &stripe.LeveledLogger{Level: stripe.LevelNull}

type stripeReceipt struct {
	stripe.APIResource
	receipt
}

// stripeBackend has stripe-go's defaults: its client is net/http's with a
// timeout of 80 seconds.
func stripeBackend(t *testing.T, l link, s settings) stripe.Backend {
	client := &http.Client{Timeout: 80 * time.Second, Transport: l.transport(t, defaultTransport(), s)}
	if s.noTimeout {
		client.Timeout = 0
	}
	backend := stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL:               &l.url,
		HTTPClient:        client,
		LeveledLogger:     silent,
		MaxNetworkRetries: new(cmp.Or(int64(s.retries), stripe.DefaultMaxNetworkRetries)),
	})
	// Its wait cannot be shortened, only switched off.
	backend.(*stripe.BackendImplementation).SetNetworkRetriesSleep(s.firstWait == 0)
	return backend
}

// newStripe sends the same JSON as the others, which spares it its form encoder.
func newStripe(t *testing.T, l link, s settings) withdraw {
	backend := stripeBackend(t, l, s)
	headers := http.Header{"X-Api-Key": {apiKey}, "Content-Type": {"application/json"}}
	return func(ctx context.Context, o order) (string, error) {
		body, err := json.Marshal(&o.Transfer)
		if err != nil {
			return "", err
		}
		var out stripeReceipt
		params := &stripe.Params{Context: ctx, IdempotencyKey: &o.Key, Headers: headers}
		err = backend.CallRaw(http.MethodPost, withdrawalPath, apiKey, body, params, &out)
		return out.ID, err
	}
}

func newResty(t *testing.T, l link, s settings) withdraw {
	client := resty.New().SetBaseURL(l.url).SetLogger(silent).
		SetHeader("X-Api-Key", apiKey).SetHeader("Content-Type", "application/json").
		SetRetryCount(cmp.Or(s.retries, 3)).
		AddRetryCondition(func(resp *resty.Response, err error) bool { return err != nil || resp.StatusCode() >= 500 })
	client.SetRetryWaitTime(cmp.Or(s.firstWait, client.RetryWaitTime))
	client.SetTransport(l.transport(t, client.GetClient().Transport.(*http.Transport), s))
	return func(ctx context.Context, o order) (string, error) {
		var out receipt
		resp, err := client.R().SetContext(ctx).SetHeader("Idempotency-Key", o.Key).SetBody(&o.Transfer).SetResult(&out).Post(withdrawalPath)
		if err == nil && !resp.IsSuccess() {
			err = fmt.Errorf("HTTP %d", resp.StatusCode())
		}
		return out.ID, err
	}
}

func newRetryable(t *testing.T, l link, s settings) withdraw {
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryMax = cmp.Or(s.retries, client.RetryMax)
	client.RetryWaitMin = cmp.Or(s.firstWait, client.RetryWaitMin)
	client.HTTPClient.Transport = l.transport(t, client.HTTPClient.Transport.(*http.Transport), s)
	return func(ctx context.Context, o order) (string, error) {
		body, err := json.Marshal(&o.Transfer)
		if err != nil {
			return "", err
		}
		req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, l.url+withdrawalPath, body)
		if err != nil {
			return "", err
		}
		setHeaders(req.Header, o.Key)
		return idIn(readSuccess(client.Do(req))) //nolint:bodyclose // readSuccess closes it
	}
}
