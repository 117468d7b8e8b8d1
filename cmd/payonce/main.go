// Command payonce looks at, stops and settles the operations that the payonce SDK
// has recorded, and pays a file of orders. Run "payonce help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// The exit statuses.
const (
	exitDone      = 0
	exitFailed    = 1 // could not run
	exitAttention = 2 // ran, and something needs attention
)

// errAttention ends a command that has already printed what needs attention.
var errAttention = errors.New("something needs attention")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr, os.Getenv).run(ctx, os.Args[1:]))
}

// run runs one command line and returns its exit status.
func (a *app) run(ctx context.Context, args []string) int {
	defer a.close()
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if a.out.err != nil {
		err = fmt.Errorf("writing the output: %w", a.out.err)
		if a.acted { // exitFailed would read as nothing done
			a.printError(err)
			return exitAttention
		}
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errAttention):
		return exitAttention
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("stopped before the end; it is safe to run again")
	}
	a.printError(err)
	return exitFailed
}
