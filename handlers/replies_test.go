package handlers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"testing"
	"time"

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

// directed is a model that does what a test sends it, until that gives a reply or an error.
type directed struct {
	name string
	cues chan cue
}

// cue is a chunk to emit, or else the call's outcome.
type cue struct {
	chunk llm.Chunk
	reply llm.Message
	err   error
}

func direct(name string) directed { return directed{name, make(chan cue, 8)} }

func (m directed) Name() string { return m.name }

func (m directed) Generate(ctx context.Context, _ llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	for {
		select {
		case <-ctx.Done():
			return llm.Message{}, ctx.Err()
		case cue := <-m.cues:
			if cue.chunk == (llm.Chunk{}) {
				return cue.reply, cue.err
			}
			emit(cue.chunk)
		}
	}
}

func (m directed) emit(chunk llm.Chunk) { m.cues <- cue{chunk: chunk} }

func (m directed) end(reply llm.Message, err error) { m.cues <- cue{reply: reply, err: err} }

func TestRetriesAFallbackReasoningAndCostAreShown(t *testing.T) {
	t.Parallel()
	first, second := direct("test:first"), direct("test:second")
	priced := llm.With(second, llm.Settings{Price: &llm.Price{Input: 3, Output: 15, CacheRead: 0.3}})
	s := siteOf(t, newAgent(t, agent.Config{Name: "writer", Model: llm.With(first, llm.Settings{MaxRetries: 1, Fallbacks: []llm.Model{priced}})}))
	b := s.visit("/studio/ui/agents/writer")
	b.send("Which is larger, 9.9 or 9.11?")

	first.emit(llm.Chunk{Text: "A false start"})
	b.see(".streaming .prose", "A false start")
	first.end(llm.Message{}, &llm.TransientError{Err: errors.New("test:first answered 429 <Too Many Requests>"), RetryAfter: time.Millisecond})
	b.see(".retrying", "Attempt 1 failed", "Trying again after 1 ms", "429 <Too Many Requests>")
	b.count(0, "#transcript", "A false start")
	first.end(llm.Message{}, &llm.TransientError{Err: errors.New("test:first answered 500")})
	b.reload()
	b.see(".retrying", "Attempt 2 failed", "Falling back to test:second")
	b.inspect("retrying")

	second.emit(llm.Chunk{Reasoning: "Compare the tenths: nine against one."})
	b.see(".reasoning summary", "nine against one")
	b.unfold(".reasoning")
	second.end(llm.Message{
		Text: "9.9 is larger.", Reasoning: "Compare the tenths: nine against one.",
		Usage: llm.Usage{Input: 12_000, CacheRead: 10_000, Output: 200, Reasoning: 150},
	}, nil)
	b.replied("9.9 is larger.")
	b.see(".reasoning > p", "Compare the tenths")
	b.see(".reply", "test:second", "After 2 failed attempts", "12,000 in (10,000 cached) · 200 out (150 reasoning) · $0.0120")

	b.send("Go on at length")
	first.end(llm.Message{Text: "It all began", Ending: llm.CutOff, Usage: llm.Usage{Input: 9, Output: 3}}, nil)
	b.see(".reply", "It all began", "Cut off at the token limit", "9 in · 3 out · cost unknown")
	b.send("Something else")
	first.end(llm.Message{Ending: llm.Refused}, nil)
	b.see(".reply", "Refused by the model")
	b.unfold(".fold:has(.retries)")
	b.inspect("endings")
}

// using is an agent that calls its one tool, and then repeats the result.
func using(t *testing.T, gates map[string]agent.Gate, name string, run func(context.Context, tool.Call) (tool.Result, error)) *agent.Agent {
	t.Helper()
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if last := lastMessage(req); last.Role == llm.Tool {
			return scripted.Say("`" + last.Text + "`"), nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(name, `{"size":2}`)}}, nil
	})
	spec := llm.ToolSpec{Name: name, Parameters: json.RawMessage(`{"type":"object"}`)}
	return newAgent(t, agent.Config{Name: "user", Model: model, Gates: gates, Tools: []tool.Tool{{ToolSpec: spec, Run: run}}})
}

func TestAToolShowsItsProgressAndItsImage(t *testing.T) {
	t.Parallel()
	picture := image.NewRGBA(image.Rect(0, 0, 160, 90))
	for i := range 160 * 90 {
		picture.Set(i%160, i/160, color.RGBA{R: uint8(i % 160), G: uint8(i / 80), B: 200, A: 255})
	}
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	reports := make(chan string)
	s := siteOf(t, using(t, nil, "draw", func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		for text := range reports {
			graph.ShowProgress(ctx, text)
		}
		return tool.Result{Text: "drawn", Images: []llm.Image{
			{MediaType: "image/png", Data: file.Bytes()}, {MediaType: "text/html", Data: []byte("<p>a page")},
		}}, nil
	}))
	b := s.visit("/studio/ui/agents/user")
	b.expectRefusal(http.StatusNotFound)
	b.send("Draw")
	for _, text := range []string{"1 of 2 <layers>", "2 of 2"} {
		reports <- text
		b.see(".call .progress", text)
	}
	close(reports)
	b.replied("drawn")
	b.count(0, ".progress")
	b.unfold(".call")
	b.await(`all(".picture img")[0]?.naturalWidth === 160`)
	b.inspect("image")
	assert.Equal(t, http.StatusNotFound, s.fetch(b.await(`all(".picture")[1].getAttribute("href")`), nil).status, "no image is served as a page")
}

