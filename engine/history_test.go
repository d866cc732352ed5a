package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// before returns the newest checkpoint whose step starts with the node.
func (r *rig) before(thread, node string) engine.Checkpoint {
	r.t.Helper()
	history := must(r.History(r.ctx, thread, engine.HistoryQuery{}))
	at := slices.IndexFunc(history, func(c engine.Checkpoint) bool { return len(c.Next) > 0 && c.Next[0].Node == node })
	require.GreaterOrEqual(r.t, at, 0)
	return history[at]
}

func (r *rig) eventsOf(thread string, kind engine.EventType) []engine.Event {
	return slices.DeleteFunc(must(r.Events(r.ctx, thread, 0, 0)), func(e engine.Event) bool { return e.Type != kind })
}

func TestAForkAsksAgainAndLeavesTheOldBranch(t *testing.T) {
	t.Parallel()
	refund := newProbe("refund")
	r := newRig(t, gated("solo", calling(call("refund")), refund.Tool))
	thread := r.start("go")
	first := r.pending(thread, 1)[0]
	r.answer(first, approve)
	r.rests(thread, engine.ThreadIdle)
	oldHead, oldLines := must(r.Snapshot(r.ctx, thread, "")), r.lines(thread)
	point := r.before(thread, agent.ToolsNode)
	assert.Equal(t, oldLines[:2], linesOf(must(agent.Messages.Get(must(r.Snapshot(r.ctx, thread, point.ID)).State))))

	must(r.RunFrom(r.ctx, thread, point.ID))
	r.rests(thread, engine.ThreadWaiting)
	abandoned := r.pending(thread, 1)[0]
	must(r.RunFrom(r.ctx, thread, point.ID))
	assert.Equal(t, engine.RequestSuperseded, r.statusOf(abandoned))
	again := r.pending(thread, 1)[0]
	assert.NotContains(t, []string{first.CallID, abandoned.CallID}, again.CallID)
	r.answer(again, `{"type":"respond","message":"by hand"}`)
	r.rests(thread, engine.ThreadIdle)
	r.restart()

	assert.Equal(t, "ai: by hand", r.lastLine(thread))
	assert.Equal(t, 1, refund.count())
	assert.Equal(t, oldLines, linesOf(must(agent.Messages.Get(must(r.Snapshot(r.ctx, thread, oldHead.ID)).State))))
	fork := r.before(thread, agent.ToolsNode)
	assert.Equal(t, engine.SourceFork, fork.Source)
	assert.Equal(t, point.ID, fork.ParentID)
}

func TestAForkInsideASubgraphRunsOnlyWhatFollows(t *testing.T) {
	t.Parallel()
	var a, b, c, sibling, after atomic.Int32
	inner := newGraph(line("inner", mark("a", &a), mark("b", &b), mark("c", &c)))
	middle := newGraph(line("middle", invoker("down", inner)))
	config := abreast(invoker("delegate", middle), mark("sibling", &sibling))
	config.Nodes = append(config.Nodes, mark("after", &after))
	config.Edges = append(config.Edges, graph.Edge{From: "delegate", To: "after"})
	r := graphRig(t, config)
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	for forks := int32(1); forks <= 2; forks++ { // the second starts from the first one's own checkpoint
		point := r.before(thread, "c")
		assert.Regexp(t, `^delegate:[^|]+\|down:[^|]+$`, point.Namespace)
		must(r.RunFrom(r.ctx, thread, point.ID))
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, []string{"a", "b", "c", "sibling", "after"}, r.trail(thread))
		assert.Equal(t, []int32{1, 1, 1 + forks, 1, 1 + forks}, []int32{a.Load(), b.Load(), c.Load(), sibling.Load(), after.Load()})
	}
}

func TestABusyThreadCannotBeForked(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("go")
	model.next()
	assert.ErrorIs(t, second(r.RunFrom(r.ctx, thread, r.before(thread, agent.ModelNode).ID)), engine.ErrConflict)
}

func TestHistoryIsPagedAndItsIDsRise(t *testing.T) {
	t.Parallel()
	r := graphRig(t, counting(300, 0))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	r.restart()

	var all []engine.Checkpoint
	for query := (engine.HistoryQuery{Limit: 70}); ; query.Before = all[len(all)-1].ID {
		page := must(r.History(r.ctx, thread, query))
		if len(page) == 0 {
			break
		}
		all = append(all, page...)
	}
	require.Len(t, all, 301)
	for i, c := range all[:300] {
		assert.Greater(t, c.ID, all[i+1].ID)
		assert.Equal(t, all[i+1].ID, c.ParentID)
		assert.Equal(t, i == 0, c.Head)
	}
	assert.Equal(t, 200, all[100].Step)
	assert.Equal(t, 200, must(total.Get(must(r.Snapshot(r.ctx, thread, all[100].ID)).State)))
}

