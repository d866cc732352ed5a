package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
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

// nodeAt selects the graph's node with a path.
func nodeAt(path string) string { return fmt.Sprintf(".node[data-path=%q]", path) }

// lit waits for a node to have a tone, and each of the texts in its description.
func (b *tab) lit(path, tone string, texts ...string) {
	b.t.Helper()
	b.see(fmt.Sprintf("%s[data-tone=%q] .face", nodeAt(path), tone), texts...)
}

// middleOf is where an element is, once nothing covers it.
func (b *tab) middleOf(selector string) (x, y float64) {
	b.t.Helper()
	_, err := fmt.Sscan(b.await(`all(args[0]).slice(0, 1).map((e) => {
		const {x, y, width, height} = e.getBoundingClientRect();
		const at = [x + width / 2, y + height / 2];
		return e.contains(document.elementFromPoint(...at)) ? at.join(" ") : "";
	})[0]`, selector), &x, &y)
	require.NoError(b.t, err)
	return x, y
}

func (b *tab) mouse(events ...input.DispatchMouseEventParams) {
	b.t.Helper()
	for _, event := range events {
		_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, event)
		require.NoError(b.t, err)
	}
}

// dragBy presses the mouse on an element, moves it and lets go. With no distance, it is a click.
func (b *tab) dragBy(selector string, dx, dy float64) {
	b.t.Helper()
	x, y := b.middleOf(selector)
	b.mouse(
		input.DispatchMouseEventParams{Type: "mousePressed", X: x, Y: y, Button: "left", ClickCount: 1},
		input.DispatchMouseEventParams{Type: "mouseMoved", X: x + dx, Y: y + dy, Button: "left"},
		input.DispatchMouseEventParams{Type: "mouseReleased", X: x + dx, Y: y + dy, Button: "left", ClickCount: 1},
	)
}

func (b *tab) chooseNode(path string) {
	b.t.Helper()
	b.dragBy(nodeAt(path)+" .face", 0, 0)
	b.see(nodeAt(path) + ` .face[aria-current="true"]`)
}

func (b *tab) toggleCluster(path string) {
	b.t.Helper()
	b.dragBy(nodeAt(path)+" .toggle", 0, 0)
}

func TestEachTemplatesWholeTeamIsLegibleInThePanel(t *testing.T) {
	t.Parallel()
	for template, want := range map[string]struct {
		lead  string
		nodes []string
	}{
		"briefs":   {"supervisor", []string{nodeAt("tools:~researcher") + ".frame.background", nodeAt("tools:~researcher:tools:request_approval")}},
		"helpdesk": {"helpdesk", []string{nodeAt("tools:research_expert:model"), nodeAt("tools:billing_expert:tools:refund") + " .gate"}},
		"trip":     {"trip-planner", []string{nodeAt("tools:write_todos") + `[data-kind="planning"]`, nodeAt("tools:hotel-scout:tools:search_travel")}},
	} {
		t.Run(template, func(t *testing.T) {
			_, agents := loadTemplate(t, template)
			b := siteOf(t, agents...).visit("/studio/ui/agents/" + want.lead)
			for _, node := range want.nodes {
				b.see(node)
			}
			b.see(".edge-label", "tool calls")
			b.see(".edge-label", "answer")
			scale, err := strconv.ParseFloat(b.await(`all("#graph svg")[0].getScreenCTM().a`), 64)
			require.NoError(t, err)
			assert.Greater(t, scale, 0.9)
			// No text runs out of its node, and no node out of the panel.
			assert.Equal(t, "[]", b.await(`JSON.stringify([[".node text", ".node"], [".node", "#graph"]].flatMap(([inner, outer]) => all(inner).filter((e) => {
				const around = e.closest(outer), [a, b] = [e, around.querySelector(":scope > .box") ?? around].map((e) => e.getBoundingClientRect());
				return a.left < b.left || a.right > b.right || a.bottom > b.bottom;
			})).map((e) => e.textContent))`))
			b.shot("team-" + template)
		})
	}
}

