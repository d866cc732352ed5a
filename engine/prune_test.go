package engine_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/models/dbtest"
)

// prune checks on the way that a dry run changes nothing, and counts the same.
func (r *rig) prune(what engine.Pruning) engine.Pruned {
	r.t.Helper()
	what.DryRun = true
	foreseen := must(r.Prune(r.ctx, what))
	what.DryRun = false
	done := must(r.Prune(r.ctx, what))
	foreseen.BytesBefore, foreseen.BytesAfter, foreseen.NotShrunk = done.BytesBefore, done.BytesAfter, done.NotShrunk
	require.Equal(r.t, foreseen, done)
	return done
}

func everything() engine.Pruning {
	return engine.Pruning{ThreadsBefore: time.Now(), TokensBefore: time.Now()}
}

func (r *rig) has(thread string) bool {
	_, err := r.Thread(r.ctx, thread)
	return !errors.Is(err, engine.ErrNotFound)
}

func (r *rig) tokenEvents(thread string) []engine.Event {
	return must(r.LatestEvents(r.ctx, thread, engine.EventQuery{Type: engine.EventTokens}))
}

// trickle gives each word of a reply an event of its own.
func (r *rig) trickle(thread string, t *turn, words ...string) *turn {
	for _, word := range words {
		before := len(r.tokenEvents(thread))
		t.emit(llm.Chunk{Text: word})
		r.until(thread, func() bool { return len(r.tokenEvents(thread)) > before })
	}
	return t
}

func parrot() llm.Model {
	return scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		return scripted.Say(fmt.Sprint("heard ", len(req.Messages))), nil
	})
}

func (r *rig) finished(text string) string {
	return r.rests(r.start(text), engine.ThreadIdle).ID
}

func TestPruneGoesByTheLastChangeToAThreadOrItsForks(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(parrot()))
	old, forked, original := r.finished("old"), r.finished("forked"), r.finished("copied")
	cutoff := time.Now()
	first := must(r.History(r.ctx, forked, engine.HistoryQuery{}))
	must(r.Wait(r.ctx, must(r.RunFrom(r.ctx, forked, first[len(first)-1].ID)).ID))
	copied := must(r.CopyThread(r.ctx, original)).ID

	assert.Equal(t, 2, r.prune(engine.Pruning{ThreadsBefore: cutoff}).Threads)
	assert.False(t, r.has(old) || r.has(original))
	r.restart() // with nothing cached
	assert.Len(t, must(r.Branches(r.ctx, forked)), 2)
	for _, checkpoint := range first {
		assert.Equal(t, "forked", must(agent.Messages.Get(must(r.Snapshot(r.ctx, forked, checkpoint.ID)).State))[0].Text)
	}
	must(r.Wait(r.ctx, r.send(copied, "again", engine.Enqueue).ID))
	assert.Equal(t, []string{"human: copied", "ai: heard 1", "human: again", "ai: heard 3"}, r.lines(copied))
}

func TestPruneSparesATreeUntilItsTaskHasEnded(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 0)
	m.send(m.thread, "please", engine.Enqueue)
	m.trickle(m.thread, m.boss.next(), "On ", "it.").call(startTask("worker"))
	m.boss.next().say("started")
	m.rests(m.thread, engine.ThreadIdle)
	task := must(m.Tasks(m.ctx, m.thread))[0].ID
	spared := func(why string) {
		done := m.prune(everything())
		assert.Equal(t, []int{0, 1, 0}, []int{done.Threads, done.Spared, done.TokenEvents}, why)
	}
	turn := m.trickle(task, m.worker.next(), "I ", "will ", "pay.")
	spared("the task runs")
	turn.call(call("pay"))
	m.hears("waiting")
	spared("the task waits")

	beforeTheEnd := time.Now()
	m.answer(m.pending(m.thread, 1)[0], approve)
	m.worker.next().say("paid")
	m.hears("success")
	assert.Equal(t, 1, m.pay.count())
	done := m.prune(engine.Pruning{ThreadsBefore: beforeTheEnd})
	assert.Zero(t, done.Threads+done.Spared)
	done = m.prune(everything())
	assert.Equal(t, []int{1, 1, 0}, []int{done.Threads, done.Tasks, done.TokenEvents})
	assert.False(t, m.has(m.thread) || m.has(task))
}

