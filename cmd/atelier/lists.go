package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"atelier/engine/files"
	"atelier/web"
)

// getAll reads every page of a list, and returns the items both decoded and as they came.
func getAll[T any](ctx context.Context, c *client, path string, query url.Values) (items []T, raw []json.RawMessage, _ error) {
	const limit = 1000
	query.Set("limit", strconv.Itoa(limit))
	for raw = []json.RawMessage{}; ; {
		query.Set("offset", strconv.Itoa(len(raw)))
		page, data, err := get[[]T](ctx, c, path+"?"+query.Encode())
		var rawPage []json.RawMessage
		if err := cmp.Or(err, json.Unmarshal(data, &rawPage)); err != nil {
			return nil, nil, err
		}
		if items, raw = append(items, page...), append(raw, rawPage...); len(page) < limit {
			return items, raw, nil
		}
	}
}

// table prints rows under a heading, or says that there are none.
func (c *client) table(none string, heading []string, rows [][]string) error {
	if len(rows) == 0 {
		c.note("%s", none)
		return nil
	}
	out := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		for i, cell := range row {
			row[i] = strings.NewReplacer("\n", " ", "\t", " ").Replace(web.Revealed(cell))
		}
		_, _ = fmt.Fprintln(out, strings.Join(row, "\t")) // Flush reports it
	}
	return out.Flush()
}

type task struct {
	ID, Title, Status, Error, Trouble string
	Agent                             string    `json:"agent_name"`
	Step                              []string  `json:"current_calls"`
	CreatedAt                         time.Time `json:"created_at"`
}

func (t task) progress() string {
	if detail := cmp.Or(t.Error, t.Trouble, strings.Join(t.Step, ", ")); detail != "" {
		return t.Status + " (" + detail + ")"
	}
	return t.Status
}

func tasksCommand() *cobra.Command {
	var p place
	var status string
	cmd := &cobra.Command{
		Use:               "tasks [THREAD]",
		Short:             "List the tasks of all threads, or of one, newest first",
		Args:              arguments(0, 1, ""),
		ValidArgsFunction: p.complete(threadChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.with(cmd.Context(), cmd, reading, func(c *client) error {
				tasks, raw, err := getAll[task](cmd.Context(), c, "/studio/tasks", url.Values{"thread_id": args, "status": {status}})
				if err != nil {
					return err
				} else if p.json {
					return printJSON(c, raw)
				}
				var rows [][]string
				for _, t := range tasks {
					rows = append(rows, []string{t.ID, t.Agent, t.progress(), when(t.CreatedAt), t.Title})
				}
				return c.table("There are no such tasks.", []string{"TASK", "AGENT", "STATUS", "STARTED", "JOB"}, rows)
			})
		},
	}
	p.register(cmd, reading)
	statuses := []string{"pending", "running", "waiting", "success", "error", "timeout", "cancelled"}
	cmd.Flags().StringVar(&status, "status", "", "list only those with this `status`: "+strings.Join(statuses, ", "))
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

type listedFile struct {
	ThreadID   string    `json:"thread_id"`
	Path       string    `json:"path"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at"`
}

// recentThreads is how many threads are looked at when none is named.
const recentThreads = 20

func filesCommand() *cobra.Command {
	var p place
	cmd := &cobra.Command{
		Use:               "files [THREAD [PATH]]",
		Short:             "List the files of the newest threads, or of a thread and its tasks, or print one",
		Args:              arguments(0, 2, ""),
		ValidArgsFunction: p.complete(threadChoices, fileChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.with(cmd.Context(), cmd, reading, func(c *client) error {
				if len(args) == 2 {
					out, isFile := cmd.OutOrStdout().(*os.File)
					return c.printFile(cmd.Context(), args[0], args[1], isFile && isatty.IsTerminal(out.Fd()))
				}
				return c.listFiles(cmd.Context(), args)
			})
		},
	}
	p.register(cmd, reading)
	return cmd
}

// listFiles lists a file that threads share, as in a workspace, only under the first.
func (c *client) listFiles(ctx context.Context, named []string) (err error) {
	var threads []listedThread
	if len(named) == 1 {
		threads = []listedThread{{ID: named[0]}}
	} else if threads, _, err = get[[]listedThread](ctx, c, "/studio/threads?limit="+strconv.Itoa(recentThreads)); err != nil {
		return err
	}
	all, seen := []listedFile{}, map[listedFile]bool{}
	var rows [][]string
	for len(threads) > 0 {
		t := threads[0]
		found, _, err := get[[]listedFile](ctx, c, threadPath(t.ID)+"/files")
		tasks, _, tasksErr := getAll[task](ctx, c, "/studio/tasks", url.Values{"thread_id": {t.ID}})
		if err := cmp.Or(err, tasksErr); err != nil {
			return err
		}
		for _, f := range found {
			if !seen[f] {
				seen[f], f.ThreadID = true, t.ID
				all, rows = append(all, f), append(rows, []string{t.ID, f.Path, strconv.FormatInt(f.Size, 10), when(f.ModifiedAt), t.Title})
			}
		}
		threads = threads[1:]
		for _, below := range tasks {
			threads = append([]listedThread{{ID: below.ID, Title: below.Title}}, threads...)
		}
	}
	if c.place.json {
		return printJSON(c, all)
	}
	return c.table("There are no files.", []string{"THREAD", "PATH", "BYTES", "CHANGED", "TITLE"}, rows)
}

// printFile gives a pipe the very bytes, and a terminal none that it would obey.
func (c *client) printFile(ctx context.Context, threadID, path string, toTerminal bool) error {
	data, err := c.read(ctx, "GET "+threadPath(threadID)+"/file?path="+url.QueryEscape(path), nil)
	if err != nil {
		return err
	}
	if c.place.json {
		return printJSON(c, files.NewFile(data))
	}
	if toTerminal {
		data = []byte(web.Revealed(string(data)))
	}
	_, err = c.stdout.Write(data)
	return err
}
