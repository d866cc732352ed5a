package handlers_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/web"
)

func TestMarkdownStreamsWithTablesAndColouredCode(t *testing.T) {
	t.Parallel()
	s, model := dictation(t)
	b := s.visit(web.HomePath + "agents/writer")
	b.send("Show me")
	model <- "## Costs\n\n| Project | Cost | Why it costs that much, at some length | Weeks | Engineers |\n|---|--:|---|--:|--:|\n| Cedar | 18,000 | Speed | 6 | 2 |\n\n"
	b.see(".streaming td", "Cedar")
	model <- "- [x] Priced\n- [ ] Signed\n\n```go\n// pick returns <b>one</b>.\nfunc pick(weeks int) string {\n"
	b.see(".streaming pre .hl-kd", "func")
	model <- "\treturn \"Cedar\" + strings.Repeat(\"a line that is too long for a phone\", 8)\n}\n```\n\n```<i>\n<i>plain</i>\n```"
	model <- ""
	b.replied("// pick returns <b>one</b>.", "<i>plain</i>")
	b.await(`getComputedStyle(all(".hl-s")[0]).color !== getComputedStyle(all(".prose")[0]).color`)
	b.inspect("markdown")
}

func TestFoldsFocusAndTypingSurviveUpdates(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	s := siteOf(t, agents...)
	id := s.converse("helpdesk", "What is the return policy?")
	b := s.visit(web.ThreadPath(id))
	b.fill("#message", "half a thought")
	b.tabTo("#transcript .call > summary")
	b.pressEnter()
	b.see(".nested")
	assert.Regexp(t, `^[\d.]+ m?s$`, b.text("#transcript > .reply > .call > summary > .took"))

	s.say(id, "Refund order A-17.")
	b.see(pending)
	b.see(".call[open] > summary:focus", "research_expert")
	b.fill("#nav-search", "ref")
	s.converse("helpdesk", "What is the return policy?")
	b.count(2, ".nav-thread")
	b.holds("#nav-search:focus", "ref")
	b.click(".tabs a", "Files")
	b.see("#files")
	b.see(".call[open]", "research_expert")
	b.holds("#message", "half a thought")
}

// delegating is an agent that has its subagent do one job, and then answers with the model.
func delegating(t *testing.T, worker *agent.Agent, answer llm.Model) *agent.Agent {
	return newAgent(t, agent.Config{Name: "editor", Subagents: []agent.Subagent{{Agent: worker, AsTool: true}}, Model: relayed{worker.Name(), answer}})
}

type relayed struct {
	worker string
	llm.Model
}

func (m relayed) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	if lastMessage(req).Role == llm.Tool {
		return m.Model.Generate(ctx, req, emit)
	}
	return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(m.worker, `{"query":"Go"}`)}}, nil
}

func TestATabThatDropsInABurstEndsWithTheSameTranscript(t *testing.T) {
	t.Parallel()
	model := make(dictated)
	s := siteOf(t, delegating(t, newAgent(t, agent.Config{Name: "writer", Description: "Writes.", Model: model}), model))
	b := s.visit(web.HomePath + "agents/editor")
	b.tolerate(`net::ERR_|network error|Failed to fetch`)
	b.send("Count")
	var said [2]string
	for speaker := range said {
		for i := range 300 {
			word := fmt.Sprintf("%d-%d ", speaker, i)
			said[speaker] += word
			model <- word
			switch i {
			case 100:
				b.see(".streaming", strings.TrimSpace(word))
				s.stop()
			case 200:
				s.serve()
			}
		}
		model <- ""
	}
	b.statusIs("idle")
	b.caughtUp()
	assert.Equal(t, strings.TrimSpace(said[0]), b.text(".nested .prose"))
	assert.Equal(t, strings.TrimSpace(said[1]), b.text("#transcript > .reply > .prose"))
}

func TestStopReachesASubagentsToolAndSaysSoOnlyOnceItHasEnded(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	heard, release := make(chan struct{}), make(chan struct{})
	dig := tool.New("dig", "Digs.", func(ctx context.Context, _ struct{}) (string, error) {
		graph.ShowProgress(ctx, "digging")
		<-ctx.Done()
		close(heard)
		<-release
		return "", ctx.Err()
	})
	model := scripted.Func(func(context.Context, llm.Request) (llm.Message, error) {
		calls.Add(1)
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("dig", `{}`)}}, nil
	})
	digger := newAgent(t, agent.Config{Name: "digger", Description: "Digs.", Model: model, Tools: []tool.Tool{dig}})
	s := newSite(t, engine.Config{Agents: []*agent.Agent{delegating(t, digger, model)}, StopGrace: patience})
	b := s.visit(web.HomePath + "agents/editor")
	b.send("Dig")
	b.see(".nested .call", "digging")
	b.click("#stop-button")
	<-heard
	other := s.visit(web.ThreadPath(b.threadID()))
	other.statusIs("running")

	close(release)
	other.statusIs("stopped")
	other.see(".nested .call", "dig", "outcome unknown")
	assert.EqualValues(t, 1, calls.Load(), "no model is called after the stop")
}
