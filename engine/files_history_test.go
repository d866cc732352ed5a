package engine_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// office is a desk with two inline subagents, left and right, whose tool pay is gated.
type office struct {
	*desk
	left, right *puppet
}

func newOffice(t *testing.T, config agent.Config) *office {
	o := &office{left: newPuppet(t), right: newPuppet(t)}
	for name, model := range map[string]*puppet{"left": o.left, "right": o.right} {
		config.Subagents = append(config.Subagents, agent.Subagent{AsTool: true, Agent: newAgent(agent.Config{
			Name: name, Model: model, DefaultTools: true, Tools: []tool.Tool{newProbe("pay").Tool}, Gates: map[string]agent.Gate{"pay": {}},
		})})
	}
	o.desk = newDesk(t, config)
	return o
}

// stateFiles returns the contents of the files in the state at a checkpoint, or at present.
func (d *desk) stateFiles(checkpoint string) map[string]string {
	contents := map[string]string{}
	for path, file := range must(agent.Files.Get(must(d.Snapshot(d.ctx, d.thread, checkpoint)).State)) {
		contents[path] = file.Content
	}
	return contents
}

func TestSubagentsShareOneLiveSetOfFiles(t *testing.T) {
	t.Parallel()
	o := newOffice(t, agent.Config{})
	o.all(writing("/plan", "old"), writing("/scrap", "x"))
	o.begin(ask("left"), ask("right"))
	idle := o.right.next()
	o.left.next().call(writing("/plan", "new"), deleting("/scrap"))
	o.left.next().say("rewritten")
	assert.Equal(t, map[string]string{"/plan": "new"}, o.stateFiles(""), "before the step has ended")

	idle.call(reading("/plan"))
	turn := o.right.next()
	assert.Equal(t, "1  new", turn.last().Text)
	turn.say("I end last, and undo nothing")
	o.end()
	o.restart()
	assert.Equal(t, map[string]string{"/plan": "new"}, o.stateFiles(""))
	assert.Equal(t, "/memories/\n/plan", o.one(listing("/")))
}

func TestSubagentsThatEditOneFileAtOnceLoseNoEdit(t *testing.T) {
	t.Parallel()
	for _, workspace := range []string{"", t.TempDir()} {
		o := newOffice(t, agent.Config{Workspace: workspace})
		o.one(writing("/f", "L R"))
		o.begin(ask("left"), ask("right"))
		left, right := o.left.next(), o.right.next()
		left.call(slices.Repeat([]llm.ToolCall{editing("/f", "L", "lL")}, 15)...)
		right.call(slices.Repeat([]llm.ToolCall{editing("/f", "R", "rR")}, 15)...)
		o.left.next().say("done")
		o.right.next().say("done")
		o.end()
		o.restart()
		assert.Equal(t, strings.Repeat("l", 15)+"L "+strings.Repeat("r", 15)+"R", o.content("/f"))
	}
}

func TestAgentsThatAreNodesShareFilesThatABranchCanRead(t *testing.T) {
	t.Parallel()
	node := func(name string, c llm.ToolCall) graph.Node {
		return sharing(newAgent(agent.Config{Name: name, Model: calling(c), DefaultTools: true}))
	}
	r := graphRig(t, graph.Config{
		Name: "flow", Keys: []graph.Key{agent.Messages},
		Nodes: []graph.Node{node("author", writing("/f", "draft")), node("editor", editing("/f", "draft", "final"))},
		Edges: []graph.Edge{{From: graph.Start, To: "author"}},
		Branches: []graph.Branch{{From: "author", To: []string{"editor", graph.End}, Choose: func(s graph.State) ([]graph.Target, error) {
			written, err := agent.Files.Get(s)
			if written["/f"].Content != "draft" {
				return graph.To(graph.End), err
			}
			return graph.To("editor"), err
		}}},
	})
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	r.restart()
	assert.Equal(t, "final", string(must(r.ReadFile(r.ctx, thread, "/f"))))
}

// pause has the subagent left write /draft and then wait for a person.
func (o *office) pause() engine.Request {
	o.begin(ask("left"))
	o.left.next().call(writing("/draft", "one"))
	o.left.next().call(call("pay"))
	o.rests(o.thread, engine.ThreadWaiting)
	return o.pending(o.thread, 1)[0]
}

func TestASubagentsFilesOutlastItsPause(t *testing.T) {
	t.Parallel()
	t.Run("through a restart and the answer", func(t *testing.T) {
		o := newOffice(t, agent.Config{})
		request := o.pause()
		o.restart()
		assert.Equal(t, "one", o.content("/draft"))
		o.answer(request, approve)
		o.left.next().say("paid")
		o.end()
		assert.Equal(t, map[string]string{"/draft": "one"}, o.stateFiles(""))
	})
	t.Run("when new input overtakes it", func(t *testing.T) {
		o := newOffice(t, agent.Config{})
		o.pause()
		assert.Equal(t, "1  one", o.one(reading("/draft")))
	})
}

