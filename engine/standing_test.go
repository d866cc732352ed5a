package engine_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// edges are the states with which a run began and ended. Its stream has them, so they must never change.
func (r *rig) edges(run engine.Run) (states [2]string) {
	must(r.Wait(r.ctx, run.ID))
	for i := range states {
		states[i] = string(must(json.Marshal(must(r.RunStanding(r.ctx, run.ID, i == 1)).State)))
	}
	return states
}

func TestALaterStopLeavesARunsEdgesAsTheyWere(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	stopAfter := func(run engine.Run, text string) [2]string {
		model.next().emit(llm.Chunk{Text: text})
		require.NoError(t, r.Stop(r.ctx, run.ThreadID))
		return r.edges(run)
	}
	first := must(r.Start(r.ctx, engine.Input{Agent: "solo", Text: "go"}))
	ofFirst := stopAfter(first, "Once")
	assert.Contains(t, ofFirst[1], "Once")
	second := must(r.Continue(r.ctx, first.ThreadID))
	ofSecond := stopAfter(second, "Twice")
	assert.Equal(t, ofFirst[1], ofSecond[0])
	assert.Contains(t, ofSecond[1], "Twice")

	must(r.Continue(r.ctx, first.ThreadID))
	model.next().say("The end.")
	r.rests(first.ThreadID, engine.ThreadIdle)
	r.restart()
	assert.Equal(t, ofFirst, r.edges(first))
	assert.Equal(t, ofSecond, r.edges(second))
}

func TestLaterWritesToItsStepLeaveARunsEdgesAsTheyWere(t *testing.T) {
	t.Parallel()
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: calling(writing("/early", "b"), editing("/early", "b", "c")), DefaultTools: true, Gates: map[string]agent.Gate{"edit_file": {}},
	}))
	paused := must(r.Start(r.ctx, engine.Input{Agent: "solo", Text: "go"}))
	ofPaused := r.edges(paused)
	assert.Contains(t, ofPaused[1], `"files":{"/early"`)

	must(r.UpdateState(r.ctx, paused.ThreadID, engine.Fork{Update: graph.Update{agent.Files.Put("/by-hand", files.NewFile([]byte("x")))}}))
	answered := must(r.Submit(r.ctx, paused.ThreadID, engine.Order{
		Answers: []engine.Answer{{RequestID: r.pending(paused.ThreadID, 1)[0].ID, Value: json.RawMessage(approve)}},
		Input:   engine.Input{Update: graph.Update{agent.Messages.Add(llm.Message{ID: "aside", Role: llm.Human, Text: "By the way."})}},
	}))
	began := r.edges(answered)[0]
	assert.Contains(t, began, `"/by-hand"`)
	assert.Contains(t, began, "By the way.")
	assert.Contains(t, began, `"content":"b"`, "the edit came later")
	assert.Equal(t, ofPaused, r.edges(paused))
}

func TestAnAnswersFileOutlastsTheNextAnswersInItsRunsEdges(t *testing.T) {
	t.Parallel()
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: calling(writing("/a", "a"), writing("/b", "b")), DefaultTools: true, Gates: map[string]agent.Gate{"write_file": {}},
	}))
	paused := must(r.Start(r.ctx, engine.Input{Agent: "solo", Text: "go"}))
	r.edges(paused)
	requests := r.pending(paused.ThreadID, 2)
	answerWith := func(request engine.Request, content string) engine.Run {
		return must(r.Submit(r.ctx, paused.ThreadID, engine.Order{
			Answers: []engine.Answer{{RequestID: request.ID, Value: json.RawMessage(approve)}},
			Input:   engine.Input{Update: graph.Update{agent.Files.Put("/note", files.NewFile([]byte(content)))}},
		}))
	}
	first := answerWith(requests[0], "the first note")
	ofFirst := r.edges(first)
	assert.Contains(t, ofFirst[1], "the first note")
	assert.Contains(t, r.edges(answerWith(requests[1], "the second note"))[1], "the second note")
	assert.Equal(t, ofFirst, r.edges(first))
}
