package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const rootHelp = `Look at, stop and settle the operations that the payonce SDK has recorded.

An operation is one call to Aeses or Leeri under one key, such as a withdrawal.

Environment:
  PAYONCE_DB                       a SQLite path, or a postgres:// or mysql:// URL
  PAYONCE_NAMESPACE                the Account.Namespace that your program uses
  AESES_API_KEY, LEERI_API_KEY     needed only by the commands that send
  AESES_BASE_URL, LEERI_BASE_URL   to reach a proxy or "payonce simulate"

Exit status: 0 done, 1 could not run, 2 ran and something needs attention.`

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:  "payonce",
		Long: rootHelp,
		Example: `  payonce console --demo
  payonce stats --db payonce.db --namespace shop-live
  payonce show payout-2291`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})

	// The environment is not a flag's default, which the help would print.
	flags := root.PersistentFlags()
	flags.StringVar(&a.dbFlag, "db", "", "the `database`, in place of PAYONCE_DB")
	flags.StringVar(&a.namespaceFlag, "namespace", "", "the namespace's `name`, in place of PAYONCE_NAMESPACE")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")

	cobra.EnableCommandSorting = false
	addGroup(root, "Look:", a.statsCommand(), a.listCommand(), a.showCommand(), a.consoleCommand())
	addGroup(root, "Decide:", a.holdCommand(), a.releaseCommand(), a.resolveCommand(), a.restoredCommand())
	addGroup(root, "Send:", a.payCommand(), a.resumeCommand(), a.recoverCommand(), a.rescreenCommand())
	addGroup(root, "Maintain and test:", a.migrateCommand(), a.pruneCommand(), a.simulateCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// version is the one that "go install" recorded.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
