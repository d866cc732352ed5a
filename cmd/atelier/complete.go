package main

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"atelier/web"
)

// chooser lists what an argument may be, given those before it.
type chooser func(ctx context.Context, c *client, args []string) ([]cobra.Completion, error)

// completionWait bounds how long a key press may take.
const completionWait = 2 * time.Second

// complete takes a chooser for each argument.
func (p *place) complete(choosers ...chooser) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= len(choosers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return p.completeAny(choosers[len(args)])(cmd, args, begun)
	}
}

func (p *place) completeAny(choose chooser) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionWait)
		defer cancel()
		p.model = ""
		_ = p.with(ctx, cmd, reading, func(c *client) (err error) { // a failure leaves no choices
			choices, err = choose(ctx, c, args)
			return err
		})
		return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func described(choice, description string) cobra.Completion {
	return cobra.CompletionWithDesc(choice, strings.Join(strings.Fields(web.Revealed(description)), " "))
}

func choicesOf[T any](ctx context.Context, c *client, path string, choice func(T) cobra.Completion) (choices []cobra.Completion, _ error) {
	items, _, err := get[[]T](ctx, c, path)
	for _, item := range items {
		choices = append(choices, choice(item))
	}
	return choices, err
}

func agentChoices(ctx context.Context, c *client, _ []string) ([]cobra.Completion, error) {
	return choicesOf(ctx, c, "/studio/agents", func(a struct{ Name, Description string }) string { return described(a.Name, a.Description) })
}

func threadChoices(ctx context.Context, c *client, _ []string) ([]cobra.Completion, error) {
	return choicesOf(ctx, c, "/studio/threads?limit=20", func(t listedThread) string { return described(t.ID, t.Title) })
}

func requestChoices(ctx context.Context, c *client, _ []string) ([]cobra.Completion, error) {
	return choicesOf(ctx, c, "/studio/requests", func(r request) string { return described(r.ID, r.Text) })
}

func decisionChoices(ctx context.Context, c *client, args []string) ([]cobra.Completion, error) {
	r, _, err := get[request](ctx, c, "/studio/requests/"+url.PathEscape(args[0]))
	if err != nil {
		return nil, err
	}
	return r.decisions(), nil
}

// plainPath is what a shell takes as it stands. A model names the files, and some shells expand what they are offered.
var plainPath = regexp.MustCompile(`^[\pL\pN/._-]+$`)

func fileChoices(ctx context.Context, c *client, args []string) ([]cobra.Completion, error) {
	paths, err := choicesOf(ctx, c, threadPath(args[0])+"/files", func(f listedFile) string { return f.Path })
	return slices.DeleteFunc(paths, func(path string) bool { return !plainPath.MatchString(path) }), err
}
