package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/models/dbtest"
)

// These tests put several engines on one PostgreSQL database.

const shortLease = 2 * time.Second

func copies(t *testing.T, count int, config engine.Config) (all []*rig) {
	config.DB = dbtest.Postgres(t)
	for range count {
		all = append(all, newRigWith(t, config))
	}
	return all
}

// beside opens another copy, which may differ from this one.
func (r *rig) beside(change func(*engine.Config)) *rig {
	config := r.config
	change(&config)
	return newRigWith(r.t, config)
}

func noRuns(c *engine.Config) { c.NoRuns = true }

// atOnce calls fn for each of some copies, several times over, and counts the successes.
func atOnce(t *testing.T, all []*rig, refusal error, fn func(*rig) error) (successes int) {
	results := make([]error, 3*len(all))
	var racing sync.WaitGroup
	for i := range results {
		racing.Go(func() { results[i] = fn(all[i%len(all)]) })
	}
	racing.Wait()
	for _, err := range results {
		if err == nil {
			successes++
		} else {
			assert.ErrorIs(t, err, refusal)
		}
	}
	return successes
}

func TestACopyWithoutRunsStartsWatchesAnswersAndStopsThoseOfAnother(t *testing.T) {
	t.Parallel()
	model, pay, dig := newPuppet(t), newProbe("pay"), heldProbe("dig")
	worker := copies(t, 1, engine.Config{Agents: []*agent.Agent{gated("clerk", model, pay.Tool, dig.Tool)}, Workers: 4, Lease: time.Hour})[0]
	web := worker.beside(noRuns)
	thread := web.start("go")
	turn := model.next()
	turn.emit(llm.Chunk{Text: "Let me see"})
	web.until(thread, func() bool {
		events := must(web.Events(web.ctx, thread, 0, 0))
		return events[len(events)-1].Type == engine.EventTokens
	})
	used, total := web.Slots()
	assert.Equal(t, []int{1, 4}, []int{used, total})

	turn.call(call("pay"), call("dig"))
	receive(t, dig.entered)
	web.answer(web.pending(thread, 1)[0], approve)
	receive(t, pay.entered) // while the run is still held by its other call
	require.NoError(t, web.Stop(web.ctx, thread))
	web.rests(thread, engine.ThreadStopped)
	assert.Zero(t, must(web.Stats(web.ctx)).Agents["clerk"].Started)
}

func TestOfCopiesThatDoTheSameAtOnceOneWins(t *testing.T) {
	t.Parallel()
	pay := newProbe("pay")
	clerk := newAgent(agent.Config{Name: "clerk", Model: calling(call("pay")), Tools: []tool.Tool{pay.Tool}, Gates: map[string]agent.Gate{"pay": {}}, Schedules: []agent.Schedule{nightly}})
	all := copies(t, 3, engine.Config{Agents: []*agent.Agent{clerk}})
	for round := range 10 {
		id := fmt.Sprint("chosen-", round)
		assert.Equal(t, 1, atOnce(t, all, engine.ErrConflict, func(r *rig) error { return second(r.CreateThread(r.ctx, engine.NewThread{ID: id})) }))
		var thread string
		require.Equal(t, 1, atOnce(t, all, engine.ErrConflict, func(r *rig) error {
			run, err := r.RunSchedule(r.ctx, "clerk", nightly.ID())
			if err == nil {
				thread = run.ThreadID
			}
			return err
		}))
		request := all[0].pending(thread, 1)[0]
		assert.Equal(t, 1, atOnce(t, all, engine.ErrConflict, func(r *rig) error { return r.tryAnswer(request, approve) }))
		all[1].rests(thread, engine.ThreadIdle)
		assert.Equal(t, round+1, pay.count())
	}
}

func TestAThreadsRunsKeepTheirOrderAcrossCopies(t *testing.T) {
	t.Parallel()
	all := copies(t, 3, engine.Config{Agents: []*agent.Agent{solo(sayingAlways("heard"))}})
	thread := all[0].start("0")
	want := []string{"human: 0", "ai: heard"}
	for i := 1; i < 30; i++ {
		all[i%3].send(thread, fmt.Sprint(i), engine.Enqueue)
		want = append(want, fmt.Sprint("human: ", i), "ai: heard")
	}
	all[2].rests(thread, engine.ThreadIdle)
	assert.Equal(t, want, all[0].lines(thread))
}

func TestEditsOfAMemoryOnSeveralCopiesEachSeeTheLast(t *testing.T) {
	t.Parallel()
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		switch last := req.Messages[len(req.Messages)-1]; {
		case last.Role == llm.Tool:
			return scripted.Say(last.Text), nil
		case last.Text == "begin":
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("write_file", `{"file_path":"/memories/n.md","content":"END"}`)}}, nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("edit_file", `{"file_path":"/memories/n.md","old_string":"END","new_string":"mark END"}`)}}, nil
	})
	all := copies(t, 3, engine.Config{Agents: []*agent.Agent{newAgent(agent.Config{Name: "solo", Model: model, DefaultTools: true})}})
	all[0].rests(all[0].start("begin"), engine.ThreadIdle)
	var threads []string
	for i := range 24 {
		threads = append(threads, all[i%3].start("add"))
	}
	for _, thread := range threads {
		all[0].rests(thread, engine.ThreadIdle)
	}
	assert.Equal(t, 24, strings.Count(string(must(all[0].Items(t.Context(), engine.ItemQuery{}))[0].Value), "mark"))
}

