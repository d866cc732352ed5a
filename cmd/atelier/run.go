package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"atelier/engine/graph"
)

func runCommand() *cobra.Command {
	var (
		w        work
		threadID string
		pairs    []string
	)
	cmd := &cobra.Command{
		Use:   "run AGENT [TEXT]",
		Short: "Send an agent a message, and wait until it and its tasks have finished or need a person",
		Long: "Send an agent a message, and wait until it and its tasks have finished or need a person.\n\n" +
			"A TEXT of - is read from standard input. With --thread and no TEXT, it follows that thread,\nand continues it if it was stopped or failed.\n\n" + exitCodes,
		Args:              arguments(1, 2, "name an agent"),
		ValidArgsFunction: w.complete(agentChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			values, err := parsePairs(pairs)
			if err != nil {
				return err
			}
			if len(args) == 1 && (threadID == "" || values != nil) {
				return usage("give a message in quotes: %s", cmd.UseLine())
			}
			if cmd.Flags().Changed("thread") && threadID == "" {
				return usage("--thread is empty: give a thread's id, or leave the flag out")
			}
			order := newRun{Agent: args[0], Context: values}
			if len(args) == 2 {
				text, err := textOf(cmd, args[1])
				if err != nil {
					return err
				}
				order.Input = map[string][]string{"messages": {text}}
			}
			return w.do(cmd, func(ctx context.Context, c *client) (*watcher, error) { return order.submit(ctx, c, threadID) })
		},
	}
	w.register(cmd)
	cmd.Flags().StringVar(&threadID, "thread", "", "go on in the thread with this `id`")
	cmd.Flags().StringArrayVar(&pairs, "context", nil, "add `name=value`, or a JSON object, to the run's context")
	_ = cmd.RegisterFlagCompletionFunc("thread", w.completeAny(threadChoices)) // the flag exists
	return cmd
}

type newRun struct {
	Agent       string              `json:"assistant_id"`
	Input       map[string][]string `json:"input,omitempty"`
	Context     graph.RunContext    `json:"context,omitzero"`
	IfNotExists string              `json:"if_not_exists,omitempty"`
}

func (order newRun) submit(ctx context.Context, c *client, threadID string) (*watcher, error) {
	w := newWatcher(c, threadID)
	if len(c.place.tokens) > 0 && !c.leavesWork { // A token for chatting could send the message, and then not follow it.
		if _, err := c.read(ctx, "GET /studio/threads?limit=1", nil); err != nil {
			return nil, err
		}
	}
	if threadID == "" {
		w.threadID, order.IfNotExists = uuid.NewString(), "create"
	} else if before, err := w.catchUp(ctx); err != nil {
		return nil, err
	} else if before.Agent != order.Agent && before.Agent != "" {
		return nil, usage("this thread is %s's, and not %s's: name that agent", before.Agent, order.Agent)
	} else if order.Input == nil && before.Status != "stopped" && before.Status != "error" {
		return w, nil
	}
	// Ctrl-C must not come between the run's being saved and our knowing of it.
	return w, post(context.WithoutCancel(ctx), c, "/threads/"+url.PathEscape(w.threadID)+"/runs", order)
}

func textOf(cmd *cobra.Command, text string) (string, error) {
	if text == "-" {
		var data []byte
		read := make(chan error, 1)
		go func() {
			var err error
			data, err = io.ReadAll(cmd.InOrStdin())
			read <- err
		}()
		select {
		case err := <-read:
			// Ctrl-C also ends the program that writes, so what has come may be only a part.
			if err := cmp.Or(err, pause(cmd.Context())); err != nil {
				return "", fmt.Errorf("nothing was sent: %w", err)
			}
		case <-cmd.Context().Done():
			return "", fmt.Errorf("nothing was sent: %w", context.Cause(cmd.Context()))
		}
		text = string(data)
	}
	if strings.TrimSpace(text) == "" {
		return "", usage("the message is empty: write something to send")
	}
	return text, nil
}

// parsePairs returns nil for none, which keeps a thread's context.
func parsePairs(pairs []string) (graph.RunContext, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	all := graph.RunContext{}
	for _, pair := range pairs {
		one := graph.RunContext{}
		name, value, paired := strings.Cut(pair, "=")
		switch {
		case strings.HasPrefix(pair, "{"):
			if err := json.Unmarshal([]byte(pair), &one); err != nil {
				return nil, usage("--context is not valid JSON (%v): check its quotes, commas and braces", err)
			}
		case !paired || name == "":
			return nil, usage("--context %q is not name=value: write it as in --context role=admin", pair)
		default:
			one[name], _ = json.Marshal(value) // a string cannot fail
		}
		for name := range one {
			if all[name] != nil {
				return nil, usage("--context gives %s twice: keep one", name)
			}
		}
		maps.Copy(all, one)
	}
	return all, nil
}
