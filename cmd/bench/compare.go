package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// comparison is how one of the peer's workloads is compared.
type comparison struct {
	// fields go into the table. Less is better in all.
	fields []string
	// setups are the ways to set the peer up, of which each field takes the best.
	setups []string
	// slow has the peer take one sample. fullOnly is for the real binary, which always syncs.
	slow, fullOnly bool
}

var everySetup = []string{"--agent graph --delta 0", "--agent graph --delta 100", "--agent agent --delta 0", "--agent agent --delta 100"}

var comparisons = map[string]comparison{
	"w1":    {fields: []string{"wall_ms"}, setups: []string{"--delta 0"}}, // it has neither agent nor messages
	"w2-50": {fields: []string{"wall_ms"}, setups: everySetup},
	// Without deltas the peer writes over a gigabyte, and fewer snapshots take less room.
	"w2-500": {fields: []string{"wall_ms", "db_bytes"}, setups: []string{"--agent graph --delta 100", "--agent graph --delta 1000"}, slow: true},
	"w3":     {fields: []string{"wall_ms", "peak_rss_mib"}, setups: everySetup},
	"w4":     {fields: []string{"wall_ms"}, setups: everySetup},
	"w5":     {fields: []string{"wall_ms", "idle_rss_mib"}, setups: everySetup, fullOnly: true},
}

// compare prints every line to stderr, and then a table in Markdown.
func (o options) compare(ctx context.Context, names []string) error {
	table := "| Workload | Field | LangGraph | Atelier, NORMAL | Ratio | Atelier, FULL | Ratio |\n|---|---|---|---|---|---|---|\n"
	for _, name := range names {
		lines, err := o.both(ctx, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, field := range comparisons[name].fields {
			peer := slices.MinFunc(lines[2:], func(a, b line) int { return cmp.Compare(a.number(field), b.number(field)) }).number(field)
			table += fmt.Sprintf("| `%s` | `%s` | %.0f |", name, field, peer)
			for _, ours := range lines[:2] {
				if ours == nil {
					table += " - | - |"
				} else {
					table += fmt.Sprintf(" %.0f | %.1f |", ours.number(field), peer/ours.number(field))
				}
			}
			table += "\n"
		}
	}
	_, err := fmt.Print(table)
	return err
}

// both returns our lines at NORMAL and FULL, and then the peer's at NORMAL.
func (o options) both(ctx context.Context, name string) (lines []line, _ error) {
	add := func(l line, err error) error {
		if err != nil {
			return err
		}
		if string(l["complete"]) == "false" {
			return fmt.Errorf("only %s turns were taken in the time allowed", l["turns"])
		}
		lines = append(lines, l)
		return json.NewEncoder(os.Stderr).Encode(l)
	}
	for _, o.sync = range []string{"NORMAL", "FULL"} {
		if comparisons[name].fullOnly && o.sync == "NORMAL" {
			lines = append(lines, nil)
		} else if err := add(o.median(ctx, name)); err != nil {
			return nil, err
		}
	}
	runs := o.runs
	if comparisons[name].slow {
		runs = 1
	}
	for _, setup := range comparisons[name].setups {
		args := slices.Concat([]string{o.peer, "--sync", "NORMAL", "--budget", "600", "--runs", strconv.Itoa(runs)}, strings.Fields(setup), []string{name})
		if err := add(lineOf(exec.CommandContext(ctx, "node", args...))); err != nil {
			return nil, err
		}
	}
	return lines, nil
}
