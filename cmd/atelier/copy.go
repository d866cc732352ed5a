package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"atelier/engine"
)

func copyCommand() *cobra.Command {
	var from, to string
	cmd := &cobra.Command{
		Use:   "copy --from FILE --to URL",
		Short: "Move a SQLite database to an empty PostgreSQL one, with its waiting requests and unfinished runs",
		Args:  folders(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if from == "" || to == "" {
				return usage("name both databases: %s", cmd.UseLine())
			}
			if err := cmp.Or(engine.CheckDB(from), engine.CheckDB(to)); err != nil {
				return usageError{err}
			}
			if err := engine.CopyDB(cmd.Context(), from, to); errors.Is(err, engine.ErrInUse) {
				return fmt.Errorf("%s is in use: stop its server first, so that nothing happens there after the copy", from)
			} else if err != nil {
				return err
			}
			cmd.Printf("Copied %s to %s.\nServe the copy with --db. Do not serve the file again, or its unfinished work is done twice.\n", from, engine.DBName(to))
			return nil
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "the SQLite `file`, or a backup of it")
	cmd.Flags().StringVar(&to, "to", "", "the PostgreSQL `URL`; its password may be in $PGPASSWORD instead")
	return cmd
}