func TestANoticeIsSentByOneCopy(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	chat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer chat.Close()
	notify := engine.Notify{URL: chat.URL, Body: func(engine.Notice) json.RawMessage { return []byte(`{}`) }}
	all := copies(t, 3, engine.Config{Agents: []*agent.Agent{gated("clerk", calling(call("pay")), newProbe("pay").Tool)}, Notify: notify})
	for i := range 12 {
		all[0].pending(all[i%3].start("go"), 1)
	}
	require.Eventually(t, func() bool { return all[0].count("deliveries") == 0 }, patience, 10*time.Millisecond)
	for _, r := range all {
		require.NoError(t, r.Close())
	}
	assert.EqualValues(t, 12, posts.Load())
}

func TestAFullCopyLeavesWorkToOneWithRoom(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	full := copies(t, 1, engine.Config{Agents: []*agent.Agent{solo(model)}, Workers: 2, Lease: time.Hour})[0]
	for i := range 8 {
		full.start(fmt.Sprint(i))
	}
	started := func() string { return model.next().last().Text }
	assert.ElementsMatch(t, []string{"0", "1"}, []string{started(), started()})
	for _, next := range [][]string{{"2", "3"}, {"4", "5"}} {
		full.beside(func(*engine.Config) {})
		assert.ElementsMatch(t, next, []string{started(), started()})
	}
}

func TestACopyThatClosesHandsItsRunsOnAtOnce(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), heldProbe("pay")
	old := copies(t, 1, engine.Config{Agents: []*agent.Agent{solo(model, pay.Tool)}, Lease: time.Hour})[0]
	thinking := old.start("think")
	model.next()
	paying := old.start("pay")
	model.next().call(call("pay"))
	receive(t, pay.entered)

	next := old.beside(func(*engine.Config) {})
	ended, end := context.WithCancel(t.Context())
	end()
	require.Error(t, old.WindDown(ended), "a tool is running")
	close(pay.release)
	require.NoError(t, errors.Join(old.WindDown(t.Context()), old.Close()))
	model.next().say("done")
	model.next().say("done")
	for _, thread := range []string{thinking, paying} {
		next.rests(thread, engine.ThreadIdle)
		assert.Equal(t, []engine.RunStatus{engine.RunSuccess}, next.runStatuses(thread))
	}
	assert.Equal(t, 1, pay.count())
}

func TestACopyThatComesBackAfterItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	url := dbtest.Postgres(t)
	link, model, pay := dbtest.NewLink(t, url), newPuppet(t), newProbe("pay")
	paused := newRigWith(t, engine.Config{DB: link.URL, Agents: []*agent.Agent{solo(model, pay.Tool)}, Lease: shortLease})
	thread, late := paused.start("go"), model.next()
	deleted, lateToo := paused.start("go"), model.next()
	silent, unanswered := paused.start("go"), model.next()

	thaw := link.Freeze()
	defer thaw()
	late.call(call("pay"))
	lateToo.say("late")
	other := paused.beside(func(c *engine.Config) { c.DB = url })
	for range 3 {
		model.next().say("taken over")
	}
	for _, id := range []string{thread, deleted, silent} {
		other.rests(id, engine.ThreadIdle)
	}
	require.NoError(t, other.DeleteThread(other.ctx, deleted))
	events := must(other.Events(other.ctx, thread, 0, 0))

	thaw()
	for _, turn := range []*turn{late, lateToo, unanswered} {
		receive(t, turn.ctx.Done())
	}
	assert.Zero(t, pay.count())
	assert.Equal(t, events, must(other.Events(other.ctx, thread, 0, 0)))

	require.NoError(t, other.Close())
	paused.send(thread, "again", engine.Enqueue)
	assert.Equal(t, []string{"human: go", "ai: taken over", "human: again"}, model.next().lines(), "it works again, from what the other saved")
}

