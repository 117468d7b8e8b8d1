package main

import (
	"context"
	"errors"
	"strings"
)

var (
	errDeclined = errors.New("not confirmed, so nothing was done")
	errNoAnswer = errors.New("no answer came, so nothing was done; in a script, pass --yes")
)

// confirm asks a question on standard error, and returns nil only for a yes.
func (a *app) confirm(ctx context.Context, question string) error {
	a.notef("%s [y/N] ", question)
	// A read from a terminal cannot be cancelled, so Ctrl-C leaves it behind.
	typed := make(chan string, 1)
	go func() {
		line, _ := a.in.ReadString('\n')
		typed <- line
	}()
	select {
	case <-ctx.Done():
		a.notef("\n")
		return errDeclined
	case line := <-typed:
		switch answer := strings.ToLower(strings.TrimSpace(line)); {
		case answer == "y", answer == "yes":
			return nil
		case line == "":
			a.notef("\n")
			return errNoAnswer
		}
		return errDeclined
	}
}
