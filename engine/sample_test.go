package engine_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/models/dbtest"
)

var rewriteSample = flag.Bool("rewrite-sample", false, "write "+samplePath+" afresh")

const (
	samplePath = "testdata/format-1.db"
	sampleFix  = "If you changed the schema or what is stored in it, and format 1 has not been released, run `make sample-db` and commit " +
		"engine/" + samplePath + ". After its release, leave the file as it is, and add a migration."
)

// sampleRig has a boss who pays or delegates when told to, and a worker who pays. Paying is gated.
func sampleRig(t *testing.T) (*rig, *probe) {
	pay := newProbe("pay")
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		switch last := req.Messages[len(req.Messages)-1]; {
		case last.Extra.Notification != nil:
			return scripted.Say("the task is " + last.Extra.Notification.Status), nil
		case last.Text == "pay":
			return llm.Message{ToolCalls: []llm.ToolCall{call("pay")}}, nil
		case last.Text == "delegate":
			return llm.Message{ToolCalls: []llm.ToolCall{startTask("worker")}}, nil
		default:
			return scripted.Say("heard " + last.Text), nil
		}
	})
	return newFileRig(t, newAgent(agent.Config{
		Name: "boss", Model: model, Tools: []tool.Tool{pay.Tool}, Gates: map[string]agent.Gate{"pay": {}},
		Subagents: []agent.Subagent{{Agent: gated("worker", calling(call("pay")), pay.Tool), Async: true}},
	})), pay
}

func writeSample(t *testing.T) {
	r, _ := sampleRig(t)
	begin := func(thread, text string) {
		must(r.CreateThread(r.ctx, engine.NewThread{ID: thread, Agent: "boss"}))
		must(r.Wait(r.ctx, r.send(thread, text, engine.Enqueue).ID))
	}
	begin("waiting", "pay")
	begin("delegating", "delegate")
	r.becomes(must(r.Tasks(r.ctx, "delegating"))[0].ID, engine.TaskWaiting)
	r.rests("delegating", engine.ThreadIdle)
	begin("forked", "one")
	afterOne := must(r.Snapshot(r.ctx, "forked", "")).ID
	must(r.Wait(r.ctx, r.send("forked", "two", engine.Enqueue).ID))
	must(r.Wait(r.ctx, must(r.Submit(r.ctx, "forked", engine.Order{Checkpoint: afterOne, Input: engine.Input{Text: "deux"}})).ID))

	fresh := filepath.Join(t.TempDir(), "sample.db")
	require.NoError(t, engine.Backup(r.ctx, r.config.DB, fresh))
	require.NoError(t, errors.Join(os.MkdirAll("testdata", 0o755), os.WriteFile(samplePath, must(os.ReadFile(fresh)), 0o644)))
}

// schema is the database's tables and indexes, whatever their spacing.
func (r *rig) schema() []string {
	db := must(sql.Open("sqlite3", r.config.DB))
	var all string
	err := db.QueryRowContext(r.ctx, "SELECT group_concat(sql, ';' ORDER BY name) FROM sqlite_schema").Scan(&all)
	require.NoError(r.t, errors.Join(err, db.Close()))
	return strings.Split(strings.Join(strings.Fields(all), " "), ";")
}

func TestTheSampleOfFormat1OpensAndGoesOn(t *testing.T) {
	t.Parallel()
	if *rewriteSample {
		writeSample(t)
	}
	reachedTheEnd := false
	defer func() {
		if t.Failed() || !reachedTheEnd {
			t.Log(sampleFix)
		}
	}()
	r, pay := sampleRig(t)
	present := r.schema()
	require.NoError(t, r.Close())
	require.NoError(t, os.WriteFile(r.config.DB, must(os.ReadFile(samplePath)), 0o600))
	r.open()
	require.ElementsMatch(t, present, r.schema(), "the sample, once migrated, has another schema than a new database")
	r.carrySampleOn(pay)
	reachedTheEnd = true
}

func TestTheSampleGoesOnInPostgreSQL(t *testing.T) {
	t.Parallel()
	url := dbtest.Postgres(t)
	r, pay := sampleRig(t)
	require.ErrorIs(t, engine.CopyDB(r.ctx, r.config.DB, url), engine.ErrInUse)
	require.NoError(t, r.Close())
	file := r.config.DB
	require.NoError(t, os.WriteFile(file, must(os.ReadFile(samplePath)), 0o600))
	require.NoError(t, engine.CopyDB(r.ctx, file, url))
	for _, table := range append(dbtest.TablesWith(t, file, "thread_id"), "threads", "prompts") {
		assert.Equal(t, r.count(table), dbtest.Value[int](t, url, "SELECT count(*) FROM "+table), table)
	}
	require.ErrorContains(t, engine.CopyDB(r.ctx, file, url), "it already has threads")
	r.config.DB = url
	r.open()
	require.ErrorContains(t, engine.CopyDB(r.ctx, file, url), "stop every copy first")
	r.carrySampleOn(pay)
}

func (r *rig) carrySampleOn(pay *probe) {
	t := r.t
	r.answer(r.pending("waiting", 1)[0], approve)
	r.rests("waiting", engine.ThreadIdle)
	assert.Equal(t, []string{"human: pay", "ai: [pay]", "tool: pay done", "ai: heard pay done"}, r.lines("waiting"))

	request := r.pending("delegating", 1)[0]
	r.answer(request, approve)
	r.becomes(request.ThreadID, engine.TaskSuccess)
	r.rests("delegating", engine.ThreadIdle)
	assert.Equal(t, []string{"notice: worker waiting", "notice: worker success"}, r.notices("delegating"))
	assert.Equal(t, 2, pay.count())

	must(r.Wait(r.ctx, r.send("forked", "trois", engine.Enqueue).ID))
	var ends []string
	for _, branch := range must(r.Branches(r.ctx, "forked")) {
		ends = append(ends, strings.Join(linesOf(must(agent.Messages.Get(must(r.Snapshot(r.ctx, "forked", branch.Tip.ID)).State))), ", "))
	}
	assert.ElementsMatch(t, []string{
		"human: one, ai: heard one, human: two, ai: heard two",
		"human: one, ai: heard one, human: deux, ai: heard deux, human: trois, ai: heard trois",
	}, ends)
}