func TestPruneSparesAWaitingRequestButNotTheTokensOfEarlierRuns(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, gated("solo", model, pay.Tool))
	thread := r.start("hello")
	r.trickle(thread, model.next(), "one ", "two ", "three").say("one two three")
	r.rests(thread, engine.ThreadIdle)
	r.send(thread, "pay", engine.Enqueue)
	r.trickle(thread, model.next(), "four ", "five").call(call("pay"))
	r.rests(thread, engine.ThreadWaiting)

	done := r.prune(everything())
	assert.Equal(t, []int{0, 1, 2, 1}, []int{done.Threads, done.Spared, done.TokenEvents, done.Runs})
	r.answer(r.pending(thread, 1)[0], approve)
	model.next().say("paid")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 1, pay.count())
}

func TestPrunedTokensLeaveRepliesDraftsAndTheTimeline(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("first")
	r.trickle(thread, model.next(), "one ", "two ", "three").say("one two three")
	r.rests(thread, engine.ThreadIdle)
	r.send(thread, "rolled back", engine.Enqueue)
	r.trickle(thread, model.next(), "never ", "kept")
	stopped := r.send(thread, "stopped", engine.Rollback)
	r.trickle(thread, model.next(), "half ", "a ", "reply")
	r.send(thread, "active", engine.Interrupt)
	active := r.trickle(thread, model.next(), "still ", "going")

	events := r.tokenEvents(thread)
	firstCall := events[len(events)-1].Subject
	lines, detail := r.lines(thread), must(r.CallDetail(r.ctx, thread, firstCall))
	conversation := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{}))
	halfRead := must(r.RunLog(r.ctx, stopped.ID))
	assert.Zero(t, r.prune(engine.Pruning{TokensBefore: events[len(events)-1].At}).TokenEvents)

	done := r.prune(engine.Pruning{TokensBefore: time.Now()})
	assert.Equal(t, []int{5, 3}, []int{done.TokenEvents, done.Runs})
	assert.Equal(t, lines, r.lines(thread))
	assert.Contains(t, lines, "ai: half a reply (stopped)")
	assert.Equal(t, conversation, must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})))
	assert.Equal(t, detail, must(r.CallDetail(r.ctx, thread, firstCall)))
	assert.Positive(t, detail.FirstToken)

	_, err := halfRead.Poll(r.ctx)
	require.ErrorContains(t, err, "were pruned while it was being read")
	log := must(r.RunLog(r.ctx, stopped.ID))
	assert.True(t, log.Pruned)
	assert.False(t, slices.ContainsFunc(must(log.Poll(r.ctx)), func(e engine.Event) bool { return e.Type == engine.EventTokens }))
	_, err = log.Poll(r.ctx)
	require.ErrorIs(t, err, io.EOF)

	active.say("still going")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: still going", r.lastLine(thread))
}

func TestAGapInAnotherRunsTokensDoesNotBreakALog(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("first")
	first := model.next()
	queued := r.send(thread, "second", engine.Enqueue)
	r.trickle(thread, first, "one ", "two").say("one two")
	r.trickle(thread, model.next(), "three ", "four")
	want := must(must(r.RunLog(r.ctx, queued.ID)).Poll(r.ctx))
	require.Equal(t, 1, r.prune(everything()).TokenEvents)
	assert.Equal(t, want, must(must(r.RunLog(r.ctx, queued.ID)).Poll(r.ctx)))
}

func TestPruneWaitsForAnUnsentNotice(t *testing.T) {
	t.Parallel()
	tried := make(chan struct{}, 100)
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		tried <- struct{}{}
	}))
	defer chat.Close()
	nightly := newAgent(agent.Config{Name: "solo", Model: parrot(), Schedules: []agent.Schedule{{Name: "nightly", Cron: "0 2 * * *", Message: "Report."}}})
	notify := engine.Notify{URL: chat.URL, Body: func(engine.Notice) json.RawMessage { return []byte(`{}`) }}
	r := newRigWith(t, engine.Config{Agents: []*agent.Agent{nightly}, Notify: notify})
	thread := must(r.RunSchedule(r.ctx, "solo", nightly.Config().Schedules[0].ID())).ThreadID
	receive(t, tried)
	assert.Equal(t, 1, r.prune(everything()).Spared)
	assert.True(t, r.has(thread))
}

// count reads a table beside the engine.
func (r *rig) count(table string) int {
	return dbtest.Value[int](r.t, r.config.DB, "SELECT count(*) FROM "+table)
}

