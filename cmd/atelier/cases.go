package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"atelier/engine/project"
)

// trial is the settings of atelier test.
type trial struct {
	model, only, junit         string
	repeat, passRate, parallel int
	json, verbose              bool
}

func testCommand() *cobra.Command {
	var t trial
	cmd := &cobra.Command{
		Use:     "test [DIR | FILE]",
		Short:   "Run the agents' test cases, with stand-ins for their outside tools",
		Example: "  atelier test\n  atelier test agents/helpdesk/tests/refunds.yaml\n  atelier test --model anthropic:claude-sonnet-5 --repeat 10 --pass-rate 90 --junit report.xml",
		Args:    folders(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case t.repeat < 1 || t.repeat > maxRepeat:
				return usage("--repeat is %d: give 1 to %d", t.repeat, maxRepeat)
			case t.parallel < 1:
				return usage("--parallel is %d: give at least 1", t.parallel)
			case t.passRate < 1 || t.passRate > 100:
				return usage("--pass-rate is %d: give a percentage from 1 to 100", t.passRate)
			}
			// First, so that a wrong path costs no model call, and no older report is left to be read.
			if err := writeJUnit(t.junit, nil, errors.New("the run did not finish")); err != nil {
				return usage("%w", err)
			}
			results, err := t.run(cmd, projectDir(args))
			if cmd.Context().Err() != nil {
				err = errors.New("the tests were interrupted")
			}
			if err = errors.Join(err, writeJUnit(t.junit, results, err)); err != nil {
				return err
			}
			return t.conclude(cmd.OutOrStdout(), results)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&t.model, "model", "", "replace every agent's model with `provider:name` [$"+variable("model")+"]")
	flags.StringVar(&t.only, "only", "", "run only the cases whose name or file holds this `text`")
	flags.IntVar(&t.repeat, "repeat", 1, "run each case this `number` of times, and give its pass rate")
	flags.IntVar(&t.passRate, "pass-rate", 100, "`percentage` of a case's runs that must pass")
	flags.IntVar(&t.parallel, "parallel", 4, "`number` of runs at once")
	flags.StringVar(&t.junit, "junit", "", "write a JUnit XML report to this `file`")
	flags.BoolVar(&t.json, "json", false, "print the results as JSON")
	flags.BoolVarP(&t.verbose, "verbose", "v", false, "tell what happened in the cases that pass, too")
	return cmd
}

const maxRepeat = 10_000

// caseResult is a case with all its runs.
type caseResult struct {
	project.Case
	runs []caseRun
	// passed says that enough of them did.
	passed bool
}

type caseRun struct {
	project.Outcome
	took time.Duration
	err  error
}

func caseTitle(c project.Case) string { return c.Agent + "/" + c.Name }

// testTarget returns the project that a path leads to, and the file if the path is one of its cases' and not its folder.
func testTarget(path string) (dir string, file os.FileInfo, _ error) {
	file, err := os.Stat(path)
	if extension := strings.ToLower(filepath.Ext(path)); err != nil && (extension == ".yaml" || extension == ".yml") {
		return "", nil, usage("there is no file %s: check the path", path)
	} else if err != nil || file.IsDir() {
		return path, nil, nil // loading it says what is wrong
	}
	at, err := filepath.Abs(path)
	for ; err == nil && at != filepath.Dir(at); at = filepath.Dir(at) {
		path = filepath.Join(path, "..") // as it was written, so that reports name files in the same way
		if agents := filepath.Dir(filepath.Dir(at)); filepath.Base(at) == "tests" && filepath.Base(agents) == project.AgentsDir {
			return filepath.Join(path, "..", ".."), file, nil
		}
	}
	return "", nil, notCases(file)
}

func notCases(file os.FileInfo) error {
	return usage("%s is no file of test cases: name a .yaml file in %s/<name>/tests, or a project's folder", file.Name(), project.AgentsDir)
}

// choose returns the cases that --only asks for, among those of a file if there is one.
func (t trial) choose(cases []project.Case, file os.FileInfo) ([]project.Case, error) {
	if file != nil {
		cases = slices.DeleteFunc(slices.Clone(cases), func(c project.Case) bool {
			own, err := os.Stat(c.File)
			return err != nil || !os.SameFile(own, file)
		})
		if len(cases) == 0 {
			return nil, notCases(file)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(cases), func(c project.Case) bool {
		return !strings.Contains(strings.ToLower(caseTitle(c)+"\n"+c.File), strings.ToLower(t.only))
	})
	if len(chosen) == 0 {
		return nil, usage("--only %q chooses none of the %s: give part of a name such as %q", t.only, count(len(cases), "case"), caseTitle(cases[0]))
	}
	return chosen, nil
}

func (t trial) run(cmd *cobra.Command, target string) ([]caseResult, error) {
	dir, file, err := testTarget(target)
	if err != nil {
		return nil, err
	}
	if env, _ := project.ReadEnv(dir); !cmd.Flags().Changed("model") { // OpenSuite reports its fault
		t.model = env.Get(variable("model"))
	}
	suite, err := project.OpenSuite(cmd.Context(), dir, project.Options{Model: t.model})
	if wrong, ok := errors.AsType[project.OverrideError](err); ok && cmd.Flags().Changed("model") {
		return nil, usage("%w", wrong)
	} else if err != nil {
		return nil, fmt.Errorf("cannot load the tests:\n%w", err)
	}
	defer suite.Close()
	chosen, err := t.choose(suite.Cases, file)
	if err != nil {
		return nil, err
	}
	return t.play(cmd.Context(), chosen, func(result caseResult) {
		if !t.json {
			t.printCase(cmd.OutOrStdout(), result)
		}
	})
}

// play runs the cases side by side, and reports them in their order.
func (t trial) play(ctx context.Context, cases []project.Case, report func(caseResult)) ([]caseResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	results, pending := make([]caseResult, len(cases)), make([]sync.WaitGroup, len(cases))
	for i, c := range cases {
		results[i] = caseResult{Case: c, runs: make([]caseRun, t.repeat)}
		pending[i].Add(t.repeat)
	}
	var all sync.WaitGroup
	defer all.Wait()
	defer cancel()
	all.Go(func() {
		slots := make(chan struct{}, t.parallel)
		for i, c := range cases {
			for n := range t.repeat {
				slots <- struct{}{}
				all.Go(func() {
					run, began := &results[i].runs[n], time.Now()
					if run.err = ctx.Err(); run.err == nil {
						run.Outcome, run.err = c.Run(ctx)
					}
					run.took = time.Since(began)
					<-slots
					pending[i].Done()
				})
			}
		}
	})
	for i := range results {
		pending[i].Wait()
		for _, run := range results[i].runs {
			if run.err != nil {
				return results[:i], fmt.Errorf("%s could not be run: %w", caseTitle(cases[i]), run.err)
			}
		}
		results[i].passed = results[i].passes()*100 >= t.passRate*t.repeat
		report(results[i])
	}
	return results, nil
}

func (r caseResult) passes() (n int) {
	for _, run := range r.runs {
		if len(run.Misses) == 0 {
			n++
		}
	}
	return n
}

func (r caseResult) took() (total time.Duration) {
	for _, run := range r.runs {
		total += run.took
	}
	return total
}
