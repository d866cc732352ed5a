package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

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

// dictation is a site whose one agent, writer, says what the test sends to model.
func dictation(t *testing.T) (s *site, model dictated) {
	t.Helper()
	model = make(dictated, 8)
	return siteOf(t, newAgent(t, agent.Config{Name: "writer", Description: "Writes what it is told to.", Model: model})), model
}

func TestStopKeepsTheTextThatWasShown(t *testing.T) {
	t.Parallel()
	s, model := dictation(t)
	b := s.visit("/studio/ui/agents/writer")
	b.send("Tell me a story")
	b.see(".thinking")
	b.node("model", "running")

	model <- "Once upon"
	b.see(".streaming .prose", "Once upon")
	b.fill("#message", "typed meanwhile")
	model <- " a **time**"
	b.see(".streaming .prose strong", "time")
	b.holds("#message:focus", "typed meanwhile")
	b.count(0, ".tag.scripted")
	b.shot("streaming")

	b.click("button", "Stop")
	b.statusIs("stopped")
	b.node("model", "")
	b.reload()
	b.see(".reply:not(.streaming)", "Once upon a time", "Stopped here")
	b.inspect("stopped")

	b.send("Another")
	model <- "The end."
	model <- ""
	b.replied("The end.")
	b.statusIs("idle")
}

func TestAnInlineSubagentStreamsUnderItsCall(t *testing.T) {
	t.Parallel()
	model := make(dictated, 8)
	writer := newAgent(t, agent.Config{Name: "writer", Description: "Writes.", Model: model})
	editor := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if lastMessage(req).Role == llm.Tool {
			return scripted.Say("It is written."), nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("task", `{"subagent_type":"writer","description":"A haiku"}`)}}, nil
	})
	s := siteOf(t, newAgent(t, agent.Config{Name: "editor", Model: editor, Subagents: []agent.Subagent{{Agent: writer}}}))
	b := s.visit("/studio/ui/agents/editor")
	b.send("Write")
	b.node("writer", "running")
	for _, word := range []string{"An ", "old ", "pond"} {
		model <- word
		b.see(".nested .streaming", strings.TrimSpace(word))
	}
	b.see(".nested .instruction", "A haiku")

	b.click(".call > summary")
	model <- ""
	b.replied("It is written.")
	b.count(0, ".nested") // It stays as the person left it.
	b.unfold(".call")
	b.see(".nested .reply", "writer", "An old pond")
}

func TestAMessageToABusyThreadQueuesOrInterrupts(t *testing.T) {
	t.Parallel()
	s, model := dictation(t)
	b := s.visit("/studio/ui/agents/writer")
	b.send("first")
	model <- "Answer one"
	b.see(".streaming", "Answer one")

	b.send("second")
	b.see(".queued", "second")
	b.inspect("queued")
	model <- ""
	model <- "Answer two"
	b.see(".streaming", "Answer two")
	b.count(0, ".queued")
	b.count(0, ".cut")

	b.fill("#message", "third")
	b.click("button", "Interrupt")
	b.see(".reply", "Answer two", "Stopped here")
	b.see(".human:not(.queued)", "third")
	model <- "Answer three"
	model <- ""
	b.replied("Answer three")
}

func TestAFailedRunShowsItsErrorAndCanBeRetried(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	flaky := scripted.Func(func(context.Context, llm.Request) (llm.Message, error) {
		if calls.Add(1) == 1 {
			return llm.Message{}, errors.New("the key was refused: set MY_KEY in .env")
		}
		return scripted.Say("Hello at last."), nil
	})
	b := siteOf(t, newAgent(t, agent.Config{Name: "flaky", Model: flaky})).visit("/studio/ui/agents/flaky")
	b.send("Hello")
	b.see("#failure", "set MY_KEY in .env")
	b.statusIs("error")
	b.inspect("failed")

	b.click("button", "Retry")
	b.replied("Hello at last.")
	b.count(0, "#failure")
	b.count(1, ".human")
}

