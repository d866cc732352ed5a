package handlers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func spanOf(sort string) string { return fmt.Sprintf(".span[data-sort=%q]", sort) }

type edges struct{ Left, Right float64 }

// barOf finds the bar of the first such row that holds a text.
func barOf(rows, text string) string {
	return fmt.Sprintf(`all(%q, %q)[0]?.querySelector(".span-bar")`, rows, text)
}

// measure takes the edges of elements from one drawing, since the next may have another scale.
func (b *tab) measure(elements ...string) (found []edges) {
	b.t.Helper()
	seen := b.await(`((found) => found.every(Boolean) && JSON.stringify(found.map((e) => e.getBoundingClientRect())))([` + strings.Join(elements, ", ") + `])`)
	require.NoError(b.t, json.Unmarshal([]byte(seen), &found))
	return found
}

func (s *site) visitTimeline(threadID string) *tab {
	s.t.Helper()
	return s.visit("/studio/ui/threads/" + threadID + "?tab=timeline")
}

func TestTheTimelineShowsTheAnswerArriveWhileTheResearcherWorks(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	taskID := b.compare()
	b.click(".tabs a", "Timeline")
	const researching = `li:has(> .span[data-kind="subagent"] .tag) .span[data-sort="model"]`
	b.see(researching, "running")
	b.starter("Ask 17 plus 25")
	b.see(spanOf("run"), "17 plus 25", "success")
	// The researcher's bar goes on growing with no event to prompt it.
	b.await(`((work, answer) => work.left < answer.left && answer.right < work.right)(
		...[all(args[0], "running"), all(args[1], "42.")].map(([e]) => e.querySelector(".span-bar").getBoundingClientRect()))`, researching, `li:not(:has(.tag)) .span[data-sort="model"]`)
	b.count(2, ".lane")
	b.shot("timeline-42")

	b.click(researching)
	b.see("#call-reply", "Nothing has arrived yet")
	b.see("#call-request .sent", "task:research-01")
	b.see(`.call-links a[href*="`+taskID+`"]`, "Open its task")
	release()
	b.see("#call-reply", "request_approval")
	b.click("#close-call")
	b.see(researching + "[aria-current]")

	b.see(spanOf("person"), "wait for a person", "select Cedar", "waiting")
	b.see(spanOf("run"), "woken by a notification", "success")
	b.inspect("timeline")
	b.decide("Approve")
	b.see(spanOf("person"), "answered")
	b.see(spanOf("tool"), "request_approval", "paused")
	b.count(2, spanOf("run"), "woken by a notification", "success")
	b.click("#resize")
	b.see(".thread.wide")
	b.inspect("timeline-wide")
}

func TestTheTimelineShowsATaskWaitingForASlot(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 2)
	b.compare()
	b.click(".tabs a", "Timeline")
	b.starter("Skip the approval")
	b.see(spanOf("slot"), "wait for a slot", "waiting")
	b.count(3, ".lane")
	release()
	b.count(0, spanOf("slot"), "waiting")
}

func TestIdleTimeIsDrawnShortAndFoldsOutlastNews(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "trip")
	s := siteOf(t, agents...)
	planner, err := s.engine.Agent("trip-planner")
	require.NoError(t, err)
	thread := s.converse("trip-planner")
	b := s.visitTimeline(thread)
	b.see("#timeline .empty", "Nothing has run yet")
	b.inspect("timeline-empty")

	s.say(thread, planner.Config().Starters[0].Message)
	b.see(`li:has(> .span[data-sort="subagent"]) li > .span[data-sort="tool"]`, "search_travel")
	b.see(spanOf("run"), "success")
	bars := b.measure(barOf(spanOf("subagent"), "hotel-scout"), barOf(`li:has(> .span[title^="hotel-scout"]) `+spanOf("tool"), "search_travel"))
	outer, inner := bars[0], bars[1]
	assert.True(t, outer.Left < inner.Left && inner.Left < outer.Right, "the call at %v lies within its subagent's bar at %v", inner, outer)
	b.shot("timeline-trip")
	b.click(`.span[title^="hotel-scout"] + details > summary`)

	runs, err := s.engine.Runs(t.Context(), thread)
	require.NoError(t, err)
	time.Sleep(2 * runs[0].EndedAt.Sub(runs[0].CreatedAt)) // the idleness that is to be drawn
	s.say(thread, "Thank you")
	b.see(spanOf("run"), "Thank you")
	b.see(".waterfall-key", "idle, drawn short")
	b.await(`all(".backdrop .break").some((e) => e.width.baseVal.valueInSpecifiedUnits < 5)`)
	b.see(`.span[title^="hotel-scout"] + details:not([open])`)

	b.click(spanOf("run"), "Thank you")
	b.count(1, spanOf("run"))
	b.click("#timeline-all")
	b.count(2, spanOf("run"))
}

