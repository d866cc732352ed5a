package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"atelier/engine/project"
)

func checkCommand() *cobra.Command {
	var offline bool
	// The settings that check has no flag for still come from the environment.
	var s settings
	serveFlags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	s.register(serveFlags, "")
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Name each wrong setting, missing key and dead server, with its fix",
		Args:  folders(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := projectDir(args)
			env, _ := project.ReadEnv(dir) // Check reports its fault
			wrongSetting := s.resolve(serveFlags, env)
			report := project.Check(cmd.Context(), dir, project.Options{Model: s.model}, offline)
			if cmd.Context().Err() != nil {
				return errors.New("the check was interrupted")
			}
			if wrongSetting != nil {
				report.Problems = append(report.Problems, "an ATELIER_ variable would keep serve from starting: "+wrongSetting.Error())
			}
			return printReport(cmd, report, offline)
		},
	}
	cmd.Flags().AddFlag(serveFlags.Lookup("model"))
	cmd.Flags().BoolVar(&offline, "offline", false, "check the files alone, with no need of keys, programs or servers")
	return cmd
}

// printReport prints what is fine, and returns the problems as an error.
func printReport(cmd *cobra.Command, report project.Report, offline bool) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, a := range report.Agents {
		gates := "no gates"
		if len(a.Gated) > 0 {
			gates = "gates " + strings.Join(a.Gated, ", ")
		}
		_, _ = fmt.Fprintf(table, "Agent\t%s\t%s, %s, %s\n", a.Name, cmp.Or(a.Model, "its supervisor's model"), count(a.Tools, "tool"), gates)
	}
	for _, name := range slices.Sorted(maps.Keys(report.Servers)) {
		_, _ = fmt.Fprintf(table, "MCP\t%s\t%s\n", name, report.Servers[name])
	}
	for _, r := range report.Remotes {
		_, _ = fmt.Fprintf(table, "Remote\t%s\t%s\n", r.Name, r.Address)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		cmd.Println("Warning:", warning)
	}
	if len(report.Problems) > 0 {
		said := "found " + count(len(report.Problems), "problem") + ":"
		for _, problem := range report.Problems {
			said += "\n" + strings.ReplaceAll(problem, "\n", "\n    ")
		}
		return errors.New(said)
	}
	if offline {
		cmd.Println("No problems in the files. Keys, programs and servers were not checked.")
	} else {
		cmd.Println("No problems found.")
	}
	return nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
