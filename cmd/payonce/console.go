package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/cmd/payonce/internal/demo"
	"github.com/payonce/payonce/console"
)

type consoleFlags struct {
	listen, by string
	demo       bool
}

func (a *app) consoleCommand() *cobra.Command {
	var flags consoleFlags
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve a web page for looking up, holding and resolving operations",
		Long: `Serve the console, and print its URL as the first line.

It has no login, so it listens only on this machine's loopback address. To share it
with colleagues, mount package console in your own program, behind your login.

It only reads, unless --by names you. Anyone on this machine can then decide in
that name while it runs.`,
		Example: `  payonce console --demo
  payonce console --listen 127.0.0.1:8080 --by on-call`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.console(cmd.Context(), flags) },
	}
	cmd.Flags().StringVar(&flags.listen, "listen", anyLoopbackPort, "the loopback `address` to serve on; port 0 is any free one")
	cmd.Flags().StringVar(&flags.by, "by", "", "allow decisions, and keep them under this `name`")
	cmd.Flags().BoolVar(&flags.demo, "demo", false, "show made-up operations, with no database or API key")
	return cmd
}

// consoleAddress is listenAddress for a page with no login.
func consoleAddress(setting string) (host, port string, err error) {
	host, port, err = listenAddress(setting)
	if err == nil && !isLoopback(host) {
		err = fmt.Errorf("the console has no login, so it listens only on loopback and not on %s; from another machine, use an SSH tunnel", host)
	}
	return host, port, err
}

func (a *app) console(ctx context.Context, flags consoleFlags) error {
	host, port, err := consoleAddress(flags.listen)
	if err != nil {
		return err
	}
	var client *payonce.Client
	title, operator := a.namespace(), strings.TrimSpace(flags.by)
	hint := "It only reads; to hold, release and resolve, add --by NAME."
	if operator != "" {
		hint = "Decisions are kept under the name " + operator + "."
	}
	if flags.demo {
		title, operator, hint = "Demo shop", cmp.Or(operator, "demo"), "The operations are made up, and nothing is saved."
		client, err = demo.Client(ctx)
	} else {
		client, err = a.reader(ctx)
	}
	if err != nil {
		return err
	}
	page := console.New(client, console.Config{Title: title, Operator: func(*http.Request) string { return operator }})
	return a.serve(ctx, host, port, loopbackHostOnly(page), hint)
}
