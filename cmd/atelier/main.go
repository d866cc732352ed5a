// Atelier runs teams of AI agents, and lets a person watch and steer them in a browser.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/engine"
	"atelier/web"
)

func main() {
	signalled, stopCatching := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, shutDown := context.WithCancelCause(context.Background())
	// The first signal asks for a clean shutdown, which begins only once a second one would end the process.
	context.AfterFunc(signalled, func() {
		stopCatching()
		shutDown(context.Cause(signalled))
	})
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run carries out a command line and returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "atelier",
		Short:         "Run teams of AI agents, and watch and steer them in a browser",
		Version:       engine.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(checkCommand(), demoCommand(), initCommand(), serveCommand(), testCommand())
	root.AddCommand(runCommand(), requestsCommand(), answerCommand(), threadsCommand(), tasksCommand(), filesCommand())
	root.AddCommand(backupCommand(), restoreCommand(), pruneCommand(), copyCommand(), versionCommand())
	root.SetVersionTemplate(versionText())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usage("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errWaiting) {
		_, _ = fmt.Fprintln(stderr, "atelier:", web.Revealed(err.Error()))
	}
	switch _, misused := errors.AsType[usageError](err); {
	case errors.Is(err, errWaiting):
		return 3
	case misused || cmd == root: // no such command
		return 2
	}
	return 1
}

// errWaiting ends a command whose thread waits for a person.
var errWaiting = errors.New("waiting for a person")

// usageError is a mistake in the command line.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func projectDir(args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	return "."
}

// folders accepts from least to most arguments, and otherwise shows the usage line.
func folders(least, most int) cobra.PositionalArgs { return arguments(least, most, "name a folder") }

func arguments(least, most int, missing string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usage("%s: %s", missing, cmd.UseLine())
		case len(args) > most:
			if info, err := os.Stat(args[0]); err == nil && info.IsDir() && cmd.Flags().Lookup("dir") != nil {
				return usage("did not expect %q: name the project with --dir %s, and use %s", args[most], args[0], cmd.UseLine())
			}
			return usage("did not expect %q: use %s", args[most], cmd.UseLine())
		case len(args) > 0 && args[0] == "": // A script's unset variable must not stand for all threads.
			return usage("the first argument is empty: use %s", cmd.UseLine())
		}
		return nil
	}
}
