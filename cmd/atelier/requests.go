package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/web"
)

type request struct {
	ID, Type, Text string
	RootID         string `json:"root_thread_id"`
	Agents         []string
	Value          json.RawMessage
	CreatedAt      time.Time `json:"created_at"`
}

// What follows each decision on the command line.
var decisionArguments = map[string]string{"reject": " [REASON]", "edit": " ARGS_JSON", "respond": " TEXT", "json": " ANSWER_JSON"}

// decisions lists those that a request takes.
func (r request) decisions() []string {
	switch r.Type {
	case agent.ReviewType:
		var review struct {
			Allowed []string `json:"allowed_decisions"`
		}
		_ = json.Unmarshal(r.Value, &review) // a graph of one's own may use the type for something else
		if len(review.Allowed) > 0 {
			return review.Allowed
		}
	case agent.ApprovalType, agent.BudgetType:
		return []string{"approve", "reject"}
	case graph.BreakpointType:
		return []string{"approve"}
	case graph.UnknownOutcomeType:
		return []string{"retry", "respond"}
	case agent.ElicitationType:
		return []string{"json", "reject"}
	}
	return []string{"respond", "json"}
}

func (r request) usage() string {
	forms := r.decisions()
	for i, decision := range forms {
		forms[i] += decisionArguments[decision]
	}
	return "atelier answer " + r.ID + " " + strings.Join(forms, " | ")
}

// String indents every line of the text, so that none can pass for another request.
func (r request) String() string {
	asks := "asks"
	if r.Type == graph.UnknownOutcomeType {
		asks = "was cut off in a call that may have taken effect"
	}
	return fmt.Sprintf("%s %s, in thread %s, since %s:\n  │ %s\n  %s", strings.Join(r.Agents, " › "), asks, r.RootID, when(r.CreatedAt),
		strings.ReplaceAll(r.Text, "\n", "\n  │ "), r.usage())
}

func when(t time.Time) string { return t.Local().Format("2 Jan 15:04") }

func requestsCommand() *cobra.Command {
	var p place
	cmd := &cobra.Command{
		Use:               "requests [THREAD]",
		Short:             "List what waits for a person, oldest first, in all threads or in one and its tasks",
		Args:              arguments(0, 1, ""),
		ValidArgsFunction: p.complete(threadChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.with(cmd.Context(), cmd, reading, func(c *client) error {
				found, raw, err := getAll[request](cmd.Context(), c, "/studio/requests", url.Values{"thread_id": args})
				slices.Reverse(found)
				slices.Reverse(raw)
				switch {
				case err != nil:
					return err
				case p.json:
					return printJSON(c, raw)
				case len(found) == 0:
					c.note("Nothing waits for you.")
				}
				for _, r := range found {
					_, _ = fmt.Fprint(c.stdout, web.Revealed(r.String()), "\n\n") // it is a buffer
				}
				return nil
			})
		},
	}
	p.register(cmd, reading)
	return cmd
}

func answerCommand() *cobra.Command {
	var w work
	cmd := &cobra.Command{
		Use:   "answer REQUEST DECISION [TEXT]",
		Short: "Answer a request, and wait as run does",
		Long: `Answer a request, and wait as run does. "atelier requests" shows which decisions each one takes.

  approve            go on
  reject [REASON]    do not
  edit ARGS_JSON     run a gated tool with other arguments
  respond TEXT       give this as the result
  retry              run again a tool that was cut off
  json ANSWER_JSON   give any answer that fits the request's schema

` + exitCodes,
		Args:              arguments(2, 3, "name a request and a decision"),
		ValidArgsFunction: w.complete(requestChoices, decisionChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			return w.do(cmd, func(ctx context.Context, c *client) (*watcher, error) {
				path := "/studio/requests/" + url.PathEscape(args[0])
				r, _, err := get[request](ctx, c, path)
				if err != nil {
					return nil, err
				}
				v, err := r.verdict(args[1], strings.Join(args[2:], ""))
				if err != nil {
					return nil, err
				}
				watcher := newWatcher(c, r.RootID)
				if _, err := watcher.catchUp(ctx); err != nil {
					return nil, err
				}
				return watcher, post(context.WithoutCancel(ctx), c, path+"/answer", v)
			})
		},
	}
	w.register(cmd)
	return cmd
}

// verdict is the Studio API's form of an answer.
type verdict struct {
	Action string          `json:"action,omitempty"`
	Value  json.RawMessage `json:"value,omitempty"`
}

func (r request) verdict(decision, text string) (v verdict, err error) {
	argument := decisionArguments[decision]
	switch {
	case decision != "json" && !slices.Contains(r.decisions(), decision), text == "" && argument != "" && decision != "reject", text != "" && argument == "":
		return v, usage("this request is answered with: %s", r.usage())
	case strings.HasSuffix(argument, "JSON") && (!json.Valid([]byte(text)) || strings.TrimSpace(text) == "null"):
		return v, usage("the answer is no JSON value: put it in single quotes, as in '{\"amount\": 20}'")
	case decision == "approve":
		v.Action = decision
	case decision == "reject":
		v.Action = decision
		v.Value, err = json.Marshal(text)
	case decision == "edit":
		v.Value, err = json.Marshal(agent.Decision{Type: agent.Edit, Edited: &agent.EditedAction{Args: json.RawMessage(text)}})
	case decision == "json":
		v.Value = json.RawMessage(text)
	case decision == "retry":
		v.Value = json.RawMessage(`{"retry":true}`)
	case r.Type == agent.ReviewType:
		v.Value, err = json.Marshal(agent.Decision{Type: agent.Respond, Message: text})
	case r.Type == graph.UnknownOutcomeType:
		v.Value, err = json.Marshal(map[string]string{"result": text})
	default:
		v.Value, err = json.Marshal(text)
	}
	return v, err
}
