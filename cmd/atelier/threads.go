package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"atelier/web"
)

type listedThread struct {
	ID            string `json:"thread_id"`
	Agent         string `json:"agent_name"`
	Title, Status string
	CreatedAt     time.Time `json:"created_at"`
}

func threadsCommand() *cobra.Command {
	var p place
	var limit int
	cmd := &cobra.Command{
		Use:               "threads [THREAD]",
		Short:             "List the newest threads, or print the last answer of a thread or a task",
		Args:              arguments(0, 1, ""),
		ValidArgsFunction: p.complete(threadChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.with(cmd.Context(), cmd, reading, func(c *client) error {
				if len(args) == 1 {
					return c.printAnswer(cmd.Context(), args[0])
				}
				threads, raw, err := get[[]listedThread](cmd.Context(), c, "/studio/threads?limit="+strconv.Itoa(limit))
				if err != nil {
					return err
				} else if p.json {
					return printJSON(c, raw)
				}
				var rows [][]string
				for _, t := range threads {
					rows = append(rows, []string{t.ID, t.Agent, t.Status, when(t.CreatedAt), t.Title})
				}
				return c.table("There are no threads.", []string{"THREAD", "AGENT", "STATUS", "STARTED", "TITLE"}, rows)
			})
		},
	}
	p.register(cmd, reading)
	cmd.Flags().IntVar(&limit, "limit", recentThreads, "list this `number` at most")
	return cmd
}

func (c *client) printAnswer(ctx context.Context, threadID string) error {
	now, raw, err := get[overview](ctx, c, threadPath(threadID))
	switch {
	case err != nil:
		return err
	case c.place.json:
		return printJSON(c, raw)
	case now.Error != "":
		c.note("The last run failed: %s", now.Error)
	case now.Status != "idle":
		c.note("The thread is %s.", now.Status)
	}
	if now.Answer != "" {
		_, err = fmt.Fprintln(c.stdout, web.Revealed(now.Answer))
	}
	return err
}
