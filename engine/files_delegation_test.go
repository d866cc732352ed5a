package engine_test

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/tool"
)

func TestASubagentsApprovalLapsesWhenItsInheritedWorkspaceMoves(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	lead := func(workspace string) *agent.Agent {
		return newAgent(agent.Config{Name: "lead", Model: model, DefaultTools: true, Workspace: workspace, Gates: map[string]agent.Gate{"delete": {}}})
	}
	scratch, live := folderWith(t, map[string]string{"data": "x"}), folderWith(t, map[string]string{"data": "x"})
	r := newRig(t, lead(scratch))
	thread := r.start("go")
	model.next().call(handTo(agent.GeneralPurpose))
	model.next().call(deleting("/data"))
	request := r.pending(thread, 1)[0]
	r.restart(lead(live))
	r.answer(request, approve)
	r.rests(thread, engine.ThreadWaiting)
	assert.NotEqual(t, request.ID, r.pending(thread, 1)[0].ID, "it asks again")
	assert.FileExists(t, filepath.Join(live, "data"))
}

func TestAForkedTaskCanReadTheLargeResultsThatItsConversationNames(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	big := tool.New("big", "", func(context.Context, noArgs) (string, error) { return strings.Repeat("row\n", 30_000), nil })
	worker := newAgent(agent.Config{Name: "worker", Model: model, DefaultTools: true})
	d := newDesk(t, agent.Config{Tools: []tool.Tool{big}, Subagents: []agent.Subagent{{Agent: worker, Async: true, Mode: agent.Fork}}})
	d.one(call("big"))
	d.one(startTask("worker"))
	turn := model.next()
	named := regexp.MustCompile(`/large_tool_results/[\w-]+`).FindString(strings.Join(turn.lines(), "\n"))
	require.NotEmpty(t, named)
	turn.call(reading(named))
	assert.Contains(t, model.next().last().Text, "1  row")
}

func TestAForkInsideASubagentDoesNotGetItsLaterEditBackFromASibling(t *testing.T) {
	t.Parallel()
	o := newOffice(t, agent.Config{})
	o.one(writing("/f", "L R"))
	o.begin(ask("left"), ask("right"))
	right := o.right.next()
	o.left.next().call(editing("/f", "L", "L+left"))
	o.left.next().say("done")
	right.call(editing("/f", "R", "R+right"))
	o.right.next().say("done")
	o.end()

	head := must(o.Snapshot(o.ctx, o.thread, "")).ID
	_, err := o.RunFrom(o.ctx, o.thread, o.modelTurn("left")) // before its edit
	require.ErrorIs(t, err, engine.ErrConflict)
	require.ErrorContains(t, err, "a change to /f")
	assert.Equal(t, head, must(o.Snapshot(o.ctx, o.thread, "")).ID)

	must(o.RunFrom(o.ctx, o.thread, o.modelTurn("right"))) // nothing was built on this one's
	o.right.next().call(editing("/f", "R", "R+right"))
	o.right.next().say("done")
	o.end()
	assert.Equal(t, "L+left R+right", o.content("/f"))
}