// troubled is an agent whose first request fails, and that has middleware, summaries and a limit.
func troubled(t *testing.T) *agent.Agent {
	t.Helper()
	failed := false
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		reply := llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("weather", `{"city":"<b>Oslo</b>"}`)}}
		switch {
		case !failed:
			failed = true
			return reply, &llm.TransientError{Err: errors.New("the server is overloaded"), RetryAfter: 30 * time.Millisecond}
		case req.Summary:
			reply = scripted.Say("They asked about Oslo.")
		}
		reply.Usage = llm.Usage{Input: 1200, Output: 34}
		return reply, nil
	})
	type place struct {
		City string `json:"city"`
	}
	return newAgent(t, agent.Config{
		Name: "forecaster", Prompt: "You forecast the weather.", Model: llm.With(model, llm.Settings{MaxRetries: 1, Price: &llm.Price{Input: 3, Output: 15}}),
		Tools:     []tool.Tool{tool.New("weather", "Looks up a city's weather.", func(_ context.Context, p place) (string, error) { return "Rain in " + p.City, nil })},
		Summarize: agent.Summarize{MaxMessages: 5}, Limits: agent.Limits{ModelCalls: 3},
		Middleware: []agent.Middleware{{
			Name:        "manners",
			BeforeAgent: func(context.Context, graph.State) (graph.Update, error) { return nil, nil },
			WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
				req.Messages = append(req.Messages, llm.Message{Role: llm.Human, Text: "Be polite."})
				return next(ctx, req)
			},
		}},
	})
}

func TestTheTimelineShowsWhatBefellARunAndOpensItsCalls(t *testing.T) {
	t.Parallel()
	s := siteOf(t, troubled(t))
	thread := s.converse("forecaster", "Will it rain?")
	b := s.visitTimeline(thread)
	b.see(spanOf("hook"), "manners.before_agent")
	b.see(spanOf("wrapper"), "manners.wrap_model", "changed the messages")
	b.see(spanOf("attempt"), "the server is overloaded", "failed")
	b.see(spanOf("backoff"), "wait to try again")
	b.see(spanOf("summary"), "They asked about Oslo.")
	b.see(spanOf("limit"), "limit on model calls")
	b.shot("timeline-troubled")

	b.await(`all(...args).some((e) => (e.focus(), true))`, spanOf("model"))
	b.pressEnter()
	b.see("#close-call:focus")
	b.see(".call-facts", "1,200 in", "34 out", "$0.0041")
	b.see(".changed-by", "manners")
	b.see(".sent > li", "user", "Will it rain?")
	b.see(".sent > li", "from middleware", "Be polite.")
	b.see("#call-reply", "weather", "<b>Oslo</b>")
	b.unfold("#sent-system")
	b.see("#sent-system pre", "You forecast the weather.")
	b.unfold("#sent-tools")
	b.unfold("#sent-tools details")
	b.see("#sent-tools pre", "Looks up a city's weather.", `"city"`)
	b.inspect("timeline-model")

	var sent engine.ModelRequest
	path := b.await(`all("#call-request a[download]")[0].getAttribute("href")`)
	require.NoError(t, json.Unmarshal([]byte(s.fetch(path, nil).body), &sent))
	assert.Equal(t, "You forecast the weather.", sent.System)
	assert.Len(t, sent.Messages, 2)
	assert.Equal(t, http.StatusNotFound, s.fetch(strings.Replace(path, "nth=1", "nth=2", 1), nil).status)
	assert.Equal(t, http.StatusBadRequest, s.fetch(strings.Replace(path, "nth=1", "nth=x", 1), nil).status)

	b.click("#next-call")
	b.see("#call-arguments", "city", "<b>Oslo</b>")
	b.reload()
	b.see("#call-result", "Rain in <b>Oslo</b>")
	b.inspect("timeline-tool")
	b.click("#resize")
	b.see(".thread.wide")
	b.click("#previous-call")
	b.await(`all("#call-request").some((e) => e.getBoundingClientRect().right < all("#call-reply")[0].getBoundingClientRect().left)`)
	b.inspect("timeline-model-wide")
	b.await(`all("#close-call").some((e) => (e.focus(), true))`)
	b.press(kb.Escape)
	b.see(".span[aria-current]:focus", "calls weather", "1,234 tokens")
}

