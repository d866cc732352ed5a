package handlers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/web"
)

// rewind chooses the newest such row of the History tab, and waits for the page to show it.
func (b *tab) rewind(rows string, texts ...string) {
	b.t.Helper()
	id := b.await(`all(...args)[0]?.id`, append([]string{rows}, texts...)...)
	b.click("#" + id + " > a")
	b.see("#" + id + ` > a[aria-current="true"]`)
}

// forked presses the fork's button, and waits for the present of the new branch.
func (b *tab) forked(branch int) {
	b.t.Helper()
	b.click("#fork")
	b.see("#travel-bar .note", fmt.Sprint("Forked into Branch ", branch))
}

func (b *tab) said(want ...string) {
	b.t.Helper()
	b.await(`all("#transcript > .human .bubble").map((e) => e.innerText).join("|") === args.join("|")`, want...)
}

func TestAForkAtAFinishedReplyOffersTheStarters(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Ask about returns")
	b.see("#transcript > .reply > .prose")
	b.statusIs("idle")
	b.click(".tabs a", "History")
	b.rewind(".checkpoint", "head")
	b.see("#past .starters")
	b.inspect("fork-starters")
	b.click("#past .starters button", "Refund an order")
	b.see(pending, "wants to run refund")
}

// Watch, decide, go back: and a replay must not reuse the old answer.
func TestAReplayAsksAfreshAndKeepsTheFirstBranch(t *testing.T) {
	t.Parallel()
	dir, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Refund an order")
	first := b.pendingID()
	b.decide("Approve")
	b.replied("is refunded")
	b.statusIs("idle")

	b.fill("#message", "a draft")
	b.click(".tabs a", "History")
	b.see(".checkpoint", "model", "is refunded", "head")
	b.see(".checkpoint.inner", "billing_expert", "refund(", "A-17")
	b.count(0, ".checkpoint.aside")

	b.rewind(".checkpoint:not(.inner)", "billing_expert(")
	b.see("#past", "Viewing the past", "before billing_expert")
	b.count(0, "#transcript .prose", "is refunded")
	b.see(`.call[data-kind="subagent"]`, "billing_expert", "next")
	b.count(0, "#message")
	b.see("#past .effect", "refund", "A-17", "billing_expert", "done")
	b.reload()
	b.see(".changes .change", "reply of helpdesk", "added", "Refund order A-17.")
	b.inspect("past")

	b.forked(2)
	assert.NotEqual(t, first, b.pendingID(), "the branch asks afresh")
	b.count(0, "#transcript > .reply > .prose", "is refunded")
	b.holds("#message", "a draft")
	b.decide("Reject")
	b.replied("was not refunded")
	b.statusIs("idle")
	b.see(".checkpoint:not(.aside)", "fork", "replay")
	b.see(".checkpoint.aside", "is refunded", "Branch 1")
	assert.Equal(t, "2", b.await(`new Set(all(".checkpoint circle").map((e) => e.getAttribute("cx"))).size`), "each branch has a lane")

	// From inside the first branch's subagent, only the refund is left to do.
	b.rewind(".checkpoint.aside.inner", "refund(")
	b.see("#past", "Branch 1", "billing_expert", "before refund")
	b.forked(3)
	b.decide("Approve")
	b.replied("is refunded")
	b.statusIs("idle")
	assert.Equal(t, []string{"A-17 49", "A-17 49"}, refunds(t, dir))
	b.unfold("#branches")
	b.see("#branch-3", "replay inside billing_expert", "current")
	b.inspect("branches")

	b.click("#branch-2 a", "Compare")
	b.see(".parting", "share 1 message", "step 1, before billing_expert")
	b.see("#side-0", "Branch 2", "was not refunded")
	b.see("#side-1", "Branch 3", "is refunded")
	b.click("#side-1 .switch a", "1")
	b.see("#side-1 h2", "Branch 1")
	b.reload()
	b.see("#side-1", "Branch 1", "is refunded", "tool call")
	b.inspect("compare")
	b.click("#side-0 button", "Switch to this")
	b.see("#travel-bar", "Switched to Branch 2", "Branch 2 of 3")
	b.replied("was not refunded")
	assert.Len(t, refunds(t, dir), 2)
}

var (
	forkSum  = graph.NewValue[int]("sum")
	forkNote = graph.NewValue[string]("note")
)

