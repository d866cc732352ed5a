package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// A turn is a question, a call of lookup, its result and an answer.
var (
	question = strings.Repeat("h", 200)
	result   = strings.Repeat("r", 1024)
	answer   = strings.Repeat("a", 200)
)

var neverSummarize = agent.Summarize{MaxTokens: math.MaxInt32 / 2}

// calling is a model that answers a tool's result, and meets anything else with the calls.
func calling(delay time.Duration, calls ...llm.ToolCall) llm.Model {
	return scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		time.Sleep(delay)
		if req.Messages[len(req.Messages)-1].Role == llm.Tool {
			return scripted.Say(answer), nil
		}
		return llm.Message{ToolCalls: calls}, nil
	})
}

// looker is an agent that takes such turns.
type looker struct {
	*agent.Agent
	lookups atomic.Int64
}

func newLooker(delay time.Duration) (l *looker, err error) {
	type args struct {
		Query string `json:"query"`
	}
	l = &looker{}
	lookup := tool.New("lookup", "Look up.", func(context.Context, args) (string, error) {
		l.lookups.Add(1)
		return result, nil
	})
	l.Agent, err = agent.New(agent.Config{
		Name: "worker", Description: "Work.", Model: calling(delay, scripted.Call("lookup", `{"query":"q"}`)),
		Tools: []tool.Tool{lookup}, Summarize: neverSummarize,
	})
	return l, err
}

func (l *looker) check(want int) error {
	if got := l.lookups.Load(); got != int64(want) {
		return fmt.Errorf("the tool ran %d times, not %d", got, want)
	}
	return nil
}

// finish runs input on a thread, which it makes if need be, and returns the state at the end.
func (s *sample) finish(thread string, input engine.Input, want engine.RunStatus) (graph.State, error) {
	run, err := s.engine.Submit(s.ctx, thread, engine.Order{Input: input, CreateThread: true})
	if err != nil {
		return graph.State{}, err
	}
	if run, err = s.engine.Wait(s.ctx, run.ID); err != nil {
		return graph.State{}, err
	}
	if run.Status != want {
		return graph.State{}, fmt.Errorf("a run ended as %s, not %s: %s", run.Status, want, run.Error)
	}
	at, err := s.engine.Snapshot(s.ctx, thread, "")
	return at.State, err
}

// turn takes one, and checks how many messages the thread then has.
func (s *sample) turn(a *agent.Agent, thread string, want int) error {
	state, err := s.finish(thread, engine.Input{Agent: a.Name(), Text: question}, engine.RunSuccess)
	if err != nil {
		return err
	}
	said, err := agent.FinalAnswer(state)
	if got := agent.Messages.Len(state); err == nil && (got != want || said != answer) {
		return fmt.Errorf("a turn left %d messages that end in %q, not %d that end in the answer", got, said, want)
	}
	return err
}

func countSteps(s *sample, steps int) error {
	n := graph.NewValue[int]("n")
	add := func(_ context.Context, call *graph.Call) (graph.Update, error) {
		count, err := n.Get(call.State)
		return graph.Update{n.Write(count + 1)}, err
	}
	again := func(state graph.State) ([]graph.Target, error) {
		count, err := n.Get(state)
		if count < steps {
			return graph.To("inc"), err
		}
		return graph.To(graph.End), err
	}
	g, err := graph.New(graph.Config{
		Name: "counter", Keys: []graph.Key{n}, Nodes: []graph.Node{{Name: "inc", Run: add}}, StepLimit: steps,
		Edges:    []graph.Edge{{From: graph.Start, To: "inc"}},
		Branches: []graph.Branch{{From: "inc", To: []string{"inc", graph.End}, Choose: again}},
	})
	if err != nil {
		return err
	}
	return s.withEngine(agent.FromGraph(g, ""), 1, func() error {
		err := s.timed(func() error {
			state, err := s.finish("t", engine.Input{Agent: g.Name(), Update: graph.Update{n.Write(0)}}, engine.RunSuccess)
			if count, _ := n.Get(state); err == nil && count != steps {
				return fmt.Errorf("it counted to %d, not %d", count, steps)
			}
			return err
		})
		s.set("steps_per_s", float64(steps)*1000/s.number("wall_ms"))
		return err
	})
}

func longThread(s *sample, turns int) error {
	l, err := newLooker(0)
	if err != nil {
		return err
	}
	times := make([]time.Duration, turns)
	err = s.withEngine(l.Agent, 1, func() error {
		return s.timed(func() error {
			for i := range times {
				began := time.Now()
				if err := s.turn(l.Agent, "t", 4*(i+1)); err != nil {
					return err
				}
				times[i] = time.Since(began)
			}
			return l.check(turns)
		})
	})
	tenth := (turns + 9) / 10
	s.line["complete"] = strconv.AppendBool(nil, err == nil)
	s.set("turns", float64(turns))
	s.setMillis("last_turn_ms", times[turns-1])
	s.setMillis("first_tenth_mean_ms", mean(times[:tenth]))
	s.setMillis("last_tenth_mean_ms", mean(times[turns-tenth:]))
	return err
}

func manyThreads(s *sample, threads int) error {
	l, err := newLooker(100 * time.Millisecond)
	if err != nil {
		return err
	}
	return s.withEngine(l.Agent, threads, func() error {
		return s.timed(func() error {
			var all errgroup.Group
			for i := range threads {
				all.Go(func() error { return s.turn(l.Agent, "t"+strconv.Itoa(i), 4) })
			}
			if err := all.Wait(); err != nil {
				return err
			}
			return l.check(threads)
		})
	})
}

func manySubagents(s *sample, count int) error {
	l, err := newLooker(0)
	if err != nil {
		return err
	}
	job := scripted.Call(l.Name(), fmt.Sprintf(`{"query":%q}`, question))
	supervisor, err := agent.New(agent.Config{
		Name: "supervisor", Summarize: neverSummarize, Model: calling(0, slices.Repeat([]llm.ToolCall{job}, count)...),
		Subagents: []agent.Subagent{{Agent: l.Agent, AsTool: true}}, Budget: agent.Allowance{ModelCalls: 2*count + 2},
	})
	if err != nil {
		return err
	}
	return s.withEngine(supervisor, 1, func() error {
		if err := s.timed(func() error { return s.turn(supervisor, "t", count+3) }); err != nil {
			return err
		}
		return l.check(count)
	})
}