func TestTheTimelineIsPagedAndFindsACallOrCheckpointOnAnOlderPage(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	thread := s.converse("parrot")
	for i := range 25 {
		s.say(thread, fmt.Sprintf("(%d)", i))
	}
	b := s.visitTimeline(thread)
	b.resize(1440, 700)
	b.reload()
	b.count(10, spanOf("run"))
	b.await(`all("#waterfall").some((e) => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 2)`)
	b.click(spanOf("model"), "(24)")
	b.see("#call-request", "Messages 30 to 49 of 49")
	b.click("#first-sent")
	b.see(".sent > li:first-child", "(0)")
	b.click("#close-call")
	b.click("#timeline-older")
	b.see(spanOf("run"), "(5)")
	b.click("#timeline-older")
	b.count(5, spanOf("run"))
	call := b.await(`all(...args).map((e) => new URL(e.href).searchParams.get("call"))[0]`, spanOf("model"), "(2)")
	b.click("#timeline-newest")
	b.see(spanOf("run"), "(24)")

	b.goTo("/studio/ui/threads/" + thread + "?tab=timeline&call=" + call)
	b.see("#call-reply", "You said: (2)")
	b.click("#rewind-call")
	b.see(".waterfall-key", "The chosen checkpoint")
	b.count(1, ".span[data-later]", "You said")
	marks := b.measure(barOf(spanOf("model"), "(1)"), `document.querySelector(".backdrop .moment")`, barOf(spanOf("model"), "(2)"))
	assert.True(t, marks[0].Left < marks[1].Left && marks[1].Left < marks[2].Right, "the mark lies between the two replies: %v", marks)
	b.shot("timeline-checkpoint")
	b.click("#timeline-newer")
	b.see(spanOf("run"), "(12)")

	for _, query := range []string{"&call=nonsense", "&runs=nonsense", "&zoom=nonsense&upto=-4"} {
		b.goTo("/studio/ui/threads/" + thread + "?tab=timeline" + query)
		s.converse("parrot", query)
		b.see(".nav-thread", query) // so the stream has drawn the page too
		b.see(".timeline-note", "Neither this thread nor its tasks have", "nonsense")
		b.see(spanOf("run"), "(24)")
	}
}

func TestRawEventsAreFilteredByTypeAndPaged(t *testing.T) {
	t.Parallel()
	s := siteOf(t, parrot(t))
	thread := s.converse("parrot", strings.Fields("a b c d e f g")...)
	b := s.visitTimeline(thread)
	b.click("#to-events")
	b.count(50, ".event")
	b.unfold(`.event[data-type="tokens"]`)
	b.see(".event[open] pre", `"subject"`, `"chunks"`)
	b.inspect("timeline-events")
	b.click("#timeline-older")
	b.see(".event:last-child", "1 run pending")

	b.click(".event-types a", "retry")
	b.see("#timeline .empty", "No retry events")
	b.click(".event-types a", "model")
	b.count(7, ".event")
	s.say(thread, "h")
	b.count(8, `.event[data-type="model"]`)
	b.reload()
	b.count(8, ".event")
	b.unfold(".event")
	b.click(".event[open] a", "Open the call")
	b.see("#call-reply", "You said: a")
	b.click("#close-call")
	b.count(8, ".event")
}