func TestAClosedClusterShowsWhatHappensInsideAndTheAddressKeepsIt(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	agents, release := hold(t, agents, "billing_expert")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Refund an order")
	b.lit("tools:billing_expert:model", "running")
	b.fill("#message", "typed meanwhile")
	b.toggleCluster("tools:billing_expert")
	b.count(0, nodeAt("tools:billing_expert:model"))
	b.lit("tools:billing_expert", "running", "running · model")
	b.holds("#message", "typed meanwhile")
	release()
	b.lit("tools:billing_expert", "waiting", "waiting · refund")
	b.shot("cluster-closed")

	b.reload()
	b.see(nodeAt("tools:research_expert:model"))
	b.count(0, nodeAt("tools:billing_expert:model"))
	b.tabTo(nodeAt("tools:billing_expert") + " .toggle")
	b.pressEnter()
	b.lit("tools:billing_expert:tools:refund", "waiting", "gated")
	b.see(nodeAt("tools:billing_expert") + ` .toggle[aria-expanded="true"]:focus`)
	b.decide("Approve")
	b.lit("tools:billing_expert:tools:refund", "", "1 done")
	b.see(nodeAt("tools:billing_expert:model")+` .badge[data-tone="good"]`, "2")
}

func TestAGraphOfOnesOwnHasLabelledChoicesLoopsAndClusters(t *testing.T) {
	t.Parallel()
	pass := func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil }
	g, err := graph.New(graph.Config{
		Name: "press", Keys: []graph.Key{agent.Messages},
		Nodes: []graph.Node{
			parrot(t).AsNode(agent.NodeConfig{Name: "draft"}),
			{Name: "check", Run: pass, Goto: []string{"check"}},
			{Name: "publish", Run: func(context.Context, *graph.Call) (graph.Update, error) { return nil, errors.New("no ink") }},
		},
		Edges: []graph.Edge{{From: graph.Start, To: "draft"}, {From: "draft", To: "check"}},
		Branches: []graph.Branch{{
			From: "check", To: []string{"publish", "draft", graph.End}, Labels: map[string]string{"draft": "<b>too</b> long"},
			Choose: func(graph.State) ([]graph.Target, error) { return graph.To("publish"), nil },
		}},
	})
	require.NoError(t, err)
	b := siteOf(t, agent.FromGraph(g, "Publishes.")).visit("/studio/ui/agents/press")
	b.send("An article")
	b.lit("publish", "bad", "1 failed")
	for _, label := range []string{"<b>too</b> long", "to publish", "finish", "again"} {
		b.see(".edge-label", label)
	}
	assert.Equal(t, "4", b.await(`all(".edge > :first-child").filter((e) => getComputedStyle(e).strokeDasharray !== "none").length`))
	b.await(`all(".edge.loop > :first-child").filter((e) => e.getBBox().width > 8).length === 2`)
	b.lit("draft:model", "", "1 done")
	b.shot("own-graph-labels")
	b.toggleCluster("draft")
	b.count(0, nodeAt("draft:model"))
}

// flaky is an agent that calls its tool once for each message. The tool fails on "break".
func flaky(t *testing.T) *agent.Agent {
	t.Helper()
	type args struct {
		Text string `json:"text"`
	}
	try := tool.New("try", "Tries.", func(_ context.Context, a args) (string, error) {
		if a.Text == "break" {
			return "", errors.New("it broke")
		}
		return "fine", nil
	})
	return newAgent(t, agent.Config{Name: "flaky", Tools: []tool.Tool{try}, Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if last := lastMessage(req); last.Role == llm.Human {
			return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("try", fmt.Sprintf(`{"text":%q}`, last.Text))}}, nil
		}
		return scripted.Say("Tried."), nil
	})})
}

