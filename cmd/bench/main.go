// Command bench measures Atelier, and prints a line of JSON for each workload.
// See docs/performance.md.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"strconv"
	"strings"
)

const usage = `Usage: bench [flags] [workload ...]

The peer's workloads, which are the default:
  w1         one node that counts, for 1,000 saved steps
  w2-N       N turns on one thread
  w3, w3-N   1,000 or N threads at once, with a model that takes 100 ms
  w4         50 inline subagents in one turn
  w5         from the start of the real binary to its first answer
Atelier's own, through HTTP, each also with -N:
  reachable  a supervisor's first token, beside 1,000 streaming tasks
  watched    500 readers on streaming threads
  parked     a start on 100,000 waiting requests
  single     2,000 turns through the real binary, with a model that takes no time
On PostgreSQL, with N real binaries:
  copies-N   96 turns with a slow model, and 4 slots in each copy
  ceiling-N  the turns of single

Flags:
`

type options struct {
	runs                                  int
	sync, binary, peer, profile, postgres string
	child                                 bool
}

func main() {
	var o options
	flag.IntVar(&o.runs, "runs", 1, "samples of each workload, of which each field's median is printed")
	flag.StringVar(&o.sync, "sync", "FULL", "SQLite's synchronous pragma: FULL or NORMAL; the real binary always has FULL")
	flag.StringVar(&o.binary, "binary", ".bin/atelier", "the real binary, which `make build` writes")
	flag.StringVar(&o.peer, "peer", "", "the path of the peer's bench.mjs: run both in turn, and print a table of ratios")
	flag.StringVar(&o.profile, "cpuprofile", "", "a file for the CPU profile of the last sample")
	flag.StringVar(&o.postgres, "postgres", "", "the URL of a PostgreSQL database, in which each sample makes a schema (default $ATELIER_TEST_POSTGRES)")
	flag.BoolVar(&o.child, "child", false, "take one sample in this process")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	o.postgres = cmp.Or(o.postgres, os.Getenv("ATELIER_TEST_POSTGRES"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := o.run(ctx, flag.Args())
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context, names []string) error {
	if o.runs < 1 || (o.sync != "FULL" && o.sync != "NORMAL") {
		return errors.New("--runs must be at least 1, and --sync either FULL or NORMAL")
	}
	if len(names) == 0 {
		names = []string{"w1", "w2-50", "w2-500", "w3", "w4", "w5"}
	}
	for _, name := range names {
		if _, _, err := findWorkload(name); err != nil {
			return err
		}
		if o.peer != "" && comparisons[name].fields == nil {
			return fmt.Errorf("the peer has no workload %s: run it without --peer", name)
		}
	}
	if o.peer != "" {
		return o.compare(ctx, names)
	}
	measure := o.median
	if o.child {
		measure = o.sample
	}
	for _, name := range names {
		l, err := measure(ctx, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := json.NewEncoder(os.Stdout).Encode(l); err != nil {
			return err
		}
	}
	return nil
}

// workload is run at a size, such as a number of turns, and adds its figures to the sample.
type workload struct {
	size int
	run  func(s *sample, size int) error
}

var workloads = map[string]workload{
	"w1": {1000, countSteps}, "w2": {500, longThread}, "w3": {1000, manyThreads}, "w4": {50, manySubagents}, "w5": {1, coldStart},
	"reachable": {1000, reachable}, "watched": {500, watched}, "parked": {100_000, parked},
	"copies": {3, moreCopies}, "ceiling": {1, ceiling}, "single": {fastTurns, single},
}

func findWorkload(name string) (run func(*sample, int) error, size int, err error) {
	kind, number, sized := strings.Cut(name, "-")
	w, found := workloads[kind]
	if size = w.size; sized {
		size, err = strconv.Atoi(number)
	}
	if !found || err != nil || size < 1 || (sized && kind == "w5") {
		return nil, 0, fmt.Errorf("there is no workload %q: see --help, and put flags first", name)
	}
	return w.run, size, nil
}

// median takes each sample in a new process.
func (o options) median(ctx context.Context, name string) (line, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	samples := make([]line, o.runs)
	for i := range samples {
		cmd := exec.CommandContext(ctx, self, "--child", "--sync", o.sync, "--binary", o.binary, "--cpuprofile", o.profile, name)
		cmd.Env = append(os.Environ(), "ATELIER_TEST_POSTGRES="+o.postgres) // an argument would show its password
		if samples[i], err = lineOf(cmd); err != nil {
			return nil, err
		}
	}
	return medianOf(samples), nil
}

// sample runs a workload on a new database.
func (o options) sample(ctx context.Context, name string) (_ line, err error) {
	run, size, err := findWorkload(name)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "atelier-bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // pprof reports a profile that is cut short
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
		defer pprof.StopCPUProfile()
	}
	s := &sample{options: o, ctx: ctx, dir: dir, line: line{}}
	s.text("workload", name)
	return s.line, run(s, size)
}
