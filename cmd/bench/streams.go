package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/handlers"
)

// The server, the models and the readers share this process, and so one clock.

const tokenGap = time.Second / 20

// talker is a model that streams 20 tokens a second until it is told to finish.
// Each token is the time at which it was written.
type talker struct {
	// begun gets a value from each call, and has room for all.
	begun  chan struct{}
	finish chan struct{}
	tokens atomic.Int64
}

func newTalker(calls int) *talker {
	return &talker{begun: make(chan struct{}, calls), finish: make(chan struct{})}
}

func (*talker) Name() string { return "bench:talker" }

func (t *talker) Generate(ctx context.Context, _ llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	time.Sleep(rand.N(tokenGap)) // so that the calls are not in step
	ticker := time.NewTicker(tokenGap)
	defer ticker.Stop()
	t.begun <- struct{}{}
	for text := new(strings.Builder); ; {
		token := stamp()
		text.WriteString(token)
		emit(llm.Chunk{Text: token})
		t.tokens.Add(1)
		select {
		case <-ticker.C:
		case <-t.finish:
			return scripted.Say(text.String()), nil
		case <-ctx.Done():
			return llm.Message{}, context.Cause(ctx)
		}
	}
}

// measure runs body once every call is streaming, adds the rate of tokens meanwhile, and then ends the calls.
func (t *talker) measure(s *sample, body func() error) error {
	defer close(t.finish)
	starting, stop := context.WithTimeout(s.ctx, time.Minute)
	defer stop()
	for begun := range cap(t.begun) {
		select {
		case <-t.begun:
		case <-starting.Done():
			return fmt.Errorf("only %d of %d model calls began: %w", begun, cap(t.begun), starting.Err())
		}
	}
	before := t.tokens.Load()
	err := s.timed(body)
	s.set("tokens_per_s", float64(t.tokens.Load()-before)*1000/s.number("wall_ms"))
	return err
}

var epoch = time.Now()

func stamp() string { return strconv.FormatInt(time.Since(epoch).Microseconds(), 36) + " " }

func sinceStamp(token string) (time.Duration, error) {
	micros, err := strconv.ParseInt(strings.TrimSpace(token), 36, 64)
	return time.Since(epoch) - time.Duration(micros)*time.Microsecond, err
}

// withServer is withEngine behind a server on a free port.
func (s *sample) withServer(a *agent.Agent, runs int, body func(api) error) error {
	return s.withEngine(a, runs, func() error {
		listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(s.ctx)
		var server errgroup.Group
		server.Go(func() error { return handlers.New(s.engine, handlers.Config{}).Serve(ctx, listener) })
		err = body(api{s.ctx, "http://" + listener.Addr().String()})
		stop()
		return errors.Join(err, server.Wait())
	})
}

func reachable(s *sample, tasks int) error {
	talk := newTalker(tasks)
	worker, err := agent.New(agent.Config{Name: "worker", Description: "Talk.", Model: talk})
	if err != nil {
		return err
	}
	start := scripted.Call("start_async_task", `{"subagent_type":"worker","description":"Talk."}`)
	supervisor, err := agent.New(agent.Config{
		Name: "supervisor", Subagents: []agent.Subagent{{Agent: worker, Async: true}}, Budget: agent.Allowance{ModelCalls: 3*tasks + 2},
		Summarize: neverSummarize,
		Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if len(req.Messages) == 1 {
				return llm.Message{ToolCalls: slices.Repeat([]llm.ToolCall{start}, tasks)}, nil
			}
			return scripted.Say(stamp()), nil
		}),
	})
	if err != nil {
		return err
	}
	return s.withServer(supervisor, tasks, func(server api) error {
		if _, err := s.finish("t", engine.Input{Agent: supervisor.Name(), Text: question}, engine.RunSuccess); err != nil {
			return err
		}
		var fromModel, fromRequest []time.Duration
		probe := func() error {
			sent := time.Now()
			return server.stream(supervisor.Name(), "t", func(c chunk) error {
				late, err := sinceStamp(c.Data.Content)
				fromModel, fromRequest = append(fromModel, late), append(fromRequest, time.Since(sent))
				return err
			})
		}
		err := talk.measure(s, func() (err error) {
			for i := 0; i < probes && err == nil; i++ {
				time.Sleep(rand.N(tokenGap))
				err = probe()
			}
			return err
		})
		if err != nil || len(fromModel) != probes {
			return errors.Join(err, fmt.Errorf("%d of %d first tokens came", len(fromModel), probes))
		}
		s.setSpread("first_token", fromModel)
		s.setSpread("from_request", fromRequest)
		return s.checkTasks(tasks, talk)
	})
}

