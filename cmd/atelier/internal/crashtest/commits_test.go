package crashtest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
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
)

// TestEveryCommit finds a change that is split over two commits, between which a random kill seldom falls.
// The write-ahead log, cut after any commit, is what a crash at that point would have left.
func TestEveryCommit(t *testing.T) {
	first := openErrand(t, filepath.Join(t.TempDir(), "atelier.db"))
	run, err := first.Start(t.Context(), engine.Input{Agent: "lead", Text: "delegate"})
	require.NoError(t, err)
	acknowledged := first.logSize()
	first.finish(t, run.ThreadID)
	file, err := os.ReadFile(first.db)
	require.NoError(t, err)
	log, err := os.ReadFile(first.db + "-wal")
	require.NoError(t, err)

	// The commit that was the last as the message was acknowledged, and all later ones.
	ends := commitEnds(t, log)
	from, exact := slices.BinarySearch(ends, acknowledged)
	if !exact {
		from--
	}
	for i, end := range ends[from:] {
		t.Run(fmt.Sprint("a crash after commit ", i+1), func(t *testing.T) {
			db := filepath.Join(t.TempDir(), "atelier.db")
			require.NoError(t, os.WriteFile(db, file, 0o600))
			require.NoError(t, os.WriteFile(db+"-wal", log[:end], 0o600))
			next := openErrand(t, db)
			next.finish(t, run.ThreadID)
			if end >= first.paidAt.Load() {
				assert.Zero(t, next.payments.Load(), neverTwice)
			}
			assert.LessOrEqual(t, next.payments.Load(), int64(1), neverTwice)
		})
	}
}

// commitEnds returns the length of a write-ahead log after each commit. See sqlite.org/fileformat.html.
func commitEnds(t *testing.T, log []byte) (ends []int64) {
	const header, frameHeader, checkpointAt = 32, 24, 1000
	frame := frameHeader + int(binary.BigEndian.Uint32(log[8:]))
	require.Less(t, len(log), checkpointAt*frame, "SQLite has moved the log into the file: shorten the errand")
	for at := header; at+frame <= len(log); at += frame {
		if binary.BigEndian.Uint32(log[at+4:]) != 0 {
			ends = append(ends, int64(at+frame))
		}
	}
	return ends
}

// errand is an engine whose lead starts a task, which pays once a person has approved.
type errand struct {
	*engine.Engine
	db string
	// paidAt is the log's size at the last of the payments.
	payments, paidAt atomic.Int64
}

func (e *errand) logSize() int64 {
	info, err := os.Stat(e.db + "-wal")
	if err != nil {
		return 0
	}
	return info.Size()
}

func openErrand(t *testing.T, db string) *errand {
	e := &errand{db: db}
	pay := tool.New("pay", "Pays.", func(context.Context, struct{}) (string, error) {
		e.paidAt.Store(e.logSize())
		e.payments.Add(1)
		return "paid", nil
	})
	calling := func(name, args string) llm.Model {
		return scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return m.Role == llm.AI }) {
				return scripted.Say("noted"), nil
			}
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(name, args)}}, nil
		})
	}
	payer, err := agent.New(agent.Config{
		Name: "payer", Description: "Pays.", Model: calling("pay", `{}`), Tools: []tool.Tool{pay}, Gates: map[string]agent.Gate{"pay": {}},
	})
	require.NoError(t, err)
	boss, err := agent.New(agent.Config{
		Name: "lead", Model: calling(start, `{"description":"pay","subagent_type":"payer"}`), Subagents: []agent.Subagent{{Agent: payer, Async: true}},
	})
	require.NoError(t, err)
	e.Engine, err = engine.Open(t.Context(), engine.Config{DB: db, Agents: []*agent.Agent{boss}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

// finish answers each request once all is at rest, and then checks the lead's conversation.
func (e *errand) finish(t *testing.T, thread string) {
	ctx := t.Context()
	for {
		require.Eventually(t, func() bool {
			idle, err := e.Idle(ctx)
			return idle && err == nil
		}, patience, 5*time.Millisecond, "the runs do not come to rest")
		pending, err := e.Requests(ctx, engine.RequestQuery{Status: engine.RequestPending})
		require.NoError(t, err)
		if len(pending) == 0 {
			break
		}
		value := map[string]string{"tool_approval": `{"type":"approve"}`, "unknown_outcome": `{"result":"paid"}`}[pending[0].Type]
		_, err = e.Answer(ctx, pending[0].ThreadID, engine.Answer{RequestID: pending[0].ID, Value: json.RawMessage(value)})
		require.NoError(t, err, "%s", pending[0].Value)
	}

	tasks, err := e.Tasks(ctx, thread)
	require.NoError(t, err, onDisk)
	assert.Len(t, tasks, 1, notRepeated)
	asked, err := e.Requests(ctx, engine.RequestQuery{Status: engine.RequestAnswered})
	require.NoError(t, err)
	head, err := e.Snapshot(ctx, thread, "")
	require.NoError(t, err)
	messages, err := agent.Messages.Get(head.State)
	require.NoError(t, err)
	var told []string
	for i, m := range messages {
		if n := m.Extra.Notification; n != nil {
			told = append(told, n.Status)
		}
		assert.False(t, i > 0 && m.Role == llm.AI && messages[i-1].Role == llm.AI, "%s: the lead replied again, with nothing new to read", toldOnce)
	}
	assert.Equal(t, append(slices.Repeat([]string{"waiting"}, len(asked)), "success"), told, toldOnce)
	assert.Equal(t, llm.AI, messages[len(messages)-1].Role, toldOnce)
}
