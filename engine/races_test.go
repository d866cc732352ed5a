//go:build unix

package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

const raceRounds = 20

// race runs two moves at once. The rounds give each in turn a head start, from none to 64 ms.
func race(round int, first, second func()) {
	var lead time.Duration
	if round >= 4 {
		lead = 500 * time.Microsecond << ((round - 4) / 2)
	}
	moves := []func(){first, second}
	var racing sync.WaitGroup
	gun := make(chan struct{})
	for i, move := range moves {
		racing.Go(func() {
			if <-gun; i == round%2 {
				time.Sleep(lead)
			}
			move()
		})
	}
	close(gun)
	racing.Wait()
}

// leavesNothing checks for goroutines and children once the engines that are opened after it have closed.
func leavesNothing(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() {
		goleak.VerifyNone(t, before)
		_, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		assert.ErrorIs(t, err, syscall.ECHILD, "a child process is left")
	})
}

// drained waits until no run is queued or active, and no slot is taken.
func (r *rig) drained() {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		unfinished := must(r.FindRuns(r.ctx, engine.RunQuery{Statuses: []engine.RunStatus{engine.RunPending, engine.RunRunning}}))
		used, _ := r.Slots()
		return len(unfinished)+used == 0
	}, patience, 5*time.Millisecond)
}

// onGo is a model that makes a call when the last message is one of the words "go" and "the job", and otherwise says a word.
type onGo struct{ call llm.ToolCall }

func (onGo) Name() string { return "test:on-go" }

func (m onGo) Generate(_ context.Context, req llm.Request, _ func(llm.Chunk)) (llm.Message, error) {
	if last := req.Messages[len(req.Messages)-1].Text; last == "go" || last == "the job" {
		return llm.Message{ToolCalls: []llm.ToolCall{m.call}}, nil
	}
	return scripted.Say("noted"), nil
}

func TestAnApprovalRacesAnotherAnswer(t *testing.T) {
	for name, rival := range map[string]string{"an approval": approve, "a rejection": `{"type":"reject"}`} {
		t.Run(name, func(t *testing.T) {
			leavesNothing(t)
			pay := newProbe("pay")
			r := newRig(t, supervisor("boss", onGo{startTask("worker")}, gated("worker", onGo{call("pay")}, pay.Tool)))
			for round := range raceRounds {
				thread, before := r.start("go"), pay.count()
				request := r.pending(thread, 1)[0]
				var ours, theirs error
				race(round, func() { ours = r.tryAnswer(request, approve) }, func() { theirs = r.tryAnswer(request, rival) })
				r.drained()

				require.NotEqual(t, ours == nil, theirs == nil, "one answer wins")
				require.ErrorIs(t, errors.Join(ours, theirs), engine.ErrConflict)
				winner, runs := approve, 1
				if theirs == nil && rival != approve {
					winner, runs = rival, 0
				}
				assert.JSONEq(t, winner, string(must(r.Request(r.ctx, request.ID)).Answer))
				assert.Equal(t, runs, pay.count()-before)
				assert.Equal(t, []string{"notice: worker success"}, withoutWaiting(r.notices(thread)))
			}
		})
	}
}

// withoutWaiting leaves out a notification that a quick answer can forestall.
func withoutWaiting(notices []string) []string {
	return slices.DeleteFunc(notices, func(notice string) bool { return notice == "notice: worker waiting" })
}

