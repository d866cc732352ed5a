package handlers_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/web"
)

func TestTheForkFormListsWhatAnUnfinishedSiblingDoesAgain(t *testing.T) {
	t.Parallel()
	stamped := make(chan struct{}, 2)
	stamp := tool.New("stamp", "Stamps.", func(context.Context, struct{}) (string, error) {
		stamped <- struct{}{}
		return "Stamped.", nil
	})
	first := newAgent(t, agent.Config{Name: "first", Description: "Stamps.", Model: obedient, Tools: []tool.Tool{stamp, agent.RequestApproval()}})
	second := newAgent(t, agent.Config{Name: "second", Description: "Looks.", DefaultTools: true, Model: scripted.Func(func(ctx context.Context, req llm.Request) (llm.Message, error) {
		if lastMessage(req).Role == llm.Human {
			<-stamped
		}
		return obedient(ctx, req)
	})})
	s := siteOf(t, newAgent(t, agent.Config{Name: "lead", Model: obedient, Subagents: []agent.Subagent{{Agent: first, AsTool: true}, {Agent: second, AsTool: true}}}))
	thread := s.converse("lead", `first {"query":"stamp {}\nrequest_approval {\"action_description\":\"Go on\"}"}`+"\n"+`second {"query":"ls {\"path\":\"/\"}"}`)
	b := s.visit(web.ThreadPath(thread) + "?tab=history")
	b.rewind(`.checkpoint.inner:has([title$="before ls"])`)
	b.see("#restart", "starts 1 unfinished call again", "first")
	b.count(1, "#restart .effect", "stamp", "done")
	b.count(0, "#past", "No tool effect")
	b.inspect("restart")
	b.forked(2)
	<-stamped
}

func TestATasksForkFormAsksBeforeItCancels(t *testing.T) {
	t.Parallel()
	s := siteOf(t, crew(t, obedient))
	tasks, err := s.engine.Tasks(t.Context(), s.converse("boss", delegate(digForEver)))
	require.NoError(t, err)
	b := s.visit(web.ThreadPath(tasks[0].ID) + "?tab=history")
	b.rewind(".checkpoint", "dig(")
	b.see("#past .effect", "dig", "running")
	b.count(0, "#past button", "Stop")
	b.click("#past a", "Cancel…")
	b.see("#tasks .task-controls", "Cancelling will not undo", "dig")
	task, err := s.engine.Task(t.Context(), tasks[0].ID)
	require.NoError(t, err)
	assert.Equal(t, engine.TaskRunning, task.Status)
	b.click(".task button", "Cancel the task")
	b.statusIs("cancelled")
}

func TestTheForkFormAndTheFilesFollowATask(t *testing.T) {
	t.Parallel()
	post := tool.New("post", "Posts.", func(context.Context, struct{}) (string, error) { return "Posted.", nil })
	turns := make(chan llm.ToolCall)
	worker := newAgent(t, agent.Config{
		Name: "worker", Description: "Works.", DefaultTools: true, Tools: []tool.Tool{post},
		Model: scripted.Func(func(ctx context.Context, _ llm.Request) (llm.Message, error) {
			select {
			case call := <-turns:
				return llm.Message{ToolCalls: []llm.ToolCall{call}}, nil
			case <-ctx.Done():
				return llm.Message{}, ctx.Err()
			}
		}),
	})
	s := siteOf(t, newAgent(t, agent.Config{Name: "boss", Model: obedient, Subagents: []agent.Subagent{{Agent: worker, Async: true}}}))
	b := s.visit(web.ThreadPath(s.converse("boss", delegate("Work."))) + "?tab=files")
	b.see("#files", "No files yet")
	b.await(`document.documentElement.dataset.connection === "live"`)
	turns <- scripted.Call("write_file", `{"file_path":"/report.txt","content":"one"}`)
	b.click(".file", "/report.txt")
	b.see(".open-file pre", "one")
	turns <- scripted.Call("edit_file", `{"file_path":"/report.txt","old_string":"one","new_string":"two"}`)
	b.see(".open-file pre", "two")

	b.click(".tabs a", "History")
	b.rewind(".checkpoint", "input")
	b.see("#past .lasting-task", "running")
	turns <- scripted.Call("post", `{}`)
	b.see("#past .effect", "post", "done")
}

func TestAToolsRowSaysWhatBecameOfItInEveryView(t *testing.T) {
	t.Parallel()
	config := cashier(anyObject, make(chan string, 1))
	dig := tool.New("dig", "Digs.", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	config.Tools = append(config.Tools, dig)
	s := siteOf(t, newAgent(t, config))
	b := s.visit(web.ThreadPath(s.converse("cashier", `pay {"to":"Ann"}`)))
	_, err := s.engine.Answer(t.Context(), b.threadID(), engine.Answer{RequestID: b.pendingID(), Value: []byte(`{"type":"edit","edited_action":{"args":{"to":"Bob"}}}`)})
	require.NoError(t, err)
	b.replied("Noted.")
	b.send(`pay {"to":"Cy"}`)
	b.see(pending, "Cy")
	b.send(digForEver)
	b.node("dig", "running")
	b.fill("#message", `pay {"to":"Di"}`)
	b.click("#interrupt")
	b.see(pending, "Di")

	rows := func(selector string) {
		b.t.Helper()
		b.see(selector, "pay", "Bob", "edited")
		b.see(selector, "pay", "Cy", "superseded")
		b.see(selector, "dig", "outcome unknown")
		b.count(0, selector, "failed")
	}
	rows(".call > summary")
	b.unfold(`.call[data-status="edited"]`)
	b.see(`.call[data-status="edited"] .call-body`, "Bob", "What the model proposed")
	b.inspect("tool-rows")
	b.enter(`.node[data-node="pay"] > .face`)
	b.see(".node-call", "edited")
	b.see(".node-call", "superseded")
	b.click(".tabs a", "Timeline")
	rows(spanOf("tool"))
}
