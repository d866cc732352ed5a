package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
)

// steps returns all of a thread's, oldest first, read in small pages.
func (r *rig) steps(thread string) (steps []engine.Step) {
	for page, pages := 1, 1; page <= pages; page++ {
		tree := must(r.Tree(r.ctx, thread, engine.TreeQuery{Page: page, Size: 3}))
		steps, pages = append(steps, tree.Steps...), tree.Pages
	}
	slices.Reverse(steps)
	return steps
}

func TestSteppingFollowsTheWayToThePresent(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(echo("a")))
	thread := r.start("one")
	r.chat(thread, "two")
	r.fork(thread, r.editing(thread, 2, "2"))

	steps := r.steps(thread)
	name := func(id string) int { return slices.IndexFunc(steps, func(s engine.Step) bool { return s.ID == id }) }
	var got []string
	for _, s := range steps {
		place := must(r.Place(r.ctx, thread, s.ID))
		assert.Equal(t, s, place.Step)
		got = append(got, fmt.Sprint(s.Branch, s.Aside, linesOf(s.Messages), name(place.Previous), name(place.Next)))
	}
	assert.Equal(t, []string{
		"1 false [human: one] -1 1", "1 false [ai: a heard one] 0 2", "1 false [human: two] 1 4", "1 true [ai: a heard two] 2 -1",
		"2 false [human: 2] 2 5", "2 false [ai: a heard 2] 4 -1",
	}, got)
	assert.Equal(t, 2, must(r.Tree(r.ctx, thread, engine.TreeQuery{Around: steps[2].ID, Size: 3})).Page)
}

func TestAStepSaysThatThePromptChanged(t *testing.T) {
	t.Parallel()
	prompted := func(prompt string) *agent.Agent {
		return newAgent(agent.Config{Name: "solo", Model: echo("a"), Prompt: prompt})
	}
	r := newRig(t, prompted("Be brief."))
	thread := r.start("one")
	r.chat(thread, "two")
	r.restart(prompted("Be kind."))
	r.chat(thread, "three", "four")

	changed := slices.DeleteFunc(r.steps(thread), func(s engine.Step) bool { return s.Prompt == "" })
	require.Len(t, changed, 1)
	assert.Equal(t, []string{"ai: a heard three"}, linesOf(changed[0].Messages))
	assert.Equal(t, "Be brief.", must(r.Prompt(r.ctx, changed[0].EarlierPrompt)).System)
	assert.Equal(t, "Be kind.", must(r.Prompt(r.ctx, changed[0].Prompt)).System)
}

func TestASubagentsStepShowsItsChangeToTheFiles(t *testing.T) {
	t.Parallel()
	child := newAgent(agent.Config{Name: "child", DefaultTools: true, Model: calling(scripted.Call("write_file", `{"file_path":"/a.txt","content":"A"}`))})
	r := newRig(t, boss("boss", calling(ask("child")), child))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	var writers []string
	for _, step := range r.steps(thread) {
		for _, change := range must(r.Changes(r.ctx, thread, step.ID)) {
			if change.Key == "files" {
				writers = append(writers, step.Agent+" "+step.Ran[0].Label+" "+change.ID)
			}
		}
	}
	assert.Equal(t, []string{"child write_file /a.txt", "boss child /a.txt"}, writers)
}

func TestEveryStateOfALongThreadIsRebuiltAlike(t *testing.T) {
	t.Parallel()
	r := graphRig(t, counting(200, 0))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	r.restart()
	for _, c := range must(r.History(r.ctx, thread, engine.HistoryQuery{})) {
		require.Equal(t, c.Step, must(total.Get(must(r.Snapshot(r.ctx, thread, c.ID)).State)))
	}
}
