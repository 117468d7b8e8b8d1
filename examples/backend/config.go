package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payoncetest"
)

// The environments. Each needs a database of its own.
const (
	simulator = "simulator"
	test      = "test"
	live      = "live"
)

type config struct {
	port         uint
	db           string
	simulatorURL string
	cleared      []string
	interval     time.Duration

	environment string
	sdk         payonce.Config
}

func parseConfig(args []string, getenv func(string) string) (config, error) {
	var c config
	flags := flag.NewFlagSet("backend", flag.ExitOnError)
	flags.UintVar(&c.port, "port", 8080, "`port` on 127.0.0.1, or 0 for any")
	flags.StringVar(&c.db, "db", "", "SQLite `file` (required with API keys; default: a temporary one)")
	flags.StringVar(&c.simulatorURL, "simulator", "", "`URL` of a simulator in another process (default: one in this process)")
	cleared := flags.String("cleared", "", "comma-separated check `statuses` that allow a payout (required with API keys; default: clear)")
	flags.DurationVar(&c.interval, "interval", 30*time.Second, "wait between tries at an unfinished order")
	_ = flags.Parse(args) // exits on an error

	aesesKey, leeriKey := payonce.Trim(getenv("AESES_API_KEY")), payonce.Trim(getenv("LEERI_API_KEY"))
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case c.interval < time.Millisecond:
		return c, errors.New("-interval must be at least 1ms")
	case aesesKey == "" && leeriKey == "":
		c.environment, c.sdk = simulator, payoncetest.Config(c.simulatorURL)
		*cleared = cmp.Or(*cleared, "clear")
	case aesesKey == "" || leeriKey == "":
		return c, errors.New("set both AESES_API_KEY and LEERI_API_KEY, or neither for the simulator")
	case c.simulatorURL != "":
		return c, errors.New("-simulator cannot be used with AESES_API_KEY and LEERI_API_KEY")
	case c.db == "":
		return c, errors.New("-db is required with API keys")
	case *cleared == "":
		return c, errors.New("-cleared is required with API keys: ask Leeri which check statuses mean cleared")
	default:
		c.environment = test
		if strings.HasPrefix(aesesKey, "sk_live_") {
			c.environment = live
		}
		c.sdk.Aeses = payonce.Account{APIKey: aesesKey, Namespace: "backend-" + c.environment}
		c.sdk.Leeri = payonce.Account{APIKey: leeriKey, Namespace: "backend-" + c.environment}
	}

	c.cleared = strings.Split(*cleared, ",")
	return c, nil
}