func TestEveryKindOfKeyIsRebuiltWithoutItsGraph(t *testing.T) {
	t.Parallel()
	type item struct{ ID, Text string }
	items := graph.NewList("items", func(i item) string { return i.ID })
	files := graph.NewMap[string]("files")
	long := strings.Repeat("x", 100)
	writing := func(name string, update ...graph.Write) graph.Node {
		return graph.Node{Name: name, Run: func(context.Context, *graph.Call) (graph.Update, error) { return update, nil }}
	}
	config := line("keys",
		writing("one", items.Add(item{"a", "1"}), items.Add(item{"b", "2"}), items.Add(item{"c", "3"}), files.Put("p", long), files.Put("q", "old"), total.Write(2)),
		writing("two", items.Add(item{"a", long}), items.Delete("b"), items.Delete("z"), files.Delete("p"), files.Put("q", "new"), total.Write(3), label.Write(long)))
	config.Keys = []graph.Key{items, files, total, label}
	r := newRig(t, agent.FromGraph(must(graph.New(config)), ""))
	run := must(r.Start(r.ctx, engine.Input{Agent: "keys", Update: graph.Update{total.Write(1)}}))
	r.rests(run.ThreadID, engine.ThreadIdle)

	want := fmt.Sprintf(`{"items":[{"ID":"a","Text":%q},{"ID":"c","Text":"3"}],"files":{"q":"new"},"total":6,"label":%[1]q}`, long)
	assert.JSONEq(t, want, string(must(json.Marshal(must(r.Snapshot(r.ctx, run.ThreadID, "")).State))))
	r.restart(solo(nil))
	assert.JSONEq(t, want, string(must(json.Marshal(must(r.Snapshot(r.ctx, run.ThreadID, "")).State))))
	earlier := must(r.Snapshot(r.ctx, run.ThreadID, r.before(run.ThreadID, "two").ID)).State
	assert.Equal(t, map[string]string{"p": long, "q": "old"}, must(files.Get(earlier)))
}

func TestAConversationKeepsItsLastEntries(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(calling(call("work")), newProbe("work").Tool))
	thread := r.start("one")
	must(r.Wait(r.ctx, r.send(thread, "two", engine.Enqueue).ID))
	conversation := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{Limit: 2}))
	assert.Equal(t, 5, conversation.Earlier, "the first turn's four messages, and the second question")
	require.Len(t, conversation.Entries, 2)
	assert.Equal(t, "work done", conversation.Entries[0].Tools[0].Result.Text)
	assert.Len(t, must(r.Events(r.ctx, thread, 0, 0)), int(conversation.Cursor))
}

func TestReadersThatComeAndGoSeeOneUnbrokenLog(t *testing.T) {
	t.Parallel()
	parent, child := newPuppet(t), newPuppet(t)
	r := newRig(t, boss("boss", parent, newAgent(agent.Config{Name: "child", Model: child})))
	thread := r.start("go")
	_, stopStalled := r.Watch(thread) // never reads
	defer stopStalled()

	var readers sync.WaitGroup
	logs := make([][]engine.Event, 3)
	for i := range logs {
		readers.Go(func() {
			for cursor := int64(0); ; {
				signal, stop := r.Watch(thread)
				events := must(r.Events(r.ctx, thread, cursor, 1+i*5))
				if len(events) == 0 {
					receive(t, signal)
				}
				stop()
				for _, event := range events {
					logs[i], cursor = append(logs[i], event), event.ID
					if event.Type == engine.EventRun && engine.RunStatus(event.Status).Ended() {
						return
					}
				}
			}
		})
	}
	var want []llm.Chunk
	burst := func(turn *turn) *turn {
		for range 500 {
			chunk := llm.Chunk{Text: fmt.Sprint(len(want))}
			want = append(want, chunk)
			turn.emit(chunk)
		}
		return turn
	}
	burst(parent.next()).call(ask("child"))
	burst(child.next()).say("report")
	burst(parent.next()).say("end")
	readers.Wait()

	var chunks []llm.Chunk
	inChild := 0
	for i, event := range logs[0] {
		assert.EqualValues(t, i+1, event.ID)
		chunks = append(chunks, event.Chunks...)
		if event.Namespace != "" {
			inChild += len(event.Chunks)
		}
	}
	assert.Equal(t, want, chunks)
	assert.Equal(t, 500, inChild)
	assert.Equal(t, logs[0], logs[1])
	assert.Equal(t, logs[0], logs[2])
}
