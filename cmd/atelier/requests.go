package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/web"
)

type request struct {
	ID, Type, Text string
	RootID         string `json:"root_thread_id"`
	Agents         []string
	Value          json.RawMessage
	Schema         json.RawMessage `json:"answer_schema"`
	CreatedAt      time.Time       `json:"created_at"`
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
		_ = json.Unmarshal(r.Value, &review) // the engine has checked its shape
		return review.Allowed
	case agent.ApprovalType, agent.BudgetType:
		return []string{"approve", "reject"}
	case graph.BreakpointType:
		return []string{"approve"}
	case graph.UnknownOutcomeType:
		return []string{"retry", "respond"}
	case agent.ElicitationType:
		return []string{"json", "reject"}
	}
	if r.yesOrNo() {
		return []string{"approve", "reject"}
	}
	return []string{"respond", "json"}
}

func (r request) answerFor(decision, text string, fields json.RawMessage) (json.RawMessage, error) {
	return engine.Request{Type: r.Type, Schema: r.Schema}.AnswerFor(decision, text, fields)
}

// yesOrNo reports whether the answer is a boolean, which has no room for a reason.
func (r request) yesOrNo() bool {
	yes, _ := r.answerFor("approve", "", nil) // nil if it takes none
	return string(yes) == "true"
}

// usage is the command that answers the request from the same place.
func (r request) usage(p *place) string {
	forms := r.decisions()
	if !r.yesOrNo() {
		for i, decision := range forms {
			forms[i] += decisionArguments[decision]
		}
	}
	return "atelier answer " + p.flagsAgain() + r.ID + " " + strings.Join(forms, " | ")
}

// flagsAgain returns the flags, each followed by a space, that lead another command
// in the same shell to the same place. They hold no password.
func (p *place) flagsAgain() (flags string) {
	add := func(name, value string) { flags += "--" + name + " " + shellWord(value) + " " }
	usualURL := p.env.Get("ATELIER_URL")
	switch address, err := url.Parse(p.url); {
	case p.url != "":
		if err == nil && p.url != strings.TrimSuffix(usualURL, "/") {
			add("url", (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String())
		}
	case engine.SharedDB(p.db): // Only one of its servers can take an answer.
		add("url", "SERVER_URL")
	default:
		if p.dir != "." || usualURL != "" {
			add("dir", p.dir)
		}
		if p.db != cmp.Or(p.env.Get("ATELIER_DB"), defaultDB(p.dir)) {
			add("db", p.db)
		}
	}
	if p.model != "" {
		add("model", p.model)
	}
	return flags
}

var plainWord = regexp.MustCompile(`^[\pL\pN/:._-]+$`)

// shellWord quotes a text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// describe indents every line of the text, so that none can pass for another request.
func (r request) describe(p *place) string {
	asks := "asks"
	if r.Type == graph.UnknownOutcomeType {
		asks = "was cut off in a call that may have taken effect"
	}
	return fmt.Sprintf("%s %s, in thread %s, since %s:\n  │ %s\n  %s", strings.Join(r.Agents, " › "), asks, r.RootID, when(r.CreatedAt),
		strings.ReplaceAll(r.Text, "\n", "\n  │ "), r.usage(p))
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
					_, _ = fmt.Fprint(c.stdout, web.Revealed(r.describe(&p)), "\n\n") // it is a buffer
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
  edit ARGS_JSON     run a gated tool with other arguments: give all of them
  respond TEXT       give this as the result
  retry              run again a tool that was cut off
  json ANSWER_JSON   give any answer that fits the request's schema

` + exitCodes,
		Args:              arguments(2, math.MaxInt, "name a request and a decision"),
		SuggestFor:        []string{"approve", "reject"},
		ValidArgsFunction: w.complete(requestChoices, decisionChoices),
		RunE: func(cmd *cobra.Command, args []string) error {
			return w.do(cmd, func(ctx context.Context, c *client) (*watcher, error) {
				path := "/studio/requests/" + url.PathEscape(args[0])
				r, _, err := get[request](ctx, c, path)
				if _, unknown := errors.AsType[usageError](err); unknown {
					return nil, c.noSuchRequest(ctx, args[0])
				} else if err != nil {
					return nil, err
				}
				v, err := r.verdict(c.place, args[1], strings.Join(args[2:], " "))
				if err != nil {
					return nil, err
				}
				watcher := newWatcher(c, r.RootID)
				if _, err := watcher.catchUp(ctx); err != nil {
					return nil, err
				}
				err = post(context.WithoutCancel(ctx), c, path+"/answer", v)
				if _, refused := errors.AsType[usageError](err); refused && args[1] == "edit" {
					err = usage("%w. An edit needs all the arguments, not only those that change", err)
				}
				return watcher, err
			})
		},
	}
	w.register(cmd)
	return cmd
}

// noSuchRequest shows the waiting requests that id may stand for. It takes none of them, since
// the start of an id, or a thread's, could by now mean another request than the one that the person read.
func (c *client) noSuchRequest(ctx context.Context, id string) error {
	const shown = 5
	waiting, _, _ := getAll[request](ctx, c, "/studio/requests", url.Values{}) // they only help
	var meant []string
	for _, r := range waiting {
		if len(meant) < shown && (strings.HasPrefix(r.ID, id) || r.RootID == id) {
			meant = append(meant, r.describe(c.place))
		}
	}
	if len(meant) == 0 {
		return usage("there is no request %q: give a whole id, as `atelier requests` lists them", id)
	}
	return usage("nothing was answered, since an answer needs its request's whole id. You may mean:\n\n%s", strings.Join(meant, "\n\n"))
}

// verdict is the Studio API's form of an answer.
type verdict struct {
	Action string          `json:"action,omitempty"`
	Value  json.RawMessage `json:"value,omitempty"`
}

func (r request) verdict(p *place, decision, text string) (v verdict, err error) {
	argument := decisionArguments[decision]
	switch {
	case decision != "json" && !slices.Contains(r.decisions(), decision), text == "" && argument != "" && decision != "reject", text != "" && argument == "":
		return v, usage("this request is answered with: %s", r.usage(p))
	case strings.HasSuffix(argument, "JSON") && (!json.Valid([]byte(text)) || strings.TrimSpace(text) == "null"):
		return v, usage("the answer is no JSON value: put it in single quotes, as in '{\"amount\": 20}'")
	case decision == "approve": // As an action, since the API cannot tell a breakpoint's null from no value.
		v.Action = decision
	case decision == "json":
		v.Value = json.RawMessage(text)
	default:
		v.Value, err = r.answerFor(decision, text, json.RawMessage(text))
	}
	return v, err
}
