package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atelier/engine"
)

func backupCommand() *cobra.Command {
	var p place
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database to a new file, also while it is being served",
		Long:  "Copy the database to a new file, also while it is being served. If FILE is a folder, the copy in it is named after the time.",
		Args:  arguments(1, 1, "name the file to write, or a folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := p.resolveFile(cmd); err != nil {
				return err
			}
			to := args[0]
			if info, err := os.Stat(to); (err == nil && info.IsDir()) || strings.HasSuffix(filepath.ToSlash(to), "/") {
				to = filepath.Join(to, "atelier-"+time.Now().UTC().Format("20060102-150405")+".db")
			}
			if err := engine.Backup(cmd.Context(), p.db, to); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), to)
			return err
		},
	}
	p.registerFile(cmd)
	return cmd
}

func restoreCommand() *cobra.Command {
	var p place
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in the database's place, and move the database aside",
		Args:  arguments(1, 1, "name the backup"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := p.resolveFile(cmd); err != nil {
				return err
			}
			aside, err := engine.Restore(cmd.Context(), args[0], p.db)
			if aside != "" {
				cmd.Printf("The database that was there is now %s.\n", aside)
			}
			if errors.Is(err, engine.ErrInUse) {
				return fmt.Errorf("%s is in use: stop the server, restore, and start it again", p.db)
			} else if err != nil {
				return err
			}
			cmd.Printf("Restored %s.\nIts unfinished runs go on at the next start, and its requests wait again, even if their tools have run since the backup.\n", p.db)
			return nil
		},
	}
	p.registerFile(cmd)
	return cmd
}

// registerFile is register for a command that works on the database's file, and never through a server.
func (p *place) registerFile(cmd *cobra.Command) {
	all := &cobra.Command{}
	p.register(all, reading)
	cmd.Flags().AddFlag(all.Flags().Lookup("dir"))
	db := all.Flags().Lookup("db")
	db.Usage = "SQLite `file` (default " + defaultDB("DIR") + ") [$ATELIER_DB]"
	cmd.Flags().AddFlag(db)
}

func (p *place) resolveFile(cmd *cobra.Command) error {
	if err := cmp.Or(p.resolve(cmd), checkDB(p.db)); err != nil || p.url == "" {
		return err
	}
	return usage("ATELIER_URL names a server, but %s works on a file: run it on that server's machine, or name a database here with --dir or --db", cmd.Name())
}