// The approved command never ends by itself, and has a child that keeps a pipe open.
func TestAnApprovalRacesTheEndOfItsWork(t *testing.T) {
	correct := func(strategy engine.Strategy) func(*rig, engine.Request) error {
		return func(r *rig, request engine.Request) error {
			_, err := r.Send(r.ctx, request.ThreadID, engine.Input{Text: "do not", Strategy: strategy})
			return err
		}
	}
	for name, tc := range map[string]struct {
		rival func(*rig, engine.Request) error
		// fate is the request's if the rival wins, and told is what the supervisor hears either way.
		fate engine.RequestStatus
		told []string
	}{
		"a cancel": {
			func(r *rig, request engine.Request) error { return r.Stop(r.ctx, request.ThreadID) },
			engine.RequestCancelled, []string{"notice: worker cancelled"},
		},
		"a correction": {correct(engine.Interrupt), engine.RequestSuperseded, []string{"notice: worker corrected", "notice: worker success"}},
		"a rollback":   {correct(engine.Rollback), engine.RequestSuperseded, []string{"notice: worker corrected", "notice: worker success"}},
		"a delete":     {rival: func(r *rig, request engine.Request) error { return r.DeleteThread(r.ctx, request.RootID) }},
	} {
		t.Run(name, func(t *testing.T) {
			leavesNothing(t)
			work := t.TempDir()
			require.NoError(t, syscall.Mkfifo(filepath.Join(work, "alive"), 0o600))
			alive := must(syscall.Open(filepath.Join(work, "alive"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0))
			defer func() { require.NoError(t, syscall.Close(alive)) }()
			worker := gated("worker", onGo{shell("exec 3> alive; printf x >> runs; sleep 600 & wait")}, must(toolkit.Execute{Dir: work}.Tool()))
			r := newRig(t, supervisor("boss", onGo{startTask("worker")}, worker))
			outcomes := map[string]int{}
			for round := range raceRounds {
				require.NoError(t, os.WriteFile(filepath.Join(work, "runs"), nil, 0o600))
				thread := r.start("go")
				request := r.pending(thread, 1)[0]
				r.drained()
				var refusal error
				race(round, func() { refusal = r.tryAnswer(request, approve) }, func() { assert.NoError(t, tc.rival(r, request)) })
				r.drained()
				require.Eventually(t, func() bool {
					_, err := syscall.Read(alive, make([]byte, 1)) // EAGAIN while anything can write
					return err == nil
				}, patience, time.Millisecond, "the command or its child lives on")

				runs, fate := len(must(os.ReadFile(filepath.Join(work, "runs")))), engine.RequestAnswered
				assert.LessOrEqual(t, runs, 1)
				if refusal != nil {
					fate = tc.fate
					assert.Zero(t, runs, "the approval was refused")
					assert.True(t, errors.Is(refusal, engine.ErrConflict) || (fate == "" && errors.Is(refusal, engine.ErrNotFound)), refusal)
					outcomes["refused"]++
				} else {
					outcomes[[]string{"stopped before it ran", "ran"}[min(runs, 1)]]++
				}
				assert.Zero(t, must(r.CountPending(r.ctx)))
				if tc.fate == "" {
					_, err := r.Thread(r.ctx, request.ThreadID)
					assert.ErrorIs(t, err, engine.ErrNotFound)
					assert.Empty(t, must(r.Threads(r.ctx, engine.ThreadQuery{})))
					continue
				}
				assert.Equal(t, fate, r.statusOf(request))
				assert.Equal(t, append([]string{"notice: worker waiting"}, tc.told...), r.notices(thread))
				if runs > 0 {
					assert.NotContains(t, r.lines(request.ThreadID), "tool: Error: this call did not run, because a new message came first")
				}
			}
			t.Log(outcomes)
		})
	}
}

func TestANotificationRacesTheEndOfARun(t *testing.T) {
	for name, end := range map[string]func(*rig, *turn, string){
		"that succeeds":   func(_ *rig, last *turn, _ string) { last.say("my last word") },
		"that pauses":     func(_ *rig, last *turn, _ string) { last.call(call("pay")) },
		"that fails":      func(_ *rig, last *turn, _ string) { last.fail(errors.New("out of credit")) },
		"that is stopped": func(r *rig, _ *turn, thread string) { assert.NoError(r.t, r.Stop(r.ctx, thread)) },
	} {
		t.Run(name, func(t *testing.T) {
			leavesNothing(t)
			lead, worker := newPuppet(t), newPuppet(t)
			r := newRig(t, newAgent(agent.Config{
				Name: "boss", Model: untilStarted{lead}, Tools: []tool.Tool{newProbe("pay").Tool}, Gates: map[string]agent.Gate{"pay": {}},
				Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "worker", Model: worker}), Async: true}},
			}))
			for round := range raceRounds {
				thread := r.start("go")
				last, result := lead.next(), worker.next()
				race(round, func() { end(r, last, thread) }, func() { result.say("result") })
				r.drained()
				switch must(r.Thread(r.ctx, thread)).Status {
				case engine.ThreadWaiting:
					assert.Empty(t, r.notices(thread), "it waits behind the request")
					r.answer(r.pending(thread, 1)[0], approve)
				case engine.ThreadStopped, engine.ThreadFailed:
					r.send(thread, "more", engine.Enqueue)
				default:
					assert.NotEqual(t, "that pauses", name, "the notification has superseded the request")
				}
				r.drained()
				assert.Equal(t, []string{"notice: worker success"}, r.notices(thread))
				assert.Equal(t, "ai: noted", r.lastLine(thread), "the model has read it")
			}
		})
	}
}

// untilStarted starts a task, and leaves only the turn after that to its puppet.
type untilStarted struct{ *puppet }

func (m untilStarted) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	if req.Messages[len(req.Messages)-1].Name == "start_async_task" {
		return m.puppet.Generate(ctx, req, emit)
	}
	return onGo{startTask("worker")}.Generate(ctx, req, emit)
}