func TestARunningToolAsksWithAForm(t *testing.T) {
	t.Parallel()
	s := siteOf(t, using(t, nil, "book", func(ctx context.Context, _ tool.Call) (tool.Result, error) {
		answer, err := agent.Elicit(ctx, agent.Elicitation{Tool: "book", Message: "Who is the table for?", Fields: json.RawMessage(`{
			"type":"object","required":["decision","guests"],"properties":{
			"decision":{"type":"string","title":"Name","description":"As on the booking"},
			"guests":{"type":"integer","maximum":20,"multipleOf":2},
			"outside":{"type":"boolean","default":false},
			"sitting":{"type":"string","oneOf":[{"const":"18","title":"Early"},{"const":"21","title":"Late"}]},
			"diet":{"type":"array","items":{"enum":["vegan","no nuts"]},"default":["vegan"]},
			"note":{"type":"string"}}}`)})
		return tool.Result{Text: string(answer.Action) + " " + string(answer.Content)}, err
	}))
	b := s.visit("/studio/ui/agents/user")
	b.send("Book a table")
	b.see(pending, "needs input for book", "Who is the table for?", "As on the booking")
	b.see(`.call[data-status="waiting"]`)
	thread := b.threadID()

	b.goTo(web.InboxPath)
	b.fill(`[data-field="decision"] textarea`, "17")
	b.fill(`[data-field="guests"] input`, "9")
	b.await(`all('[data-field="sitting"] select').some((e) => e.selectedIndex = 2)`)
	b.click(".option", "no nuts")
	other, err := s.engine.Start(t.Context(), engine.Input{Agent: "user", Text: "And another"})
	require.NoError(t, err)
	b.count(2, pending)
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.decide("Send")
	b.see(`[data-field="guests"] .form-error`, "guests does not fit", "want a multiple of 2")
	b.see(`[data-field="guests"]`, "integer, at most 20")
	b.inspect("elicitation")
	b.fill(`[data-field="guests"] input`, "04")
	b.decide("Send")
	b.count(1, pending)
	b.decide("Decline")
	b.see(answered, "declined")

	b.goTo(web.ThreadPath(thread))
	b.replied(`accept {"decision":"17","guests":4,"outside":false,"sitting":"21","diet":["vegan","no nuts"]}`)
	b.goTo(web.ThreadPath(other.ThreadID))
	b.replied("decline")
}

func TestACardSaysWhyAnUnclearCallWasHeld(t *testing.T) {
	t.Parallel()
	gate := agent.Gate{When: func(context.Context, json.RawMessage) (bool, error) { return false, errors.New("amount is missing") }}
	s := siteOf(t, using(t, map[string]agent.Gate{"pay": gate}, "pay", func(context.Context, tool.Call) (tool.Result, error) {
		return tool.Result{}, errors.Join(errors.New("no reply in 5s"), tool.ErrCutOff)
	}))
	b := s.visit("/studio/ui/agents/user")
	b.send("Pay")
	b.see(pending, "could not be decided: amount is missing")
	b.decide("Approve")
	b.see(pending, "was cut off in pay", "no reply in 5s")
}

func TestOpenPagesFollowTheAgentsAndTheirAlerts(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	b := s.visit("/studio/ui/agents/parrot")
	b.fill("#message", "a draft")
	s.engine.SetAlerts([]engine.Alert{{Title: "The project has a fault", Detail: "agents/parrot/AGENTS.md:3: unknown key \"<mood>\"\nand a second line"}})
	b.see(".alert", "The project has a fault", `unknown key "<mood>"`)
	b.unfold(".alert")
	b.inspect("alert")

	other := newAgent(t, agent.Config{Name: "other"})
	require.NoError(t, s.engine.SetAgents([]*agent.Agent{other}))
	changed := rebuild(t, []*agent.Agent{parrot(t)}, "parrot", func(cfg *agent.Config) { cfg.Description = "Now described." })
	require.NoError(t, s.engine.SetAgents(append(changed, other)))
	s.engine.SetAlerts(nil)
	b.see(".welcome", "Now described.")
	b.see("#sidebar", "other")
	b.count(0, ".alert")
	b.holds("#message", "a draft")
}
