package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const exitCodes = "Exit status: 0 done, 1 failed or stopped, 2 a wrong command line, 3 waiting for a person."

// work holds the flags of a command that sets a thread going.
type work struct {
	place
	timeout time.Duration
	// background marks the process that a detached command leaves behind.
	detach, background bool
}

func (w *work) register(cmd *cobra.Command) {
	w.place.register(cmd, working)
	cmd.Flags().BoolVar(&w.detach, "detach", false, "print the thread's id, and do not wait")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "stop the run after this `time`, as in 10m")
	cmd.Flags().BoolVar(&w.background, "background", false, "")
	_ = cmd.Flags().MarkHidden("background") // the flag exists
}

// do has start set a thread going, and sees it to its rest.
func (w *work) do(cmd *cobra.Command, start func(context.Context, *client) (*watcher, error)) error {
	ctx := cmd.Context()
	switch {
	case w.timeout < 0:
		return usage("--timeout is below zero: give a time such as 10m")
	case w.timeout > 0 && w.detach:
		return usage("with --detach nobody is left to keep --timeout: give one or the other")
	case w.timeout > 0:
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("the time-out of %s has passed", w.timeout))
		defer cancel()
	case w.background:
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // it outlives whoever reads its output
	case w.detach:
		probe := w.place
		if err := probe.resolve(cmd); err != nil {
			return err
		}
		if probe.sign().URL == "" {
			return leaveInBackground(cmd)
		}
	}
	return w.with(ctx, cmd, working, func(c *client) error {
		watcher, err := start(ctx, c)
		switch {
		case err != nil:
			return err
		case w.detach && w.json:
			return printJSON(c, map[string]string{"thread_id": watcher.threadID})
		case w.detach:
			_, err = fmt.Fprintln(c.stdout, watcher.threadID)
			return err
		}
		return watcher.watch(ctx)
	})
}

// leaveInBackground runs the command again in a process that stays until its runs are at rest, and passes on its line.
func leaveInBackground(cmd *cobra.Command) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(context.WithoutCancel(cmd.Context()), program, append([]string{"--background=true"}, os.Args[1:]...)...)
	var complaint strings.Builder
	child.Stdin, child.Stderr, child.SysProcAttr = cmd.InOrStdin(), &complaint, ownSession()
	stdout, err := child.StdoutPipe()
	if err := errors.Join(err, child.Start()); err != nil {
		return fmt.Errorf("start the background process: %w", err)
	}
	if line, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), line)
		return err
	}
	_ = child.Wait() // its status and its complaint say why
	err = errors.New(strings.TrimPrefix(strings.TrimSpace(complaint.String()), "atelier: "))
	if child.ProcessState.ExitCode() == 2 {
		return usageError{err}
	}
	return err
}
