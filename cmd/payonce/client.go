package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/payonce/payonce"
)

// reader returns a client that can read, hold and resolve, and cannot send.
func (a *app) reader(ctx context.Context) (*payonce.Client, error) {
	config, err := a.config(ctx)
	if err != nil {
		return nil, err
	}
	return a.knownClient(ctx, withoutKeys(config))
}

func withoutKeys(config payonce.Config) payonce.Config {
	config.Aeses = payonce.Account{Namespace: config.Aeses.Namespace}
	config.Leeri = payonce.Account{Namespace: config.Leeri.Namespace}
	return config
}

// sender returns a client with the API keys that the environment has.
func (a *app) sender(ctx context.Context) (*payonce.Client, error) {
	config, err := a.config(ctx)
	if err != nil {
		return nil, err
	}
	return a.knownClient(ctx, config)
}

// needKey says what is missing to send to a provider.
func (a *app) needKey(provider payonce.Provider) error {
	if name := keyVariables[provider]; a.env(name) == "" {
		return fmt.Errorf("%s is not set, so nothing was sent", name)
	}
	return nil
}

var keyVariables = map[payonce.Provider]string{payonce.Aeses: "AESES_API_KEY", payonce.Leeri: "LEERI_API_KEY"}

// newClient refuses at once, by their variables' names, keys under which every check would fail.
func newClient(config payonce.Config) (*payonce.Client, error) {
	if payonce.IsTestKey(config.Leeri.APIKey) && !payonce.IsTestKey(config.Aeses.APIKey) {
		return nil, errors.New("LEERI_API_KEY is a test key, so AESES_API_KEY must be one too: real money must not be paid on a sandbox's checks")
	}
	return payonce.New(config)
}

// knownClient refuses a namespace that is not registered and has no records. Under
// a mistyped one, every payout would seem never to have been sent.
func (a *app) knownClient(ctx context.Context, config payonce.Config) (*payonce.Client, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	registered, err := client.Operations.Registered(ctx)
	if err != nil || registered {
		return client, err
	}
	page, err := client.Operations.List(ctx, payonce.ListParams{Limit: 1})
	if err != nil || len(page.Operations) > 0 {
		return client, err
	}
	for _, err := range client.Operations.HeldGroups(ctx) {
		return client, err
	}
	return nil, fmt.Errorf(`this database has no namespace %q: check both, or register a new one with "payonce migrate"`, a.namespace())
}

var errNoAPIKey = errors.New("neither AESES_API_KEY nor LEERI_API_KEY is set, so nothing was sent")