// checkTasks waits for the tasks to succeed, and holds their logs against what the model wrote.
func (s *sample) checkTasks(want int, talk *talker) error {
	tasks, err := s.engine.Tasks(s.ctx, "t")
	if err != nil {
		return err
	}
	var saved int64
	gaps := []time.Duration{0} // between one batch of a task's tokens and the next
	for _, task := range tasks {
		if run, err := s.engine.Wait(s.ctx, task.RunID); err != nil || run.Status != engine.RunSuccess {
			return errors.Join(err, fmt.Errorf("a task ended as %s: %s", run.Status, run.Error))
		}
		events, err := s.engine.Events(s.ctx, task.ID, 0, 0)
		if err != nil {
			return err
		}
		var last time.Time
		for _, event := range events {
			if saved += int64(len(event.Chunks)); len(event.Chunks) == 0 {
				continue
			}
			if !last.IsZero() {
				gaps = append(gaps, event.At.Sub(last))
			}
			last = event.At
		}
	}
	if len(tasks) != want || saved != talk.tokens.Load() {
		return fmt.Errorf("%d of %d tasks saved %d of %d tokens", len(tasks), want, saved, talk.tokens.Load())
	}
	s.setSpread("batch_gap", gaps)
	return nil
}

func watched(s *sample, readers int) error {
	talk := newTalker(readers)
	a, err := agent.New(agent.Config{Name: "talker", Model: talk})
	if err != nil {
		return err
	}
	return s.withServer(a, readers, func(server api) error {
		var (
			all                   errgroup.Group
			mu                    sync.Mutex
			fromCommit, fromModel []time.Duration
		)
		for i := range readers {
			all.Go(func() error {
				return server.stream(a.Name(), "t"+strconv.Itoa(i), func(c chunk) error {
					late, err := sinceStamp(c.Data.Content)
					saved := time.Since(c.Timestamp)
					mu.Lock()
					defer mu.Unlock()
					fromCommit, fromModel = append(fromCommit, saved), append(fromModel, late)
					return err
				})
			})
		}
		err := talk.measure(s, func() error {
			time.Sleep(watchTime)
			return nil
		})
		if err := errors.Join(err, all.Wait()); err != nil {
			return err
		}
		if int64(len(fromModel)) != talk.tokens.Load() {
			return fmt.Errorf("the readers got %d of %d tokens", len(fromModel), talk.tokens.Load())
		}
		s.setSpread("from_commit", fromCommit)
		s.setSpread("from_model", fromModel)
		return nil
	})
}

// chunk is a token in a stream. Its Timestamp is taken in the transaction that saves it, and so before the commit.
type chunk struct {
	Timestamp time.Time
	Data      struct{ Content string }
}

// stream asks the question on a thread, and passes on each token of the answer.
func (a api) stream(agentName, thread string, got func(chunk) error) error {
	body := fmt.Sprintf(`{"query":%q,"thread_id":%q}`, question, thread)
	return a.lines("POST", "/studio/agents/"+agentName+"/runs/stream", body, func(line string) error {
		data, isChunk := strings.CutPrefix(line, "data: ")
		if !isChunk || !strings.HasPrefix(data, `{"event":"message_chunk"`) {
			return nil
		}
		var c chunk
		if err := json.Unmarshal([]byte(data), &c); err != nil {
			return err
		}
		return got(c)
	})
}
