package engine_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

// These tests run on synctest's clock, which jumps ahead whenever everything waits.

const stamp = "2006-01-02 15:04 -0700"

var nightly = agent.Schedule{Cron: "30 2 * * *", Timezone: "Europe/Paris", Message: "Write the report."}

// sleepUntil lets the clock reach a moment, and all that is then due happen.
func sleepUntil(moment string) {
	time.Sleep(time.Until(must(time.Parse(stamp, moment))))
	synctest.Wait()
}

// reporter is a model that takes a while over each reply.
type reporter time.Duration

func (reporter) Name() string { return "test:reporter" }

func (m reporter) Generate(ctx context.Context, _ llm.Request, _ func(llm.Chunk)) (llm.Message, error) {
	select {
	case <-time.After(time.Duration(m)):
		return scripted.Say("The report."), nil
	case <-ctx.Done():
		return llm.Message{}, ctx.Err()
	}
}

func scheduled(schedules ...agent.Schedule) *agent.Agent {
	return newAgent(agent.Config{Name: "owl", Model: reporter(time.Minute), Schedules: schedules})
}

// serving opens an engine at a moment, and starts its schedules.
func serving(t *testing.T, moment string, a *agent.Agent) *rig {
	sleepUntil(moment)
	r := newRig(t, a)
	r.StartSchedules()
	synctest.Wait()
	return r
}

// downUntil has no server until a moment.
func (r *rig) downUntil(moment string) {
	require.NoError(r.t, r.Close())
	sleepUntil(moment)
	r.open()
	r.StartSchedules()
	synctest.Wait()
}

// startedAt lists when each thread was made, in Paris, oldest first.
func (r *rig) startedAt() (moments []string) {
	for _, thread := range slices.Backward(must(r.Threads(r.ctx, engine.ThreadQuery{}))) {
		moments = append(moments, thread.CreatedAt.In(must(time.LoadLocation("Europe/Paris"))).Format(stamp))
	}
	return moments
}

func (r *rig) schedule() engine.Schedule { return must(r.Schedules(r.ctx, "owl"))[0] }

func TestScheduleFiresOnceANightAcrossRestartsAndBothChangesOfClocks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start, end string
		restarts   []string
		want       []string
	}{
		"02:30 does not exist": {
			"2027-03-26 12:00 +0100", "2027-03-30 12:00 +0200",
			[]string{"2027-03-27 02:30 +0100", "2027-03-28 01:59 +0100", "2027-03-28 03:10 +0200"},
			[]string{"2027-03-27 02:30 +0100", "2027-03-28 03:00 +0200", "2027-03-29 02:30 +0200", "2027-03-30 02:30 +0200"},
		},
		"02:30 occurs twice": {
			"2027-10-29 12:00 +0200", "2027-11-02 12:00 +0100",
			[]string{"2027-10-31 02:45 +0200", "2027-10-31 02:15 +0100", "2027-10-31 02:45 +0100"},
			[]string{"2027-10-30 02:30 +0200", "2027-10-31 02:30 +0200", "2027-11-01 02:30 +0100", "2027-11-02 02:30 +0100"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *testing.T) {
				r := serving(t, c.start, scheduled(nightly))
				for _, moment := range c.restarts {
					sleepUntil(moment)
					r.downUntil(moment)
				}
				sleepUntil(c.end)
				assert.Equal(t, c.want, r.startedAt())
				assert.Len(t, r.schedule().Recent, len(c.want), "nothing was skipped")
				for _, thread := range must(r.Threads(r.ctx, engine.ThreadQuery{})) {
					assert.Equal(t, []string{"human: Write the report.", "ai: The report."}, r.lines(thread.ID))
					assert.Equal(t, "30 2 * * * Europe/Paris", thread.Schedule)
				}
			})
		})
	}
}

func TestSeveralSchedulersStartOneThreadEachTime(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		r := serving(t, "2027-01-01 12:00 +0100", scheduled(nightly))
		for range 7 {
			r.StartSchedules()
		}
		sleepUntil("2027-01-03 12:00 +0100")
		assert.Equal(t, []string{"2027-01-02 02:30 +0100", "2027-01-03 02:30 +0100"}, r.startedAt())
		assert.Len(t, r.schedule().Recent, 2, "those that lose leave no skip")
	})
}

func TestFiringsLeaveTheReservedSlotToAPerson(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		second := nightly
		second.Name = "Second"
		sleepUntil("2027-01-01 12:00 +0100")
		r := newRigWith(t, engine.Config{Workers: 2, Agents: []*agent.Agent{scheduled(nightly, second)}})
		r.StartSchedules()
		sleepUntil("2027-01-02 02:30 +0100")
		used, _ := r.Slots()
		assert.Equal(t, 1, used)

		thread := r.start("Are you there?")
		sleepUntil("2027-01-02 02:31 +0100")
		assert.Equal(t, []string{"human: Are you there?", "ai: The report."}, r.lines(thread))

		sleepUntil("2027-01-02 02:32 +0100")
		assert.Len(t, must(r.FindRuns(r.ctx, engine.RunQuery{Statuses: []engine.RunStatus{engine.RunSuccess}})), 3, "the second firing has had its turn")
	})
}

