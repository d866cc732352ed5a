package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/engine"
	"atelier/engine/project"
)

// writeProject writes an agent that takes the usual turn, with more front matter if there is any.
// Its tool is served from this process until stop is called.
func (s *sample) writeProject(more string, delay time.Duration) (stop func(), _ error) {
	lookup := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, result) // the turn's check notices a failure
	}))
	return lookup.Close, os.CopyFS(s.dir, fstest.MapFS{
		"agents/worker/AGENTS.md": {Data: fmt.Appendf(nil, `---
model: scripted:rules.yaml
default_tools: false
tools:
  - name: lookup
    description: Look up.
    parameters: {type: object, properties: {query: {type: string}}}
    http: {method: POST, url: %q}
%s
---
`, lookup.URL, more)},
		"agents/worker/rules.yaml": {Data: fmt.Appendf(nil, "- {each: results, delay: %s, say: %s}\n- {delay: %[1]s, call: {tool: lookup, args: {query: q}}}\n", delay, answer)},
	})
}

// served is the real binary, serving the sample's project.
type served struct {
	api
	cmd   *exec.Cmd
	began time.Time
}

// serve returns once the binary answers.
func (s *sample) serve(flags ...string) (served, error) {
	cmd := exec.CommandContext(s.ctx, s.binary, append([]string{"serve", s.dir, "--addr", "127.0.0.1:0"}, flags...)...)
	cmd.Stderr = os.Stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ATELIER_") }) // such as a real model
	out, err := cmd.StdoutPipe()
	if err != nil {
		return served{}, err
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return served{}, fmt.Errorf("%w: run `make build`, or name the binary with --binary", err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url, found := strings.CutPrefix(lines.Text(), "API "); found {
			return served{api{s.ctx, strings.TrimSpace(url)}, cmd, began}, nil
		}
	}
	return served{}, errors.Join(errors.New("the server did not start"), cmd.Wait())
}

func (s served) stop() error { return errors.Join(s.cmd.Process.Signal(os.Interrupt), s.cmd.Wait()) }

func (s *sample) withBinary(body func(served) error) error {
	server, err := s.serve("--db", s.db())
	if err != nil {
		return err
	}
	if err = body(server); err == nil {
		err = s.addMemory(server.cmd.Process.Pid)
	}
	if err := errors.Join(err, server.stop()); err != nil {
		return err
	}
	s.text("synchronous", "FULL")
	return s.addSize()
}

// idle leaves the server alone for a time, and adds what it spends meanwhile and holds afterwards.
func (s *sample) idle(server served, d time.Duration) error {
	before, err := cpuTime(server.cmd.Process.Pid)
	if err != nil {
		return err
	}
	time.Sleep(d)
	after, cpuErr := cpuTime(server.cmd.Process.Pid)
	memory, err := memoryOf(server.cmd.Process.Pid)
	s.setMillis("cpu_ms", before)
	s.setMillis("idle_cpu_ms", after-before)
	s.set("idle_rss_mib", float64(memory.VmRSS)/mib)
	return errors.Join(cpuErr, err)
}

func coldStart(s *sample, _ int) error {
	stop, err := s.writeProject("", 0)
	defer stop()
	if err != nil {
		return err
	}
	return s.withBinary(func(server served) error {
		rest, err := server.expect("POST", "/studio/agents/worker/runs", fmt.Sprintf(`{"query":%q}`, question), result)
		if err != nil || !strings.Contains(rest, answer) {
			return errors.Join(err, errors.New("the turn did not end in the answer"))
		}
		s.setMillis("wall_ms", time.Since(server.began))
		return s.idle(server, time.Second)
	})
}

func parked(s *sample, requests int) error {
	stop, err := s.writeProject("interrupt_on: {lookup: true}", 0)
	defer stop()
	if err != nil {
		return err
	}
	filling := *s
	filling.line = line{} // its figures are not the workload's
	if err := filling.park(requests); err != nil {
		return err
	}
	return s.withBinary(func(server served) error {
		if _, err := server.expect("GET", "/ok", "", "true"); err != nil {
			return err
		}
		s.setMillis("wall_ms", time.Since(server.began))
		if err := s.idle(server, idleTime); err != nil {
			return err
		}
		for field, metric := range map[string]string{"goroutines": "go_goroutines ", "requests": "atelier_requests_waiting "} {
			value, err := server.expect("GET", "/metrics", "", metric)
			if err != nil {
				return err
			}
			s.line[field] = []byte(value)
		}
		if got := s.number("requests"); got != float64(requests) {
			return fmt.Errorf("%.0f of %d requests wait", got, requests)
		}
		began := time.Now()
		if _, err := server.expect("GET", "/studio/ui/inbox", "", "lookup"); err != nil {
			return err
		}
		s.setMillis("inbox_ms", time.Since(began))
		_, err := server.expect("POST", "/threads/t0/runs/wait", `{"assistant_id":"worker","command":{"resume":{"decisions":[{"type":"approve"}]}}}`, answer)
		return err
	})
}

// park leaves a request waiting on each of some threads.
func (s *sample) park(threads int) error {
	agents, err := project.Load(s.dir, project.Options{})
	if err != nil {
		return err
	}
	return s.withEngine(agents[0], 1, func() error {
		var all errgroup.Group
		all.SetLimit(engine.DefaultWorkers)
		for i := range threads {
			all.Go(func() error {
				_, err := s.finish("t"+strconv.Itoa(i), engine.Input{Agent: agents[0].Name(), Text: question}, engine.RunPaused)
				return err
			})
		}
		return all.Wait()
	})
}