func TestPruneFileErasesThreadsAndTheirPromptsAndKeepsWhatIsShared(t *testing.T) {
	t.Parallel()
	const private = "only-in-the-old-thread"
	model := newPuppet(t)
	old := newAgent(agent.Config{Name: "old", Prompt: private, Model: parrot(), Schedules: []agent.Schedule{{Cron: "0 2 * * *", Message: "Report."}}})
	r := newFileRig(t, old, newAgent(agent.Config{Name: "busy", Prompt: "Still needed.", Model: model}))
	r.finished(strings.Repeat(private, 50_000))
	r.rests(must(r.RunSchedule(r.ctx, "old", old.Config().Schedules[0].ID())).ThreadID, engine.ThreadIdle)
	require.NoError(t, r.PutItem(r.ctx, []string{"users"}, "ann", []byte(`{"likes":"tea"}`)))
	busy := must(r.Start(r.ctx, engine.Input{Agent: "busy", Text: "go"})).ThreadID
	model.next()
	_, err := engine.PruneFile(r.ctx, r.config.DB, everything())
	require.ErrorIs(t, err, engine.ErrInUse)
	require.NoError(t, r.Close())

	done := must(engine.PruneFile(r.ctx, r.config.DB, everything()))
	assert.Equal(t, []int{2, 1}, []int{done.Threads, done.Spared})
	file := must(os.ReadFile(r.config.DB))
	assert.False(t, bytes.Contains(file, []byte(private)))
	assert.EqualValues(t, len(file), done.BytesAfter)
	assert.Less(t, done.BytesAfter, done.BytesBefore-1_000_000)
	assert.Equal(t, []int{1, 1, 1}, []int{r.count("prompts"), r.count("items"), r.count("firings")})

	r.open()
	model.next().say("resumed")
	r.rests(busy, engine.ThreadIdle)
	r.rests(must(r.RunSchedule(r.ctx, "old", old.Config().Schedules[0].ID())).ThreadID, engine.ThreadIdle)
}

func TestPruneShrinksAnOpenFileOrSaysWhyNot(t *testing.T) {
	t.Parallel() // it waits out SQLite's patience with a reader
	r := newFileRig(t, solo(parrot()))
	r.finished(strings.Repeat("long ", 400_000))
	other := must(sql.Open("sqlite3", r.config.DB))
	defer func() { require.NoError(t, other.Close()) }()
	reading := must(other.BeginTx(r.ctx, nil))
	require.NoError(t, reading.QueryRowContext(r.ctx, "SELECT count(*) FROM threads").Scan(new(int)))

	done := r.prune(everything())
	assert.Equal(t, 1, done.Threads)
	assert.Contains(t, done.NotShrunk, "perhaps a backup: prune again later")
	require.NoError(t, reading.Rollback())
	done = r.prune(everything())
	assert.Empty(t, done.NotShrunk)
	assert.Equal(t, must(os.Stat(r.config.DB)).Size(), done.BytesAfter)
	assert.Less(t, done.BytesAfter, done.BytesBefore-2_000_000)
}

func TestPruneRewritesALargeOpenFileOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r := newFileRig(t, solo(parrot()))
	r.finished(strings.Repeat("long ", 400_000))
	db := must(sql.Open("sqlite3", r.config.DB+"?_synchronous=OFF"))
	_, err := db.ExecContext(r.ctx, "INSERT INTO items (namespace, key, value, created, updated) VALUES ('', 'large', zeroblob(200000000), 0, 0)")
	require.NoError(t, errors.Join(err, db.Close()))

	what := everything()
	unasked := r.prune(what)
	assert.Equal(t, 1, unasked.Threads)
	assert.Contains(t, unasked.NotShrunk, "prune again with --shrink")
	what.Shrink = true
	asked := r.prune(what)
	assert.Empty(t, asked.NotShrunk)
	assert.Less(t, asked.BytesAfter, unasked.BytesAfter-1_900_000)
}

func TestInputThatRacesAPruningIsRefusedOrKept(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: parrot()}), newAgent(agent.Config{Name: "held", Model: model}))
	threads := make([]string, 30)
	for i := range threads {
		threads[i] = r.finished("hello")
	}
	what, refusals := everything(), make([]error, len(threads))
	var racing sync.WaitGroup
	racing.Go(func() { must(r.Prune(r.ctx, what)) })
	for i, thread := range threads {
		_, refusals[i] = r.Send(r.ctx, thread, engine.Input{Agent: "held", Text: "again"})
	}
	racing.Wait()
	for i, thread := range threads {
		if refusals[i] != nil {
			require.ErrorIs(t, refusals[i], engine.ErrNotFound)
		}
		assert.Equal(t, refusals[i] == nil, r.has(thread))
	}
}
