package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func appWriting(in io.Reader, out io.Writer) *app {
	env := map[string]string{"AESES_API_KEY": " sk_test_hidden\n"}
	return newApp(in, out, out, func(name string) string { return env[name] })
}

func TestStoredTextCannotDriveTheTerminal(t *testing.T) {
	const text = "é\x1b[2J\r\n\t\u009b\u202e\x7f\U000e0001"
	var out strings.Builder
	a := appWriting(nil, &out)

	rows := newTable(a.out, "KEY", "N")
	rows.row(errors.New(text), 1)
	rows.flush()
	assert.Equal(t, "é[U+001B][2J[U+000D][U+000A][U+0009][U+009B][U+202E][U+007F][U+E0001]  1", strings.Split(out.String(), "\n")[1])

	out.Reset()
	require.NoError(t, a.printJSON(text))
	assert.Equal(t, `"é\u001b[2J\r\n\t\u009b\u202e\u007f\udb40\udc01"`+"\n", out.String())
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	assert.Equal(t, text, back)
}

func TestErrorsLoseTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		`unknown command "postgres://shop:p@ss/w@db/x"`: `unknown command "postgres://shop:[redacted]@db/x"`,
		`unknown command "shop:pw@tcp(db)/x"`:           `unknown command "shop:[redacted]@tcp(db)/x"`,
		`host=db password=pw user=shop`:                 `host=db password=[redacted] user=shop`,
		`payonce: no key sk_test_hidden`:                `no key [redacted]`,
	} {
		var out strings.Builder
		appWriting(nil, &out).printError(errors.New(text))
		assert.Equal(t, "payonce: "+want+"\n", out.String())
	}
}

func TestOnlyAYesConfirms(t *testing.T) {
	for typed, want := range map[string]error{
		"y\n": nil, " YES\r\n": nil, "y": nil, "\n": errDeclined, "yeah no\n": errDeclined, "": errNoAnswer,
	} {
		assert.Equal(t, want, appWriting(strings.NewReader(typed), io.Discard).confirm(t.Context(), "Sure?"), typed)
	}

	silent, keyboard := io.Pipe()
	defer func() { _ = keyboard.Close() }()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.Equal(t, errDeclined, appWriting(silent, io.Discard).confirm(ctx, "Sure?"))
}

func TestOutputThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	assert.Equal(t, exitFailed, appWriting(nil, closed).run(t.Context(), []string{"--help"}))
}