// nested is a graph whose one node runs the graph a, b, c. Each of those counts its runs and adds 1 to the sum.
func nested(t *testing.T) (*agent.Agent, func() string) {
	t.Helper()
	var runs [3]atomic.Int32
	config := graph.Config{Name: "inner", Keys: []graph.Key{forkSum, forkNote}}
	for i, from := range []string{graph.Start, "a", "b"} {
		name := string(rune('a' + i))
		config.Edges = append(config.Edges, graph.Edge{From: from, To: name})
		config.Nodes = append(config.Nodes, graph.Node{Name: name, Run: func(_ context.Context, call *graph.Call) (graph.Update, error) {
			runs[i].Add(1)
			sum, err := forkSum.Get(call.State)
			return graph.Update{forkSum.Write(sum + 1), forkNote.Write("007")}, err
		}})
	}
	inner, err := graph.New(config)
	require.NoError(t, err)
	outer, err := graph.New(graph.Config{
		Name: "outer", Keys: []graph.Key{agent.Messages, forkSum}, Edges: []graph.Edge{{From: graph.Start, To: "child"}},
		Nodes: []graph.Node{{Name: "child", Subgraph: agent.FromGraph(inner, "Counts."), Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
			end, err := inner.Invoke(ctx, nil)
			sum, _ := forkSum.Get(end)
			return graph.Update{forkSum.Write(sum)}, err
		}}},
	})
	require.NoError(t, err)
	return agent.FromGraph(outer, "Delegates."), func() string { return fmt.Sprint(runs[0].Load(), runs[1].Load(), runs[2].Load()) }
}

func TestAForkInsideASubgraphRunsOnlyWhatFollowsOnItsEditedState(t *testing.T) {
	t.Parallel()
	outer, runs := nested(t)
	s := siteOf(t, outer)
	thread := s.converse("outer", "go")
	b := s.visit(web.ThreadPath(thread) + "?tab=history")
	b.rewind(`.checkpoint.inner:has([title$="before c"])`)
	b.see(`.change[data-key="sum"] del`, "1")
	b.see(`.change[data-key="sum"] ins`, "2")
	b.forked(2)
	b.statusIs("idle")
	assert.Equal(t, "1 1 2", runs())

	b.rewind(`.checkpoint.inner:has([title$="before c"])`)
	b.click("#past .switch a", "Edit")
	b.see("#past", "Press Edit beside")
	b.click(`.state [data-key="note"] .edit`)
	b.holds("#fork-value", `"007"`)
	b.click(`.state [data-key="sum"] .edit`)
	b.holds("#fork-value", "2")
	b.expectRefusal(http.StatusUnprocessableEntity)
	for typed, why := range map[string]string{`4 0`: "not valid JSON", `"40"`: "got string where it takes int"} {
		b.fill("#fork-value", typed)
		b.click("#fork")
		b.see(".fork-field .form-error", why)
		b.holds("#fork-value", typed)
	}
	b.inspect("edit-state")
	b.fill("#fork-value", "40")
	b.forked(3)
	b.see(`.state [data-key="sum"]`, "41")
	assert.Equal(t, "1 1 3", runs())
	assert.Contains(t, s.fetch(b.await(`all(".state a", "JSON")[0].getAttribute("href")`), nil).body, `"sum": 41`)

	b.unfold("#branches")
	b.click("#branch-1 a", "Compare")
	b.see(`.compare .change[data-key="sum"] del`, "3")
	b.see(`.compare .change[data-key="sum"] ins`, "41")
}

// noter writes a file named after each message, and repeats what the tool told it.
func noter(t *testing.T, prompt string) *agent.Agent {
	t.Helper()
	return newAgent(t, agent.Config{Name: "noter", Prompt: prompt, DefaultTools: true, Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		last := lastMessage(req)
		if last.Role == llm.Tool {
			return scripted.Say("Told: " + last.Text), nil
		}
		args, err := json.Marshal(map[string]string{"file_path": "/" + last.Text + ".txt", "content": "Dear " + last.Text})
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("write_file", string(args))}}, err
	})})
}