func TestALostSignalOnlyDelays(t *testing.T) {
	t.Parallel()
	url := dbtest.Postgres(t)
	link, model := dbtest.NewLink(t, url), newPuppet(t)
	worker := newRigWith(t, engine.Config{DB: link.URL, Agents: []*agent.Agent{solo(model)}, Lease: 2 * shortLease})
	web := worker.beside(func(c *engine.Config) { c.DB, c.NoRuns = url, true })
	run := must(web.Start(web.ctx, engine.Input{Agent: "solo", Text: "go"}))
	turn := model.next()
	idle := must(web.CreateThread(web.ctx, engine.NewThread{Agent: "solo"})).ID
	watch, stop := worker.Watch(idle)
	defer stop()

	thaw := link.Freeze()
	defer thaw()
	dbtest.Exec(t, url, `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
		WHERE application_name = current_schema() AND query ILIKE 'listen%'`)
	require.NoError(t, web.CancelRun(web.ctx, run.ID, engine.Interrupt))
	web.send(idle, "hello", engine.Enqueue)
	thaw()

	receive(t, watch)
	receive(t, turn.ctx.Done())
	assert.Equal(t, "hello", model.next().last().Text)
	web.rests(run.ThreadID, engine.ThreadStopped)
}

func TestARunWhoseCommitsAreCutOffDoesEachThingOnce(t *testing.T) {
	t.Parallel()
	for _, deliver := range []bool{true, false} {
		link, model, pay := dbtest.NewLink(t, dbtest.Postgres(t)), newPuppet(t), newProbe("pay")
		r := newRigWith(t, engine.Config{DB: link.URL, Agents: []*agent.Agent{solo(model, pay.Tool)}})
		thread := r.start("go")
		first := model.next()
		link.CutAtCommit("pay done", deliver)
		first.call(call("pay"))
		last := model.next()
		require.True(t, link.HasCut())
		link.CutAtCommit("the last word", deliver)
		last.say("the last word")
		r.rests(thread, engine.ThreadIdle)
		require.True(t, link.HasCut())
		assert.Equal(t, []string{"human: go", "ai: [pay]", "tool: pay done", "ai: the last word"}, r.lines(thread))
		assert.Len(t, must(r.History(r.ctx, thread, engine.HistoryQuery{})), 4)
	}
}

func TestCopiesOutlastARestartOfTheDatabaseThatIsLongerThanTheLease(t *testing.T) {
	t.Parallel()
	server, model, pay := dbtest.NewServer(t), newPuppet(t), heldProbe("pay")
	worker := newRigWith(t, engine.Config{DB: server.URL, Agents: []*agent.Agent{solo(model, pay.Tool)}, Lease: shortLease})
	thinking := worker.start("think")
	model.next()
	worker.restart() // a run that was resumed reads more than a new one
	thought := model.next()
	paying := worker.start("pay")
	model.next().call(call("pay"))
	receive(t, pay.entered)
	other := worker.beside(func(*engine.Config) {})

	server.Stop("immediate")
	thought.say("thought meanwhile")
	require.Error(t, other.Ping(t.Context()))
	require.Error(t, engine.StorageFault(second(other.Send(t.Context(), thinking, engine.Input{Text: "refused"}))))
	require.Eventually(t, func() bool { return len(worker.Alerts()) == 1 }, patience, 10*time.Millisecond)
	time.Sleep(shortLease) // the outage's length is the point
	server.Start()

	require.Eventually(t, func() bool { return len(worker.Alerts())+len(other.Alerts()) == 0 }, patience, 10*time.Millisecond)
	dbtest.Exec(t, server.URL, "INSERT INTO copies VALUES ('dead', 0, 'epoch')")
	require.Eventually(t, func() bool { return other.count("copies WHERE id = 'dead'") == 0 }, patience, 10*time.Millisecond, "they look for dead copies again")
	close(pay.release)
	model.next().say("paid")
	other.rests(paying, engine.ThreadIdle)
	other.rests(thinking, engine.ThreadIdle)
	assert.Equal(t, []string{"human: pay", "ai: [pay]", "tool: pay done", "ai: paid"}, other.lines(paying))
	assert.Equal(t, []string{"human: think", "ai: thought meanwhile"}, other.lines(thinking))
	assert.Equal(t, 3, dbtest.Value[int](t, server.URL, "SELECT sum(attempts) FROM runs"), "no lease ended")

	other.send(thinking, "more", engine.Enqueue)
	last := model.next()
	server.Stop("fast")
	last.say("unsaved")
	require.NoError(t, errors.Join(worker.Close(), other.Close()), "neither waits for the database")
}

func TestAToolResultWithANulComesBackTheSame(t *testing.T) {
	t.Parallel()
	const text = "before\x00after \uffff00"
	dump := tool.New("dump", "", func(context.Context, noArgs) (string, error) { return text, nil })
	model := newPuppet(t)
	r := newRig(t, solo(model, dump))
	thread := r.start(text)
	model.next().call(call("dump"))
	model.next().fail(errors.New(text))
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, text)
	r.restart()
	assert.Equal(t, []string{"human: " + text, "ai: [dump]", "tool: " + text}, r.lines(thread))
	assert.Len(t, must(r.Threads(r.ctx, engine.ThreadQuery{Search: "before"})), 1)
	require.ErrorIs(t, second(r.Thread(r.ctx, "\x00")), engine.ErrNotFound)
	require.ErrorIs(t, r.PutItem(r.ctx, []string{"a"}, strings.Repeat("k", 3000), []byte(`{}`)), engine.ErrInvalid)
}
