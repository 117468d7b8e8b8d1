package main

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce"
)

func parse(args, aesesKey, leeriKey string) (config, error) {
	env := map[string]string{"AESES_API_KEY": aesesKey, "LEERI_API_KEY": leeriKey}
	return parseConfig(strings.Fields(args), func(name string) string { return env[name] })
}

func TestConfig(t *testing.T) {
	c, err := parse("", "", "")
	require.NoError(t, err)
	assert.Equal(t, simulator, c.environment)
	assert.Equal(t, []string{"clear"}, c.cleared)

	c, err = parse("-db f -cleared ok,low", " sk_live_a\n", "b")
	require.NoError(t, err)
	assert.Equal(t, live, c.environment)
	assert.Equal(t, []string{"ok", "low"}, c.cleared)
	assert.Equal(t, payonce.Account{APIKey: "sk_live_a", Namespace: "backend-live"}, c.sdk.Aeses)
	assert.Equal(t, payonce.Account{APIKey: "b", Namespace: "backend-live"}, c.sdk.Leeri)

	for _, key := range []string{"\ufeffsk_live_a\r\n", " \ufeff sk_live_a"} {
		c, err = parse("-db f -cleared ok", key, "b")
		require.NoError(t, err)
		assert.Equal(t, live, c.environment, "%q", key)
	}

	c, err = parse("-db f -cleared ok", "sk_test_a", "b")
	require.NoError(t, err)
	assert.Equal(t, test, c.environment)
}

func TestBadConfig(t *testing.T) {
	for _, tt := range []struct{ args, aesesKey, leeriKey, says string }{
		{"-db f -cleared ok", "a", "", "set both"},
		{"-db f -cleared ok", "", "b", "set both"},
		{"-db f -cleared ok", "\ufeff\n", "b", "set both"},
		{"-db f", "a", "b", "-cleared is required"},
		{"-cleared ok", "a", "b", "-db is required"},
		{"-db f -cleared ok -simulator http://127.0.0.1:1", "a", "b", "-simulator cannot"},
		{"-interval 0", "", "", "-interval"},
		{"orders.db", "", "", "unexpected argument"},
	} {
		_, err := parse(tt.args, tt.aesesKey, tt.leeriKey)
		assert.ErrorContains(t, err, tt.says, tt.args)
	}
}

func TestPendingCannotBeCleared(t *testing.T) {
	for _, args := range []string{"-cleared ok,pending", "-cleared ok,"} {
		c, err := parse(args, "", "")
		require.NoError(t, err)
		assert.ErrorContains(t, run(t.Context(), c, slog.New(slog.DiscardHandler)), "cannot list")
	}
}

func TestAFileStaysWithItsEnvironment(t *testing.T) {
	for _, first := range []string{simulator, test, live} {
		path := filepath.Join(t.TempDir(), "my orders?#%.db")
		for _, next := range []string{first, simulator, test, live, first} {
			b, err := openOrderBook(t.Context(), path, next)
			if next != first {
				assert.ErrorContains(t, err, "belong to the "+first+" environment")
				continue
			}
			require.NoError(t, err)
			require.NoError(t, b.db.Close())
		}
		assert.FileExists(t, path)
	}
}