func TestArrowKeysRewindTheWholePageStepByStep(t *testing.T) {
	t.Parallel()
	s := siteOf(t, noter(t, "Be brief.\nWrite notes."))
	thread := s.converse("noter", "one")
	require.NoError(t, s.engine.SetAgents([]*agent.Agent{noter(t, "Be kind.\nWrite notes.")}))
	s.say(thread, "two")
	b := s.visit(web.ThreadPath(thread) + "?tab=history")

	b.fill("#message", "typing")
	b.press(kb.ArrowLeft + "X")
	b.holds("#message", "typinXg")
	b.count(0, "#past")
	b.tabTo("#step-previous")
	b.press(kb.ArrowLeft + kb.ArrowLeft)
	b.see("#past", "Step 6")
	b.see(`.change[data-key="files"]`, "/two.txt", "added", "Dear two")
	b.see(`.checkpoint > [aria-current="true"]`, "write_file", "1 file")

	b.tabTo(`.checkpoint > [aria-current="true"]`)
	b.press(kb.ArrowDown)
	b.see(`.checkpoint > [aria-current="true"]:focus`, "prompt changed")
	b.count(1, ".checkpoint", "prompt changed")
	b.see(`.change[data-key="prompt"] del`, "Be brief.")
	b.see(`.change[data-key="prompt"] ins`, "Be kind.")
	b.click("#resize")
	b.see(".thread.wide")
	b.inspect("changes-wide")
	b.click("#resize")
	b.count(0, ".thread.wide")

	b.click(".tabs a", "Files")
	b.count(1, ".file")
	b.press(kb.ArrowRight)
	b.count(2, ".file")
	b.click(".tabs a", "State")
	b.count(7, `[data-key="messages"] .item`)
	b.press(strings.Repeat(kb.ArrowLeft, 3))
	b.count(4, `[data-key="messages"] .item`)
	b.said("one")
	b.press(strings.Repeat(kb.ArrowRight, 5))
	b.count(0, "#past")
	b.said("one", "two")
	b.holds("#message", "typinXg")
}

func TestEditingAMessageForksFromIt(t *testing.T) {
	t.Parallel()
	s := siteOf(t, noter(t, ""))
	thread := s.converse("noter", "one", "two", "three")
	b := s.visit(web.ThreadPath(thread))
	b.click("#transcript > .human:nth-child(4) .edit")
	b.holds("#fork-text:focus", "two")
	b.said("one", "two")
	b.reload()

	b.expectRefusal(http.StatusUnprocessableEntity)
	b.fill("#fork-text", " ")
	b.click("#fork")
	b.see(".fork-field .form-error", "The message is empty")
	b.fill("#fork-text", "deux")
	s.converse("noter", "elsewhere")
	b.see("#sidebar", "elsewhere")
	b.holds("#fork-text:focus", "deux")
	b.forked(2)
	b.replied("/deux.txt")
	b.said("one", "deux")
	b.statusIs("idle")

	// An agent's call, and then a tool's result.
	b.click(".tabs a", "State")
	b.click(`.state-row:nth-of-type(6) .edit`)
	b.see("#past", "The reply of noter")
	b.fill("#fork-calls", `[{"name": "write_file", "args": "x"}]`)
	b.click("#fork")
	b.see("#fork-calls-error", "no JSON object")
	b.inspect("edit-reply")
	b.fill("#fork-calls", `[{"name": "write_file", "args": {"file_path": "/other.txt", "content": "x"}}]`)
	b.forked(3)
	b.replied("/other.txt")
	b.statusIs("idle")
	b.click(`.state-row:nth-of-type(7) .edit`)
	b.see("#past", "The result of write_file")
	b.fill("#fork-text", "<b>the disk is full</b>")
	b.forked(4)
	b.replied("Told: <b>the disk is full</b>")
	b.statusIs("idle")

	b.unfold("#branches")
	b.click("#branch-1 a", "View")
	b.said("one", "two", "three")
	b.click("#past button", "Switch to Branch 1")
	b.see("#branches", "Branch 1 of 4")
	b.click(".tabs a", "Files")
	b.see(".file", "/three.txt")
	b.count(0, ".file", "/other.txt")
}

type namedModel string

func (m namedModel) Name() string { return string(m) }

func (m namedModel) Generate(_ context.Context, req llm.Request, _ func(llm.Chunk)) (llm.Message, error) {
	return scripted.Say(string(m) + " answers " + lastMessage(req).Text), nil
}

func TestABranchOnAnotherModelKeepsItAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t, engine.Config{
		Agents:   []*agent.Agent{newAgent(t, agent.Config{Name: "chat", Model: namedModel("test:small")}), newAgent(t, agent.Config{Name: "other", Model: namedModel("test:large")})},
		NewModel: func(string) (llm.Model, error) { return nil, errors.New("TEST_API_KEY is not set") },
	})
	b := s.visit(web.ThreadPath(s.converse("chat", "one")) + "?tab=history")
	b.rewind(".checkpoint", "input")
	b.click("#past .switch a", "Another model")
	b.see("#fork-model:focus")
	assert.Equal(t, "test:large,test:small", b.await(`[...document.querySelectorAll("#fork-models option")].map((e) => e.value)`))
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.fill("#fork-model", "test:huge")
	b.click("#fork")
	b.see("#"+web.ForkFieldError, "TEST_API_KEY is not set")
	b.holds("#fork-model", "test:huge")
	b.inspect("another-model")
	b.fill("#fork-model", "test:large")
	b.forked(2)
	b.replied("test:large answers one")
	b.see("#branches summary", "another model", "chat runs on test:large")
	b.send("two")
	b.replied("test:large answers two")
	b.statusIs("idle")

	// Where nothing comes next, a branch starts with a message.
	b.rewind(".checkpoint.aside", "test:small answers one")
	b.fill("#fork-text", "three")
	b.forked(3)
	b.replied("test:small answers three")
	b.see("#branches summary", "a new message")
}

