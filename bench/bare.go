package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
)

// bare is the floor: net/http with a key, and no retry, deadline or size limit.
type bare struct {
	url    string
	client *http.Client
}

func (l link) bare(t *testing.T, s settings) bare {
	return bare{l.url, &http.Client{Transport: l.transport(t, defaultTransport(), s)}}
}

func defaultTransport() *http.Transport { return http.DefaultTransport.(*http.Transport).Clone() }

func newBare(t *testing.T, l link, s settings) withdraw {
	b := l.bare(t, s)
	return func(ctx context.Context, o order) (string, error) {
		body, err := json.Marshal(&o.Transfer)
		if err != nil {
			return "", err
		}
		return idIn(b.send(ctx, o.Key, body))
	}
}

// idIn decodes a receipt.
func idIn(answer []byte, err error) (string, error) {
	if err != nil {
		return "", err
	}
	var out receipt
	err = json.Unmarshal(answer, &out)
	return out.ID, err
}

func (b bare) send(ctx context.Context, key string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.url+withdrawalPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	setHeaders(req.Header, key)
	return readSuccess(b.client.Do(req)) //nolint:bodyclose // readSuccess closes it
}

func setHeaders(h http.Header, key string) {
	h.Set("X-Api-Key", apiKey)
	h.Set("Content-Type", "application/json")
	h.Set("Idempotency-Key", key)
}

// readSuccess reads a body in one allocation where its length is known.
func readSuccess(resp *http.Response, err error) (body []byte, _ error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.ContentLength < 0 {
		body, err = io.ReadAll(resp.Body)
	} else {
		body = make([]byte, resp.ContentLength)
		_, err = io.ReadFull(resp.Body, body)
	}
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	return body, err
}
