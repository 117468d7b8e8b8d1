package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/payonce/payonce"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade the tables, and register the namespace",
		Long: `Create or upgrade payonce's tables, and register the namespace if one is given.
It is safe to repeat.

It makes a SQLite file that does not exist. On PostgreSQL and MySQL, create the
database first.`,
		Example: `  payonce migrate --db payonce.db --namespace shop-live`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.migrate(cmd.Context()) },
	}
}

func (a *app) migrate(ctx context.Context) error {
	store, err := a.openStore(ctx, mayCreate)
	if err != nil {
		return err
	}
	if err := store.Migrate(ctx); err != nil {
		return err
	}
	namespace := a.namespace()
	if namespace != "" {
		account := payonce.Account{Namespace: namespace}
		client, err := payonce.New(payonce.Config{Aeses: account, Leeri: account, KeyStore: store})
		if err != nil {
			return err
		}
		if err := client.Operations.Register(ctx); err != nil {
			return err
		}
	}
	switch {
	case a.json:
		return a.printJSON(map[string]any{"migrated": true, "namespace": namespace})
	case namespace == "":
		a.printf("The tables are up to date. To register a namespace, run this again with --namespace.\n")
	default:
		a.printf("The tables are up to date, and the namespace %q is registered.\n", namespace)
	}
	return nil
}
