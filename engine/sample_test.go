package engine_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/host"
	"atelier/models/dbtest"
)

var rewriteSample = flag.Bool("rewrite-sample", false, "write "+samplePath+" afresh")

const (
	samplePath = "testdata/format-1.db"
	sampleFix  = "If you changed the schema or what is stored in it, and format 1 has not been released, run `make sample-db` and commit " +
		"engine/" + samplePath + ". After its release, leave the file as it is, and add a migration."
)

// A sampleCase is one kind of stored work. begin leaves it in the sample, and end carries it on from the frozen file.
type sampleCase struct {
	name       string
	begin, end func(*sample)
}

var sampleCases = []sampleCase{
	{"gate", (*sample).beginGate, (*sample).endGate},
	{"approval", (*sample).beginApproval, (*sample).endApproval},
	{"task", (*sample).beginTask, (*sample).endTask},
	{"fork", (*sample).beginFork, (*sample).endFork},
	{"fork in a subagent", (*sample).beginInnerFork, (*sample).endInnerFork},
	{"fork on another model", (*sample).beginOtherModel, (*sample).endOtherModel},
	{"mailbox", (*sample).beginMailbox, (*sample).endMailbox},
	{"subagents and files", (*sample).beginOffice, (*sample).endOffice},
	{"summary", (*sample).beginSummary, (*sample).endSummary},
	{"overflow", (*sample).beginOverflow, (*sample).endOverflow},
	{"middleware", (*sample).beginMiddleware, (*sample).endMiddleware},
	{"tool result", (*sample).beginResult, (*sample).endResult},
	{"breakpoints", (*sample).beginBreakpoints, (*sample).endBreakpoints},
	{"budget", (*sample).beginBudget, (*sample).endBudget},
	{"graph", (*sample).beginGraph, (*sample).endGraph},
	{"stop", (*sample).beginStop, (*sample).endStop},
	{"context", (*sample).beginContext, (*sample).endContext},
	{"message", (*sample).beginMessage, (*sample).endMessage},
	{"schedule", (*sample).beginSchedule, (*sample).endSchedule},
	{"webhook", (*sample).beginWebhook, (*sample).endWebhook},
	// These are under way when the sample is taken, as after a crash.
	{"form", (*sample).beginForm, (*sample).endForm},
	{"unknown outcome", (*sample).beginOutcome, (*sample).endOutcome},
	{"queue", (*sample).beginQueue, (*sample).endQueue},
}

// writeSample runs on synctest's clock, so the sample dates from 1 January 2000 whenever it is written.
func writeSample(t *testing.T) {
	s := newSample(t, true)
	for _, c := range sampleCases {
		c.begin(s)
	}
	fresh := filepath.Join(t.TempDir(), "sample.db")
	require.NoError(t, engine.Backup(s.ctx, s.config.DB, fresh))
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
		simulated(t, writeSample)
	}
	reachedTheEnd := false
	defer func() {
		if t.Failed() || !reachedTheEnd {
			t.Log(sampleFix)
		}
	}()
	r := newSample(t, false)
	present := r.schema()
	require.NoError(t, r.Close())
	require.NoError(t, os.WriteFile(r.config.DB, must(os.ReadFile(samplePath)), 0o600))
	r.open()
	require.ElementsMatch(t, present, r.schema(), "the sample, once migrated, has another schema than a new database")
	r.knowsEveryField()
	r.carryOn(t)
	reachedTheEnd = true
}

func TestTheSampleGoesOnInPostgreSQL(t *testing.T) {
	t.Parallel()
	url := dbtest.Postgres(t)
	r := newSample(t, false)
	require.ErrorIs(t, engine.CopyDB(r.ctx, r.config.DB, url), engine.ErrInUse)
	require.NoError(t, r.Close())
	file := r.config.DB
	require.NoError(t, os.WriteFile(file, must(os.ReadFile(samplePath)), 0o600))
	require.NoError(t, engine.CopyDB(r.ctx, file, url))
	for _, table := range append(dbtest.TablesWith(t, file, "thread_id"), "threads", "prompts") {
		assert.Equal(t, r.count(table), dbtest.Value[int](t, url, "SELECT count(*) FROM "+table), table)
	}
	require.ErrorContains(t, engine.CopyDB(r.ctx, file, url), "it already has threads")
	r.config.DB, r.config.Lease = url, 5*time.Second // the runs that were under way wait for part of a lease
	r.open()
	require.ErrorContains(t, engine.CopyDB(r.ctx, file, url), "stop every copy first")
	r.carryOn(t)
}

func (s *sample) carryOn(t *testing.T) {
	for _, c := range sampleCases {
		t.Run(c.name, func(t *testing.T) {
			s.t = t
			s.pay.runs.Store(0)
			c.end(s)
		})
	}
	s.t = t
}

// knows checks that T has a field for each member of the stored values. Decoding drops a renamed one without a word.
func knows[T any](r *rig, query string) {
	r.t.Helper()
	all := dbtest.Value[string](r.t, r.config.DB, "WITH stored(body) AS ("+query+") SELECT json_group_array(json(CAST(body AS TEXT))) FROM stored")
	decoder := json.NewDecoder(strings.NewReader(all))
	decoder.DisallowUnknownFields()
	var values []T
	if assert.NoError(r.t, decoder.Decode(&values), query) {
		assert.NotEmpty(r.t, values, query)
	}
}

// knowsEveryField covers the fields on which no case's end depends.
func (r *rig) knowsEveryField() {
	knows[engine.Event](r, "SELECT data FROM events")
	knows[host.Sent](r, "SELECT data -> 'sent' FROM events WHERE type = 'model'")
	knows[durable.Progress](r, "SELECT progress FROM calls")
	knows[[]durable.Target](r, "SELECT next FROM checkpoints")
	knows[durable.Flow](r, "SELECT flow FROM checkpoints WHERE flow != ''")
	knows[agent.Review](r, "SELECT value FROM requests WHERE kind = 'tool_approval'")
	knows[agent.Decision](r, "SELECT answer FROM requests WHERE kind = 'tool_approval' AND answer != ''")
	knows[agent.ApprovalRequest](r, "SELECT value FROM requests WHERE kind = 'approval_request'")
	knows[agent.Approval](r, "SELECT answer FROM requests WHERE kind = 'approval_request' AND answer != ''")
	knows[agent.Elicitation](r, "SELECT value FROM requests WHERE kind = 'elicitation'")
	knows[agent.Elicited](r, "SELECT answer FROM requests WHERE kind = 'elicitation' AND answer != ''")
	knows[agent.BudgetRequest](r, "SELECT value FROM requests WHERE kind = '"+agent.BudgetType+"'")
	knows[graph.UnknownOutcome](r, "SELECT value FROM requests WHERE kind = 'unknown_outcome'")
	knows[agent.Summary](r, "SELECT body FROM payloads WHERE CAST(body AS TEXT) -> 'cutoff_index' IS NOT NULL")
}