func TestAForkListsWhatItWillNotUndoAndWaitsForTheRun(t *testing.T) {
	t.Parallel()
	mail := tool.New("send_mail", "Sends mail.", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	worker := newAgent(t, agent.Config{Name: "worker", Description: "Works.", Model: make(dictated)})
	lead := newAgent(t, agent.Config{
		Name: "lead", Tools: []tool.Tool{mail}, Subagents: []agent.Subagent{{Agent: worker, Async: true}},
		Model: scripted.Func(func(context.Context, llm.Request) (llm.Message, error) {
			return llm.Message{ToolCalls: []llm.ToolCall{
				scripted.Call("start_async_task", `{"subagent_type":"worker","description":"Count the stock."}`), scripted.Call("send_mail", `{}`),
			}}, nil
		}),
	})
	s := siteOf(t, lead)
	run, err := s.engine.Start(t.Context(), engine.Input{Agent: "lead", Text: "go"})
	require.NoError(t, err)
	b := s.visit(web.ThreadPath(run.ThreadID) + "?tab=history")
	b.rewind(".checkpoint", "input")
	b.see("#past .lasting-task", "worker", "Count the stock.", "running")
	b.see("#past .effect", "send_mail", "running")
	b.click("#past .switch a", "New message")
	b.fill("#fork-text", "Do nothing.")
	b.expectRefusal(http.StatusConflict)
	b.click("#fork")
	b.see("#fork-error", "busy")
	b.click("#past button", "Stop the run")
	b.see("#past .effect", "send_mail", "outcome unknown")
	b.holds("#fork-text", "Do nothing.")
	b.inspect("lasting")
}

func TestTheHistoryPagesAndFollowsTheChosenCheckpoint(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	thread := s.converse("parrot")
	b := s.visit(web.ThreadPath(thread) + "?tab=history")
	b.see(".history .empty", "No checkpoints yet")
	b.inspect("history-empty")
	for i := range 30 {
		s.say(thread, fmt.Sprint("message ", i, "."))
	}
	b.see(".pager", "Page 1 of 2")
	b.rewind(".checkpoint", "input", "message 5.")
	b.press(kb.ArrowLeft)
	b.see(`.checkpoint > [aria-current="true"]`, "You said: message 4.")
	b.see(".pager", "Page 2 of 2")
	b.click(".pager a", "Newer")
	b.see(".checkpoint", "head")
	b.see("#past", "Step 9")
	b.click("#to-present")
	b.see("#message")
}

func TestTimeTravelRefusesWhatIsNotThere(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	path := web.ThreadPath(s.converse("parrot", "one"))
	for _, c := range []struct {
		path   string
		form   url.Values
		status int
		says   string
	}{
		{"/compare?left=1&right=2", nil, http.StatusNotFound, "no branch 2"},
		{"/compare?left=x", nil, http.StatusUnprocessableEntity, "not the number of a branch"},
		{"/compare?left=1&right=1", nil, http.StatusOK, "one branch twice"},
		{"/edit?fork=message&edit=lost", nil, http.StatusNotFound, "lost"},
		{"?tab=history&history=99&fork=state&note=forked", nil, http.StatusOK, "You said: one"},
		{"/switch", url.Values{"branch": {"0"}}, http.StatusNotFound, "no branch 0"},
		{"/fork", url.Values{"kind": {"state"}, "subject": {"lost"}, "value": {"1"}}, http.StatusUnprocessableEntity, "no state key"},
		{"/fork", url.Values{"kind": {"model"}, "agent": {"lost"}, "model": {"a:b"}}, http.StatusNotFound, "no agent named"},
	} {
		got := s.fetch(path+c.path, c.form)
		assert.Equal(t, c.status, got.status, c.path)
		assert.Contains(t, got.body, c.says, c.path)
	}
}