func TestMissedTimesRunOnceAtStartAndOnlyOnAServer(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		r := serving(t, "2027-01-01 12:00 +0100", scheduled(nightly))
		assert.Empty(t, r.startedAt(), "a new schedule has missed nothing")
		r.restart()
		sleepUntil("2027-01-03 08:00 +0100")
		assert.Empty(t, r.startedAt(), "an engine that is only open fires nothing")

		r.downUntil("2027-01-04 09:00 +0100")
		r.downUntil("2027-01-04 09:30 +0100")
		assert.Equal(t, []string{"2027-01-04 09:00 +0100"}, r.startedAt())
		s := r.schedule()
		assert.Equal(t, 2, s.Last.Missed)
		assert.Equal(t, "2027-01-04 02:30 +0100", s.Last.Due.Format(stamp))
		assert.Equal(t, "2027-01-05 02:30 +0100", s.Next.Format(stamp))
		assert.Equal(t, "Write the report. · 4 Jan 02:30", must(r.Thread(r.ctx, s.Last.ThreadID)).Title)

		require.NoError(t, r.DeleteThread(r.ctx, s.Last.ThreadID))
		r.downUntil("2027-01-04 10:00 +0100")
		assert.Empty(t, r.startedAt(), "a firing outlives its thread")
		assert.Empty(t, r.schedule().Last.ThreadID)
	})
}

func TestFiringIsSkippedWhileTheLastOnesTaskWorksOrWaits(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		send := newProbe("send")
		slow := heldProbe("dig")
		worker := gated("worker", calling(call("send"), call("dig")), send.Tool, slow.Tool)
		starter := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if len(req.Messages) == 1 {
				return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("start_async_task", `{"subagent_type":"worker","description":"Go"}`)}}, nil
			}
			return scripted.Say("Noted."), nil
		})
		r := serving(t, "2027-01-01 12:00 +0100", newAgent(agent.Config{
			Name: "owl", Model: starter, Subagents: []agent.Subagent{{Agent: worker, Async: true}}, Schedules: []agent.Schedule{nightly},
		}))
		sleepUntil("2027-01-03 12:00 +0100")
		first := r.schedule().Last.ThreadID
		assert.Equal(t, engine.ThreadIdle, must(r.Thread(r.ctx, first)).Status)
		assert.Equal(t, engine.ThreadBusy, must(r.Overview(r.ctx, first)).Status)
		close(slow.release)
		sleepUntil("2027-01-04 12:00 +0100")
		assert.Equal(t, engine.ThreadWaiting, must(r.Overview(r.ctx, first)).Status)
		_, err := r.RunSchedule(r.ctx, "owl", nightly.ID())
		require.ErrorIs(t, err, engine.ErrConflict)

		r.answer(r.pending(first, 1)[0], approve)
		sleepUntil("2027-01-05 12:00 +0100")
		assert.Equal(t, []string{"2027-01-02 02:30 +0100", "2027-01-05 02:30 +0100"}, r.startedAt(), "a skip is not made up for")
		recent := r.schedule().Recent
		require.Len(t, recent, 4)
		assert.Equal(t, "the last run was waiting for a person", recent[1].Skipped)
		assert.Equal(t, "the last run was still going", recent[2].Skipped)
		assert.Equal(t, first, recent[2].ThreadID)
	})
}

func TestReloadsNeitherRepeatNorInventAFiring(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		s := nightly
		s.Name = "report"
		r := serving(t, "2027-01-01 12:00 +0100", scheduled(s))
		reloadAt := func(moment string, schedules ...agent.Schedule) {
			sleepUntil(moment)
			r.config.Agents = []*agent.Agent{scheduled(schedules...)}
			require.NoError(t, r.SetAgents(r.config.Agents))
		}
		s.Message = "Write it shorter."
		reloadAt("2027-01-02 02:30 +0100", s)
		s.Cron = "0 9 * * *" // which has passed today
		reloadAt("2027-01-02 12:00 +0100", s)
		reloadAt("2027-01-03 12:00 +0100")
		reloadAt("2027-01-05 12:00 +0100", s)
		sleepUntil("2027-01-06 12:00 +0100")

		assert.Equal(t, []string{"2027-01-02 02:30 +0100", "2027-01-03 09:00 +0100", "2027-01-06 09:00 +0100"}, r.startedAt())
		assert.Len(t, r.schedule().Recent, 3, "a name keeps the history")
		assert.Equal(t, "human: Write it shorter.", r.lines(r.schedule().Last.ThreadID)[0])
	})
}

func TestRunNowLeavesTheTimesAsTheyWere(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		s := nightly
		s.Context = graph.RunContext{"role": json.RawMessage(`"night"`)}
		r := serving(t, "2027-01-01 12:00 +0100", scheduled(s))
		for _, moment := range []string{"2027-01-01 13:00 +0100", "2027-01-01 14:00 +0100"} {
			sleepUntil(moment)
			thread := must(r.Thread(r.ctx, must(r.RunSchedule(r.ctx, "owl", s.ID())).ThreadID))
			assert.Equal(t, s.Context, thread.Context)
			assert.Equal(t, s.ID(), thread.Schedule)
			assert.True(t, r.schedule().Last.Due.IsZero())
		}
		sleepUntil("2027-01-02 12:00 +0100")
		assert.Equal(t, []string{"2027-01-01 13:00 +0100", "2027-01-01 14:00 +0100", "2027-01-02 02:30 +0100"}, r.startedAt())
		_, err := r.RunSchedule(r.ctx, "owl", "other")
		assert.ErrorIs(t, err, engine.ErrNotFound)
	})
}

func TestAgentWithAWrongScheduleIsRefused(t *testing.T) {
	t.Parallel()
	for want, schedules := range map[string][]agent.Schedule{
		"is not valid":        {{Cron: "0 2", Message: "Go"}},
		"unknown time zone":   {{Cron: "@daily", Timezone: "Paris", Message: "Go"}},
		"has no message":      {{Cron: "@daily"}},
		"two schedules go by": {nightly, nightly},
	} {
		_, err := agent.New(agent.Config{Name: "owl", Schedules: schedules})
		assert.ErrorContains(t, err, want)
	}
}