func TestANodeCountsAndListsItsCallsNowAndAtACheckpoint(t *testing.T) {
	t.Parallel()
	s := siteOf(t, flaky(t))
	id := s.converse("flaky", "one", "two")
	b := s.visit("/studio/ui/threads/" + id)
	b.tabTo(nodeAt("tools:try") + " .face")
	b.pressEnter()
	b.see("#node-detail:focus", "try")
	b.count(2, `.node-call[data-status="done"]`, "try", "s ", ":")
	s.say(id, "break")
	b.lit("tools:try", "bad", "2 done", "1 failed")
	b.see(`.node-call:first-child[data-status="failed"]`)
	b.inspect("graph-calls")
	b.press(kb.Escape)
	b.count(0, "#node-detail")
	b.see(nodeAt("tools:try") + " .face:focus")

	for range 8 {
		s.say(id, "more")
	}
	b.lit("tools:try", "", "10 done", "1 failed")
	b.chooseNode("model")
	b.count(20, ".node-call")
	b.click("#older-calls")
	b.see("#node-calls", "21 to 22 of 22")
	b.reload()
	b.count(2, ".node-call")

	history, err := s.engine.History(t.Context(), id, engine.HistoryQuery{})
	require.NoError(t, err)
	first, secondTools := history[len(history)-1], history[len(history)-6]
	b.click(".node-call:nth-child(2)")
	b.await(`new URLSearchParams(location.search).get("call") === args[0]`, graph.CallID(first.ID, 0))
	b.see(`.tabs [aria-current="true"]`, "Timeline")

	b.goTo("/studio/ui/threads/" + id + "?wide=1&node=tools:try&checkpoint=" + secondTools.ID)
	b.lit("tools:try", "next", "next, 1 done")
	b.lit("model", "", "3 done")
	b.count(2, ".node-call")
	b.shot("graph-checkpoint")
}

func TestATasksCallsShowOnItsSupervisorsGraphAndLeadToItsPage(t *testing.T) {
	t.Parallel()
	b, release := briefs(t, 0)
	task := b.compare()
	b.lit("tools:~researcher:model", "running")
	b.chooseNode("tools:~researcher:model")
	b.see(`.node-call[data-status="running"]`, "task "+task[:8])
	release()
	b.lit("tools:~researcher:tools:request_approval", "waiting")
	b.lit("tools:~researcher", "waiting")
	b.see(pending)
	b.shot("graph-task")
	b.click(`.node-call[data-status="done"]`)
	b.await(`location.pathname.endsWith(args[0]) && new URLSearchParams(location.search).get("call")`, task)
	b.see(`.tabs [aria-current="true"]`, "Timeline")
}

func TestPanAndZoomSurviveLiveUpdates(t *testing.T) {
	t.Parallel()
	s := siteOf(t, flaky(t))
	id := s.converse("flaky", "one")
	b := s.visit("/studio/ui/threads/" + id)
	const place = `((r) => [r.x, r.y, r.width].map(Math.round).join(" "))(all('.node[data-path="model"] .box')[0].getBoundingClientRect())`
	where := func() (x, y, width float64) {
		_, err := fmt.Sscan(b.await(place), &x, &y, &width)
		require.NoError(t, err)
		return x, y, width
	}
	fitted := b.await(place)
	x, y, width := where()
	isAt := func(x, y float64) {
		t.Helper()
		b.await(place+" === args[0]", fmt.Sprint(x, y, width))
	}
	b.dragBy(nodeAt("model")+" .face", 40, 30)
	isAt(x+40, y+30)
	b.press(kb.ArrowRight + kb.ArrowDown)
	isAt(x-8, y-18)
	b.count(0, "#node-detail") // A drag is no click.

	grows := func(factor float64) {
		t.Helper()
		b.await(fmt.Sprintf(`Math.abs(%s.split(" ")[2] - %f) < 1.5`, place, width*factor))
		_, _, width = where()
	}
	b.press("+")
	grows(1.3)
	b.press("-")
	grows(1 / 1.3)
	b.click("#zoom-in")
	grows(1.3)
	x, y = b.middleOf(nodeAt("model") + " .face")
	b.mouse(input.DispatchMouseEventParams{Type: "mouseWheel", X: x, Y: y, DeltaY: -20, DeltaX: 1, Modifiers: 2})
	grows(1.22)
	for _, touch := range []input.DispatchTouchEventParams{
		{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: x, Y: y, ID: new(1.0)}, {X: x + 100, Y: y, ID: new(2.0)}}},
		{Type: "touchMove", TouchPoints: []*input.TouchPoint{{X: x, Y: y, ID: new(1.0)}, {X: x + 60, Y: y, ID: new(2.0)}}},
		{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
	} {
		_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, touch)
		require.NoError(t, err)
	}
	grows(0.6)

	moved := b.await(place)
	s.say(id, "two")
	b.lit("model", "", "4 done")
	assert.Equal(t, moved, b.await(place))
	b.click("#zoom-fit")
	b.await(place+" === args[0]", fitted)
}
