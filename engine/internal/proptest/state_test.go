package proptest_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// TestMain fixes the seed and the number of cases, unless -rapid.seed and -rapid.checks give others.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "2024", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// trial is one thread, on the engine and in the model.
type trial struct {
	t      *rapid.T
	config engine.Config
	engine *engine.Engine
	thread string
	model  model
	waits  waits
	// ids has the engine's checkpoints, and requests its pending pauses, by the model's keys.
	ids, requests map[string]string
}

func TestStateRebuiltFromDeltasEqualsStateFoldedInMemory(t *testing.T) {
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		p := drawProgram(t, 0)
		r := &trial{t: t, model: model{&line{program: p}, map[string]*point{}}}
		r.config = engine.Config{DB: filepath.Join(tempDir(), "atelier.db"), DeferSync: true, Agents: []*agent.Agent{agent.FromGraph(p.build(), "")}}
		r.engine = must(engine.Open(t.Context(), r.config))
		defer func() { require.NoError(t, r.engine.Close()) }()
		r.thread = must(r.engine.CreateThread(t.Context(), engine.NewThread{Agent: "random"})).ID

		r.input()
		for turn := range rapid.IntRange(4, 16).Draw(t, "turns") {
			switch action := rapid.SampledFrom([]string{"answer", "fork", "answer", "restart", "answer", "input"}).Draw(t, "action"); {
			case action == "restart":
				r.restart()
			case action == "answer" && len(r.waits.pauses) > 0:
				r.answer(fmt.Sprint("answer ", turn))
			case action == "answer" && len(r.waits.breaks) > 0:
				r.pass()
			case action == "fork":
				r.fork()
			default:
				r.input()
			}
		}
		r.compare(slices.Sorted(maps.Keys(r.ids))...) // some from memory
		r.restart()
		r.compare(slices.Sorted(maps.Keys(r.ids))...) // all from the file
	})
}

func (r *trial) restart() {
	require.NoError(r.t, r.engine.Close())
	r.engine = must(engine.Open(r.t.Context(), r.config))
}

func (r *trial) input() {
	changes := append(writes.Draw(r.t, "input"), write{Kind: "append"})
	r.model.input(changes)
	r.settle(must(r.engine.Send(r.t.Context(), r.thread, engine.Input{Update: updateOf(changes)})))
}

func (r *trial) answer(text string) {
	key := rapid.SampledFrom(slices.Sorted(maps.Keys(r.waits.pauses))).Draw(r.t, "request")
	r.waits.pauses[key].answer = text
	r.settle(must(r.engine.Answer(r.t.Context(), r.thread, engine.Answer{RequestID: r.requests[key], Value: must(json.Marshal(text))}))[0])
}

func (r *trial) pass() {
	for _, p := range r.waits.breaks {
		p.held = false
	}
	r.settle(must(r.engine.Continue(r.t.Context(), r.thread)))
}

func (r *trial) fork() {
	key := rapid.SampledFrom(slices.Sorted(maps.Keys(r.ids))).Draw(r.t, "checkpoint")
	r.model.fork(r.model.points[key])
	r.settle(must(r.engine.RunFrom(r.t.Context(), r.thread, r.ids[key])))
}

// settle runs both sides until they rest, and checks that they have the same checkpoints and requests.
func (r *trial) settle(run engine.Run) {
	ctx := r.t.Context()
	r.waits = waits{pauses: map[string]*progress{}}
	want := engine.RunPaused
	if r.model.run(r.model.top, &r.waits) {
		want = engine.RunSuccess
	}
	run = must(r.engine.Wait(ctx, run.ID))
	require.Equal(r.t, want, run.Status, run.Error)

	keys, counts := map[string]string{}, map[string]int{}
	keyOfCall := func(id string) string {
		if id == "" {
			return ""
		}
		checkpoint, index := graph.SplitCallID(id)
		return fmt.Sprint(keys[checkpoint], "_", index)
	}
	r.ids, r.requests = map[string]string{}, map[string]string{}
	for _, c := range slices.Backward(must(r.engine.History(ctx, r.thread, engine.HistoryQuery{}))) {
		keys[c.ID] = fmt.Sprint(keyOfCall(graph.Caller(c.Namespace)), "#", counts[c.Namespace])
		r.ids[keys[c.ID]] = c.ID
		counts[c.Namespace]++
	}
	require.Equal(r.t, slices.Sorted(maps.Keys(r.model.points)), slices.Sorted(maps.Keys(r.ids)))

	pending := must(r.engine.Requests(ctx, engine.RequestQuery{Status: engine.RequestPending}))
	for _, request := range pending {
		if request.CallID != "" {
			r.requests[keyOfCall(request.CallID)] = request.ID
		}
	}
	require.Equal(r.t, slices.Sorted(maps.Keys(r.waits.pauses)), slices.Sorted(maps.Keys(r.requests)))
	require.Len(r.t, pending, len(r.waits.pauses)+len(r.waits.breaks))
	r.compare(r.model.top.head().key)
}

func (r *trial) compare(keys ...string) {
	for _, key := range keys {
		snapshot := must(r.engine.Snapshot(r.t.Context(), r.thread, r.ids[key]))
		require.Equal(r.t, r.model.points[key].state, read(snapshot.State), "checkpoint %s", key)
	}
}
