package main

import (
	"github.com/spf13/cobra"

	"github.com/payonce/payonce/payoncetest"
)

func (a *app) simulateCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Serve a simulator of Aeses and Leeri, for tests in any language",
		Long: `Serve a simulator of Aeses and Leeri, and print its URL as the first line.

That URL is the base URL of both providers, and only test keys work, such as
sk_test_1. The simulator keeps its state in memory. These routes set it up,
each with a JSON body:

  POST /simulator/script          {"faults": ["AnswerLost", "Slow(2s)", "Replaced(499)"]}
  POST /simulator/break           {"path": "/v1/charges", "fault": "ErrorBefore"}
  POST /simulator/random-faults   {"rate": 0.1, "faults": ["AnswerLost"]}
  POST /simulator/balance         {"amount": "100.50"}
  POST /simulator/check-status    {"address": "0xabc", "status": "blocked"}
  POST /simulator/rate-limit      {"per_second": 20, "retry_after": "1s"}
  POST /simulator/latency         {"latency": "300ms"}

GET /simulator/effects and /simulator/counts tell what really happened.
docs/testing.md in the repository lists every route and fault.`,
		Example: `  payonce simulate --listen 127.0.0.1:4010
  curl 127.0.0.1:4010/simulator/script -d '{"faults": ["AnswerLost"]}'
  curl '127.0.0.1:4010/simulator/effects?key=payout-2291'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, port, err := listenAddress(listen)
			if err != nil {
				return err
			}
			handler := payoncetest.NewSimulator().WithControls()
			return a.serve(cmd.Context(), host, port, handler, "Use it as AESES_BASE_URL and LEERI_BASE_URL.")
		},
	}
	cmd.Flags().StringVar(&listen, "listen", anyLoopbackPort, "the `address` to serve on; port 0 is any free one")
	return cmd
}
