package payonce

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/internal/body"
)

const fuzzAPIKey = "sk_test_0123456789"

var fuzzPayout = WithdrawalParams{Asset: "USDT", Chain: "ethereum", Amount: "1", Address: "0xabc"}

// wiretap answers every request alike, and keeps the last as a server reads it.
type wiretap struct {
	status int
	header http.Header
	body   []byte

	got     *http.Request
	gotBody []byte
}

func (w *wiretap) RoundTrip(req *http.Request) (*http.Response, error) {
	var wire bytes.Buffer
	if err := req.Write(&wire); err != nil {
		return nil, err
	}
	got, err := http.ReadRequest(bufio.NewReader(&wire))
	if err != nil {
		return nil, err
	}
	w.got = got
	w.gotBody, _ = io.ReadAll(got.Body)
	return &http.Response{StatusCode: w.status, Header: w.header, Body: io.NopCloser(bytes.NewReader(w.body))}, nil
}

func tapped(t *testing.T, w *wiretap) *Client {
	account := Account{APIKey: fuzzAPIKey, Namespace: "fuzz", BaseURL: "https://provider.invalid"}
	client, err := New(Config{Aeses: account, Leeri: account, Transport: w, Retry: RetryPolicy{MaxAttempts: 1}})
	require.NoError(t, err)
	return client
}

// accepting returns a client whose requests all succeed.
func accepting(t *testing.T) (*Client, *wiretap) {
	w := &wiretap{status: 201, body: []byte(`{"id":"1","check_id":"1"}`)}
	return tapped(t, w), w
}

// refusedUnsent reports whether a call failed, which it may only do as invalid.
func refusedUnsent(t *testing.T, w *wiretap, err error) bool {
	if err != nil {
		require.ErrorIs(t, err, ErrInvalidRequest)
		require.Nil(t, w.got)
	}
	return err != nil
}

func FuzzAnswer(f *testing.F) {
	for _, body := range []string{
		`{"id":"wd_1","amount":1e2}`, `{"id":null}`, `{"id":{"id":"x"}}`, `[{"id":"x"}]`, `{"id":"x"`, `{"id":"x"}{}`, `null`, ``, `<html>`,
		`{"error":{"code":"idempotency_key_reused"}}`, `{"error":[],"code":"x\ny"}`, `{"secret":"whsec_12345","a":["whsec_12345"]}`,
		`{"message":"` + fuzzAPIKey + `"}`, strings.Repeat("[", 20000),
	} {
		for _, status := range []int{200, 400, 409, 500} {
			f.Add(status, status == 400, []byte(body))
		}
	}
	f.Fuzz(func(t *testing.T, status int, replayed bool, body []byte) {
		w := &wiretap{status: status, body: body, header: http.Header{}}
		if replayed {
			w.header.Set("Idempotency-Replayed", "true")
		}
		client := tapped(t, w)

		withdrawal, err := client.Withdrawals.Create(t.Context(), fuzzPayout, WithKey("k"))
		if err == nil {
			require.Equal(t, 2, status/100)
			require.NotEmpty(t, strings.TrimSpace(withdrawal.ID))
			require.NoError(t, json.Unmarshal(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))), new(map[string]json.RawMessage)))
		} else {
			matches := slices.DeleteFunc([]error{ErrKeyConflict, ErrNotExecuted, ErrOutcomeUnknown}, func(class error) bool { return !errors.Is(err, class) })
			require.Len(t, matches, 1)
			require.NotContains(t, err.Error(), "\n")
			require.NotContains(t, err.Error(), fuzzAPIKey)
		}
		if errors.Is(err, ErrNotExecuted) {
			require.True(t, replayed && status/100 == 4, "under a caller's key only a replayed 4xx is proof")
		}

		hook, err := client.Webhooks.Rotate(t.Context(), "1")
		if err == nil {
			require.Equal(t, 2, status/100)
			require.True(t, json.Valid(bytes.TrimSpace(hook.Raw)))
			require.NotContains(t, string(hook.Raw), fuzzAPIKey)
		}
		require.False(t, errors.Is(err, ErrNotExecuted) && status/100 != 4)
	})
}

func FuzzKey(f *testing.F) {
	for _, key := range []string{"payout-1", "", " a", "a b", "a\r\nX: y", "é", "a/b", "\u00a0", strings.Repeat("%", 255)} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		for _, provider := range []Provider{Aeses, Leeri} {
			client, w := accepting(t)
			req := Request{Provider: provider, Method: "POST", Path: "/v1/x", HonoursKeys: true}
			if _, err := client.Do(t.Context(), req, WithKey(key)); refusedUnsent(t, w, err) {
				continue
			}
			require.Equal(t, []string{key}, w.got.Header["Idempotency-Key"])
			account, _ := client.account(provider)
			require.Regexp(t, `^[!-~]{1,255}$`, account.ledger.RecordID(key, req.draft().request))
		}
	})
}

func FuzzAmount(f *testing.F) {
	for _, amount := range []string{"1", "0.000000000000000001", "1,50", "1e3", "-1", "0", "1.", "1E-99", `"1"`, "1\n"} {
		f.Add(amount)
	}
	plain := regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		client, w := accepting(t)
		params := fuzzPayout
		params.Amount = Amount(text)
		_, err := client.Withdrawals.Create(t.Context(), params)
		text = body.Trim(text)
		require.Equal(t, plain.MatchString(text) && strings.Trim(text, "0.") != "", !refusedUnsent(t, w, err))
		if err == nil {
			require.Contains(t, string(w.gotBody), `"amount":"`+text+`"`)
		}

		var read Amount
		if text = strings.TrimSpace(text); json.Unmarshal([]byte(text), &read) == nil && read != "" && string(read) != text && text[0] != '"' {
			want, _ := new(big.Rat).SetString(text)
			got, ok := new(big.Rat).SetString(string(read))
			require.True(t, ok && got.Cmp(want) == 0, "%s was read as %s", text, read)
		}
	})
}

func FuzzIDAndPath(f *testing.F) {
	for _, text := range []string{"wh_1", "", "..", "../x", "a?b#c", "%2e", "/v1/x?a=b", "//other.invalid", "/a/%2E%2E/b", `/\other.invalid`, "/a%2Fb/"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		client, w := accepting(t)
		if _, err := client.Webhooks.Rotate(t.Context(), text); !refusedUnsent(t, w, err) {
			segments := strings.Split(w.got.RequestURI, "/")
			require.Len(t, segments, 5)
			require.Equal(t, "rotate", segments[4])
			id, err := url.PathUnescape(segments[3])
			require.NoError(t, err)
			require.Equal(t, body.Trim(text), id)
			require.NotContains(t, []string{"", ".", ".."}, id)
		}

		client, w = accepting(t)
		if _, err := client.Do(t.Context(), Request{Provider: Aeses, Method: "GET", Path: text}); !refusedUnsent(t, w, err) {
			require.Equal(t, "provider.invalid", w.got.Host)
			require.NotContains(t, strings.Split(w.got.URL.EscapedPath(), "/"), "..")
			require.False(t, strings.HasPrefix(w.got.RequestURI, "//"))
		}
	})
}