func TestARollbackUndoesItsOwnRunsFilesAndNoMemory(t *testing.T) {
	t.Parallel()
	o := newOffice(t, agent.Config{})
	o.answer(o.pause(), approve)
	o.left.next().call(editing("/draft", "one", "two"), writing("/memories/kept", "x"))
	o.left.next().say("edited")
	o.model.next().call(writing("/later", "x"))
	o.model.next()
	assert.Equal(t, map[string]string{"/draft": "two", "/later": "x"}, o.stateFiles(""))

	o.send(o.thread, "never mind", engine.Rollback)
	o.end()
	assert.Equal(t, map[string]string{"/draft": "one"}, o.stateFiles(""))
	assert.Equal(t, []string{"/draft", "/memories/kept"}, o.paths())
}

func TestAForkHasTheFilesOfItsCheckpoint(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{})
	d.one(writing("/f", "one"))
	d.one(editing("/f", "one", "one two"))
	oldHead := must(d.Snapshot(d.ctx, d.thread, "")).ID
	must(d.RunFrom(d.ctx, d.thread, d.before(d.thread, agent.ToolsNode).ID))
	d.end()
	assert.Equal(t, "one two", d.content("/f"), "the edit ran again, on the file as it was")
	d.one(deleting("/f"))
	assert.Empty(t, d.stateFiles(""))
	assert.Equal(t, map[string]string{"/f": "one two"}, d.stateFiles(oldHead))
}

// modelTurn returns a subagent's checkpoint before its last model call but one.
func (d *desk) modelTurn(name string) string {
	return slices.DeleteFunc(must(d.History(d.ctx, d.thread, engine.HistoryQuery{})), func(c engine.Checkpoint) bool {
		return c.Agent != name || len(c.Next) == 0 || c.Next[0].Node != agent.ModelNode
	})[1].ID
}

func TestAForkInsideASubagentKeepsTheFilesOfTheCallsThatItKeeps(t *testing.T) {
	t.Parallel()
	o := newOffice(t, agent.Config{})
	o.begin(ask("left"), ask("right"), writing("/own", "x"))
	o.right.next().call(writing("/sibling", "x"))
	o.right.next().say("done")
	o.left.next().call(writing("/before", "x"))
	o.left.next().call(writing("/after", "x"))
	o.left.next().say("done")
	o.end()

	must(o.RunFrom(o.ctx, o.thread, o.modelTurn("left")))
	turn := o.left.next()
	assert.Equal(t, []string{"/before", "/own", "/sibling"}, o.paths())
	turn.call(writing("/instead", "x"))
	o.left.next().say("done")
	o.end()
	assert.Equal(t, []string{"/before", "/instead", "/own", "/sibling"}, o.paths())

	must(o.RunFrom(o.ctx, o.thread, o.modelTurn("left"))) // a fork of the fork
	o.left.next().say("nothing more")
	o.end()
	o.restart()
	assert.Equal(t, []string{"/before", "/own", "/sibling"}, o.paths())
}

// cutAfter cuts the first edit off once it has made its change, and says when.
func cutAfter(changed chan<- struct{}) agent.Middleware {
	first := true
	return agent.Middleware{Name: "cut", WrapTool: func(ctx context.Context, c llm.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, c)
		if c.Name != "edit_file" || !first {
			return result, err
		}
		first = false
		changed <- struct{}{}
		<-ctx.Done()
		return result, ctx.Err()
	}}
}

func TestAChangeThatWasCutOffIsNotMadeTwice(t *testing.T) {
	t.Parallel()
	for name, resume := range map[string]func(d *desk){
		"by a restart": func(d *desk) { d.restart() },
		"by new input": func(d *desk) { d.send(d.thread, "wait", engine.Interrupt) },
	} {
		for _, path := range []string{"/f", "/memories/f"} {
			t.Run(name+path, func(t *testing.T) {
				changed := make(chan struct{}, 1)
				d := newDesk(t, agent.Config{Middleware: []agent.Middleware{cutAfter(changed)}})
				d.one(writing(path, "a"))
				d.begin(editing(path, "a", "a+"))
				receive(t, changed)
				resume(d)
				d.end()
				assert.Equal(t, "a+", d.content(path))
				assert.Contains(t, d.lines(d.thread), "tool: Replaced 1 occurrence in "+path+".")
			})
		}
	}
}

func TestAStopForbidsAChangeThatHasNotBegun(t *testing.T) {
	t.Parallel()
	for _, workspace := range []string{"", t.TempDir()} {
		changed := make(chan struct{}, 1)
		d := newDesk(t, agent.Config{Workspace: workspace, Middleware: []agent.Middleware{cutAfter(changed)}})
		d.begin(writing("/f", "a"), editing("/f", "a", "b"), deleting("/f"))
		receive(t, changed)
		d.send(d.thread, "wait", engine.Interrupt)
		d.end()
		assert.Equal(t, "b", d.content("/f"))
		assert.Contains(t, d.lines(d.thread), "tool: Error: this call did not run, because a new message came first")
	}
}

func TestAGatedChangeGoesWhenApprovedAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	slow := heldProbe("slow")
	d := newDesk(t, agent.Config{Tools: []tool.Tool{slow.Tool}, Gates: map[string]agent.Gate{"edit_file": {}}})
	d.begin(call("slow"), editing("/f", "b", "c"), writing("/f", "b"))
	request := d.pending(d.thread, 1)[0]
	d.until(d.thread, func() bool { return len(d.paths()) == 1 })
	d.answer(request, approve)
	d.until(d.thread, func() bool { return d.content("/f") == "c" })
	close(slow.release)
	assert.Equal(t, []string{"slow done", "Replaced 1 occurrence in /f.", "Created /f."}, d.end())
}

func TestMemoriesLastAcrossThreadsAndOtherFilesDoNot(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{})
	d.all(writing("/memories/notes", "tea"), writing("/own", "x"))
	d.newThread()
	assert.Equal(t, []string{"/memories/notes"}, d.paths())
	assert.Equal(t, "1  tea", d.one(reading("/memories/notes")))

	d.restart(newAgent(agent.Config{Name: "stranger", Model: calling(listing("/memories")), DefaultTools: true}))
	other := d.start("go")
	d.rests(other, engine.ThreadIdle)
	assert.Equal(t, "ai: The folder is empty.", d.lastLine(other))
}

func TestATasksFilesCanBeReadByItsSupervisorAndByThePerson(t *testing.T) {
	t.Parallel()
	for name, workspace := range map[string]string{"in its state": "", "in its workspace": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			worker := newPuppet(t)
			d := newDesk(t, agent.Config{Workspace: t.TempDir(), Subagents: []agent.Subagent{{Async: true, Agent: newAgent(agent.Config{
				Name: "worker", Model: worker, DefaultTools: true, Workspace: workspace,
				Permissions: []files.Rule{{Paths: []string{"/private"}, Operations: []files.Operation{files.Read}, Mode: files.Deny}},
			})}}})
			d.one(startTask("worker"))
			task := must(d.Tasks(d.ctx, d.thread))[0].ID
			worker.next().call(writing("/report.md", "found"), writing("/private", "x"))
			worker.next().say("see the report")

			folder, turn := "/tasks/"+task, d.model.next()
			if workspace == "" {
				assert.Contains(t, turn.last().Text, folder+"/report.md</files>")
			}
			turn.call(listing("/"), reading(folder+"/report.md"), using("grep", fileArgs{"pattern": "found"}),
				editing(folder+"/report.md", "found", "lost"), reading(folder+"/private"))
			got := d.end()
			assert.Equal(t, []string{"/memories/\n/tasks/", "1  found", folder + "/report.md"}, got[:3])
			assert.Contains(t, got[3], "read-only")
			assert.Contains(t, got[4], "a rule denies")
			assert.Equal(t, "found", string(must(d.ReadFile(d.ctx, task, "report.md"))))
			assert.Empty(t, d.paths())

			d.newThread()
			assert.Contains(t, d.one(reading(folder+"/report.md")), "does not exist")
		})
	}
}

func TestInputSeedsFilesWhichCanBeReadWithoutTheAgent(t *testing.T) {
	t.Parallel()
	d := newDesk(t, agent.Config{})
	data := []byte{0xff, 0, 1, 2}
	must(d.Send(d.ctx, d.thread, engine.Input{Text: "look", Update: graph.Update{agent.Files.Put("/raw", files.NewFile(data))}}))
	d.end()
	d.restart(solo(calling()))
	assert.Equal(t, string(data), d.content("/raw"))
	assert.EqualValues(t, len(data), must(d.Files(d.ctx, d.thread, engine.FileQuery{}))[0].Size)
	assert.ErrorIs(t, second(d.ReadFile(d.ctx, d.thread, "/other")), engine.ErrNotFound)
}

func TestAnUnchangedFileIsStoredOnceOverFiveHundredSteps(t *testing.T) {
	t.Parallel()
	const marker = "only-one-copy-of-this"
	big := tool.New("big", "", func(context.Context, noArgs) (string, error) {
		return strings.Repeat("x", 500_000) + marker + strings.Repeat("x", 500_000), nil
	})
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", DefaultTools: true, Tools: []tool.Tool{big},
		Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			switch n := len(req.Messages); {
			case n == 1:
				return llm.Message{ToolCalls: []llm.ToolCall{call("big")}}, nil
			case n < 502:
				return llm.Message{ToolCalls: []llm.ToolCall{writing("/small", "changed")}}, nil
			}
			return scripted.Say("done"), nil
		}),
	}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	require.Greater(t, must(r.Snapshot(r.ctx, thread, "")).Step, 500)
	require.Greater(t, must(r.Files(r.ctx, thread, engine.FileQuery{}))[0].Size, int64(1_000_000))
	file := r.file()
	assert.Equal(t, 1, bytes.Count(file, []byte(marker)))
	assert.Less(t, len(file), 2_500_000)
}
