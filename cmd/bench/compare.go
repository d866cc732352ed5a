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

// ratios lists the fields that the table compares for each of the peer's workloads. Less is better in all.
var ratios = map[string][]string{
	"w1": {"wall_ms"}, "w2-50": {"wall_ms"}, "w2-500": {"wall_ms", "db_bytes"},
	"w3": {"wall_ms", "peak_rss_mib"}, "w4": {"wall_ms"}, "w5": {"wall_ms", "idle_rss_mib"},
}

// peerSetups returns the ways to set the peer up, of which each field takes the best.
func peerSetups(name string) []string {
	switch name {
	case "w1": // it has neither agent nor messages
		return []string{"--delta 0"}
	case "w2-500": // without deltas it writes over a gigabyte, and fewer snapshots take less room
		return []string{"--agent graph --delta 100", "--agent graph --delta 1000"}
	}
	return []string{"--agent graph --delta 0", "--agent graph --delta 100", "--agent agent --delta 0", "--agent agent --delta 100"}
}

// compare prints every line to stderr, and then a table in Markdown.
func (o options) compare(ctx context.Context, names []string) error {
	table := "| Workload | Field | LangGraph | Atelier, NORMAL | Ratio | Atelier, FULL | Ratio |\n|---|---|---|---|---|---|---|\n"
	for _, name := range names {
		lines, err := o.both(ctx, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, field := range ratios[name] {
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
		if name == "w5" && o.sync == "NORMAL" { // the real binary has no such setting
			lines = append(lines, nil)
		} else if err := add(o.median(ctx, name)); err != nil {
			return nil, err
		}
	}
	runs := o.runs
	if name == "w2-500" { // a sample takes up to a minute
		runs = 1
	}
	for _, setup := range peerSetups(name) {
		args := slices.Concat([]string{o.peer, "--sync", "NORMAL", "--budget", "600", "--runs", strconv.Itoa(runs)}, strings.Fields(setup), []string{name})
		if err := add(lineOf(exec.CommandContext(ctx, "node", args...))); err != nil {
			return nil, err
		}
	}
	return lines, nil
}
