package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"
	"modernc.org/sqlite"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/cmd/payonce/internal/payfile"
	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

const payHelp = `Screen each address in a CSV file with Leeri, and pay it through Aeses, once.

The file needs the columns id, asset, chain, amount and address, and may have up
to %d rows. All of it is checked before anything is sent.

An id is paid at most once, whichever file it is in. Run the command again after
Ctrl-C, a crash or an outage, and it finishes what is left.

Exit status: 0 every order is paid, 1 could not run, 2 some orders are not paid.`

type payFlags struct {
	cleared                    []string
	yes, dryRun, retryRejected bool
	report                     string
	rate                       float64
	concurrency                int
	wait                       time.Duration
	file                       payfile.Options
}

func (a *app) payCommand() *cobra.Command {
	var f payFlags
	cmd := &cobra.Command{
		Use:   "pay FILE --cleared STATUS",
		Short: "Screen and pay the orders in a CSV file",
		Long:  fmt.Sprintf(payHelp, payfile.MaxRows),
		Example: `  payonce pay march.csv --cleared clear --dry-run
  payonce pay march.csv --cleared clear --yes --rate 20 --report march-report.csv
  payonce pay march.csv --cleared clear --retry-rejected`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`give one CSV file to pay; see "payonce pay --help"`)
			}
			return a.pay(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.cleared, "cleared", nil, "a check `status` that allows a payout; repeat it for several (required)")
	bindYes(cmd, &f.yes)
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the file and show its totals, and send nothing")
	flags.StringVar(&f.report, "report", "", "write how each order stands to this CSV `file`")
	flags.BoolVar(&f.retryRejected, "retry-rejected", false, "try rejected orders once more, as after a top-up")
	flags.Float64Var(&f.rate, "rate", 0, "send at most `N` requests a second to each provider (default no limit)")
	flags.IntVar(&f.concurrency, "concurrency", 0, "work on `N` orders at once (default 64, or enough for --rate)")
	flags.DurationVar(&f.wait, "wait", 5*time.Minute, "how long to go on with pending orders after each has had its turn")
	flags.StringVar((*string)(&f.file.Decimal), "decimal", "", "the amounts' decimal `mark`, point or comma, if the file does not show it")
	flags.StringToStringVar(&f.file.Fields, "field", nil, "send a column, such as a memo, as a field of the withdrawal: `COLUMN=FIELD`")
	flags.BoolVar(&f.file.ExactIDs, "exact-ids", false, "take IDs and tags that look rounded or reformatted as they stand")
	flags.Lookup("field").DefValue = "" // or the help would show "[]"
	return cmd
}

func (f payFlags) check() error {
	switch {
	case len(f.cleared) == 0:
		return errors.New("--cleared is required: ask Leeri which check statuses mean that an address may be paid")
	case f.rate != 0 && !(f.rate >= minPayRate && f.rate < math.Inf(1)):
		return fmt.Errorf("--rate must be a number of at least %v", minPayRate)
	case f.concurrency < 0 || f.concurrency > maxPayConcurrency:
		return fmt.Errorf("--concurrency must be from 1 to %d", maxPayConcurrency)
	case f.wait < 0:
		return errors.New("--wait cannot be negative")
	case f.file.Decimal != "" && f.file.Decimal != payfile.Point && f.file.Decimal != payfile.Comma:
		return errors.New("--decimal must be point or comma")
	}
	return nil
}

func (a *app) pay(ctx context.Context, path string, f payFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	file, err := readPayFile(path, f.file)
	if err != nil {
		return err
	}
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	payer, err := a.newPayer(ctx, f)
	if err != nil {
		return err
	}
	var report payfile.ReportPath
	if f.report != "" {
		if report, err = payfile.CheckReportPath(f.report, path, a.sqlitePath(ctx)); err != nil {
			return fmt.Errorf("cannot write the report, so nothing was sent: %w", err)
		}
	}

	run := &payRun{app: a, flags: f, payer: payer, file: file, halt: halt}
	if err := run.preview(ctx); err != nil {
		return err
	}
	summary := run.announce()
	if due := run.due(); len(due) > 0 && !f.dryRun {
		if !f.yes {
			if err := a.confirm(ctx, fmt.Sprintf("Screen and pay %s?", explain.Count(len(due), "order"))); err != nil {
				return err
			}
		}
		if a.out.err != nil {
			return a.out.err
		}
		a.acted = true
		run.pay(ctx, due)
		run.lookAgain(ctx)
	}
	return run.conclude(ctx, summary, report)
}

func readPayFile(path string, opts payfile.Options) (*payfile.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	file, err := payfile.Read(source, opts)
	if err != nil {
		return nil, fmt.Errorf("%s was refused, and nothing was sent:\n%w", path, err)
	}
	return file, nil
}

// newPayer returns a payer that starts no request once stop has ended.
func (a *app) newPayer(stop context.Context, f payFlags) (*payout.Payer, error) {
	cfg, err := a.config(stop)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(a.needKey(payonce.Aeses), a.needKey(payonce.Leeri)); err != nil && !f.dryRun {
		return nil, err
	}
	if f.dryRun && cfg.Aeses.APIKey == "" {
		cfg = withoutKeys(cfg)
	}
	cfg.Aeses.Limiter, cfg.Leeri.Limiter = newPayLimiter(stop, f.rate), newPayLimiter(stop, f.rate)
	client, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	switch registered, err := client.Operations.Registered(stop); {
	case err != nil:
		return nil, err
	case !registered:
		return nil, fmt.Errorf(`the namespace %q is not registered in this database, and under a mistyped one every order would be paid again; `+
			`check it, or register a new one with "payonce migrate"`, a.namespace())
	}
	return payout.New(client, payout.Policy{Cleared: f.cleared})
}

// sqlitePath returns the open database's file, or "" if it is on a server.
func (a *app) sqlitePath(ctx context.Context) (path string) {
	if _, isSQLite := a.db.Driver().(*sqlite.Driver); isSQLite {
		_ = a.db.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path)
	}
	return path
}
