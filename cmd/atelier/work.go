package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

const exitCodes = "Exit status: 0 done, 1 failed or stopped, 2 a wrong command line, 3 waiting for a person."

// work holds the flags of a command that sets a thread going.
type work struct {
	place
	timeout time.Duration
	detach  bool
}

func (w *work) register(cmd *cobra.Command) {
	w.place.register(cmd, working)
	cmd.Flags().BoolVar(&w.detach, "detach", false, "print the thread's id, and do not wait")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "stop the run after this `time`, as in 10m")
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
	}
	return w.with(ctx, cmd, working, func(c *client) error {
		c.leavesWork = w.detach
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