func TestAToolThatWasCutOffRunsAgainOnlyIfAsked(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	type invoice struct {
		Number string `json:"invoice"`
	}
	pay := tool.New("pay", "Pays an invoice.", func(context.Context, invoice) (string, error) {
		attempts.Add(1)
		return "", fmt.Errorf("the bank hung up: %w", tool.ErrCutOff)
	})
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if last := lastMessage(req); last.Role == llm.Tool {
			return scripted.Say("Outcome: " + last.Text), nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("pay", `{"invoice":"2041"}`)}}, nil
	})
	b := siteOf(t, newAgent(t, agent.Config{Name: "payer", Model: model, Tools: []tool.Tool{pay}})).visit("/studio/ui/agents/payer")
	b.send("Pay invoice 2041")
	b.see(pending, "was cut off in pay", "2041", "may have taken effect")
	b.inspect("unknown-outcome")

	b.decide("Run it again")
	b.see(answered)
	b.fill(pending+" textarea", "It went through")
	b.decide("Use this result")
	b.replied("Outcome:", "It went through")
	assert.EqualValues(t, 2, attempts.Load())
}

func TestARefusedFormSaysWhyAndKeepsItsText(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	s := siteOf(t, agents...)
	b := s.visit(helpdeskPage)
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.expectRefusal(http.StatusConflict)

	b.fill("#message", "  ")
	b.click("#send")
	b.see("#composer-error", "empty")
	b.holds("#message", "  ")
	b.count(0, ".nav-thread")
	b.shot("empty-message")

	b.send("Refund order A-17.")
	b.fill(pending+" input", "Too late")
	// A page that has not heard the news yet.
	b.await(`document.querySelector(".live").remove() ?? true`)
	s.say(b.threadID(), "What is the return policy?")
	b.decide("Reject")
	b.see(pending+" .form-error", "superseded")
	b.holds(pending+" input", "Too late")
	b.shot("stale-answer")
}

func TestWhatAnyoneWroteStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src="/x" onerror="alert(1)"></hx-partial><b id="bold">x</b>`
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		last := lastMessage(req)
		reply := scripted.Say(last.Text + "\r\rdata: more ![chart](/chart.png)")
		if last.Role == llm.Human {
			reply.ToolCalls = []llm.ToolCall{scripted.Call("request_approval", fmt.Sprintf(`{"action_description":%q}`, last.Text))}
		}
		return reply, nil
	})
	s := siteOf(t, newAgent(t, agent.Config{Name: "echo", Model: model, Tools: []tool.Tool{agent.RequestApproval()}}))
	b := s.visit(web.ThreadPath(s.converse("echo")))
	b.see(".empty", "No messages yet")
	b.send(markup)
	b.replied(markup, "data: more chart")
	b.see(pending, markup)
	b.fill(pending+" input", markup)
	b.decide("Reject")
	b.replied("rejected: " + markup)
	b.unfold(".call")
	b.see(".result", markup)
	const inert = `!document.querySelector("#bold, main img")`
	b.await(inert)

	thread := web.ThreadPath(b.threadID())
	for _, path := range []string{
		thread + "?tab=timeline", thread + "?tab=timeline&events=all", thread + "?tab=history", thread + "?tab=state",
		web.InboxPath + "?show=history", web.ThreadsPath,
	} {
		b.goTo(path)
		b.see("#view, .sheet-body", `<img src="/x"`)
		b.await(inert)
	}
}

func TestALongThreadIsPagedAndKeepsTheReadersPlace(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	messages := make([]string, 52)
	for i := range messages {
		messages[i] = fmt.Sprintf("message %d.", i+1)
	}
	id := s.converse("parrot", messages...)
	b := s.visit(web.ThreadPath(id))
	b.count(100, ".entry")
	b.await(atEnd)
	s.say(id, "news")
	b.replied("news")
	b.await(atEnd)

	const position = `Math.round(all(".human", "message 20.")[0].getBoundingClientRect().top)`
	b.await(`all(".human", "message 20.")[0].scrollIntoView({block: "center"}) ?? true`)
	before := b.await(position)
	s.say(id, "more news")
	b.replied("more news")
	assert.Equal(t, before, b.await(position))

	b.click(".earlier", "(8)")
	b.see(".human", "message 1.")
	b.reload()
	b.count(108, ".entry")

	b.click(".tabs a", "History")
	b.count(50, ".checkpoint")
	b.click(".pager a", "Older")
	b.count(0, ".checkpoint", "head")
	b.count(50, ".checkpoint:not(.aside)")
	b.click(".pager a", "Older")
	b.see(".run", "Run 1 ")
	b.count(0, ".pager a", "Older")
}

func TestALostConnectionShowsAndHeals(t *testing.T) {
	t.Parallel()
	s, model := dictation(t)
	b := s.visit("/studio/ui/agents/writer")
	b.tolerate(`net::ERR_|network error|Failed to fetch`)
	b.send("Count")
	model <- "one "
	b.see(".streaming", "one")
	b.await(`document.documentElement.dataset.connection === "live"`)

	s.stop()
	b.see(".offline", "Connection lost")
	b.fill("#message", "Anyone there?")
	b.pressEnter()
	b.see("#composer-error", "did not answer")
	b.inspect("offline")
	model <- "two "

	s.serve()
	b.count(0, ".offline, #composer-error")
	model <- "three"
	model <- ""
	b.replied("one two three")
	b.count(1, ".reply")
	b.holds("#message", "Anyone there?")
}

func TestAGraphOfOnesOwnIsDrawnAndLit(t *testing.T) {
	t.Parallel()
	pass := func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil }
	ask := func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		_, err := graph.Pause[bool](ctx, "Publish it?")
		return nil, err
	}
	branch := func(from string, to ...string) graph.Branch {
		return graph.Branch{From: from, To: to, Choose: func(graph.State) ([]graph.Target, error) { return graph.To(to[0]), nil }}
	}
	g, err := graph.New(graph.Config{
		Name: "press", Keys: []graph.Key{agent.Messages},
		Nodes:    []graph.Node{{Name: "draft", Run: pass}, {Name: "check", Run: pass}, {Name: "review", Run: ask}},
		Edges:    []graph.Edge{{From: graph.Start, To: "draft"}},
		Branches: []graph.Branch{branch("draft", "check", graph.End), branch("check", "review", "check"), branch("review", graph.End, "draft")},
	})
	require.NoError(t, err)
	b := siteOf(t, agent.FromGraph(g, "Publishes.")).visit("/studio/ui/agents/press")
	b.send("An article")
	b.node("review", "waiting")
	b.count(7, ".edge")
	b.click("summary", "What the answer must fit")
	b.see(pending, "Publish it?", "boolean")
	b.shot("own-graph")
	b.fill(pending+" textarea", "true")
	b.decide("Answer with JSON")
	b.statusIs("idle")
}

func TestAThreadCanBeReadWithoutItsAgent(t *testing.T) {
	t.Parallel()
	db := filepath.Join(t.TempDir(), "atelier.db")
	first, err := engine.Open(t.Context(), engine.Config{DB: db, Agents: []*agent.Agent{parrot(t)}})
	require.NoError(t, err)
	id := (&site{t: t, engine: first}).converse("parrot", "hello")
	require.NoError(t, first.Close())

	other := newAgent(t, agent.Config{Name: "writer", Model: dictated(nil)})
	b := newSite(t, engine.Config{DB: db, Agents: []*agent.Agent{other}}).visit(web.ThreadPath(id))
	b.replied("You said: hello")
	b.see("#view", "no agent named parrot")
}

func TestANarrowWindowHasAMenuAndOldThreadsAreListed(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	s.converse("parrot", "the oldest")
	for range 50 {
		s.converse("parrot")
	}
	b := s.visit("/")
	b.resize(390, 844)
	b.count(0, ".sidebar")
	b.click(`[aria-label="Menu"]`)
	b.shot("menu-390")
	b.audit("menu")
	b.click(".nav-row", "All threads")
	b.count(50, ".thread-row")
	b.resize(1440, 900)
	b.click(".pager a", "Older")
	b.click(".thread-row", "the oldest")
	b.replied("You said: the oldest")
	b.resize(390, 844)
	b.click("#to-inspector")
	b.await(`all("#graph")[0].getBoundingClientRect().bottom <= innerHeight`)
}
