package handlers_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

const helpdeskPage = "/studio/ui/agents/helpdesk"

// refunds lists the order and amount of each refund that the project's tool has paid.
func refunds(t *testing.T, dir string) []string {
	t.Helper()
	ledger, err := os.ReadFile(filepath.Join(dir, "agents", "billing_expert", "ledger.txt"))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	var paid []string
	for line := range strings.Lines(string(ledger)) {
		paid = append(paid, strings.Join(strings.Fields(line)[:2], " "))
	}
	return paid
}

func TestADelegationLeavesFourMessages(t *testing.T) {
	t.Parallel()
	for output, digest := range map[string]bool{"last_message": false, "full_history": true} {
		t.Run(output, func(t *testing.T) {
			_, agents := loadTemplate(t, "helpdesk", "output: last_message", "output: "+output)
			b := siteOf(t, agents...).visit(helpdeskPage)
			b.starter("Ask about returns")
			b.replied("within 30 days")
			b.statusIs("idle")

			b.reload()
			b.unfold(`.call[data-tool="research_expert"]`)
			b.see(`.nested .call[data-tool="lookup"][data-status="done"]`)
			b.see(".nested .prose", "within 30 days")
			b.click("summary", "What helpdesk was given")
			result := b.text(".fold .result")
			assert.Equal(t, digest, strings.Contains(result, "lookup"), result)

			b.click(".tabs a", "State")
			b.count(4, ".item")
			assert.Equal(t, "human,ai,tool,ai", b.await(`all(".item .role").map((e) => e.innerText)`))
			b.see(".call[open] .nested") // Another tab leaves the conversation as it was.
			b.shot("helpdesk-" + output)
		})
	}
}

func TestARefundPausesTwoLayersDown(t *testing.T) {
	t.Parallel()
	for _, output := range []string{"last_message", "full_history"} {
		t.Run(output, func(t *testing.T) {
			dir, agents := loadTemplate(t, "helpdesk", "output: last_message", "output: "+output)
			agents, release := hold(t, agents, "billing_expert")
			b := siteOf(t, agents...).visit(helpdeskPage)
			b.starter("Refund an order")
			b.node("tools", "running")
			b.node("billing_expert", "running")
			b.see(".nested .thinking", "billing_expert")
			b.shot("helpdesk-running")

			release()
			b.see(pending, "billing_expert wants to run refund", "helpdesk billing_expert", "A-17")
			b.statusIs("waiting")
			b.see(`.nested .call[data-tool="refund"]`, "waiting")
			b.node("refund", "waiting")
			b.see(`.node[data-node="refund"] .gate`)
			b.see("#composer-note", "supersedes 1 pending request")
			b.shot("helpdesk-waiting")
			assert.Empty(t, refunds(t, dir))

			b.reload()
			b.decide("Approve")
			b.replied("Order A-17 (desk lamp) is refunded")
			assert.Equal(t, []string{"A-17 49"}, refunds(t, dir))
		})
	}
}

func TestARejectedCallDoesNotLookBroken(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Refund an order")
	b.decide("Reject")
	b.replied("was not refunded")
	b.statusIs("idle")
	b.unfold(`.call[data-kind="subagent"]`)
	b.see(`.call[data-tool="refund"][data-status="rejected"]`, "rejected")
	b.count(0, ".node", "failed")
	b.shot("helpdesk-rejected")
}

func TestResearchIsKeptWhileTheRefundWaits(t *testing.T) {
	t.Parallel()
	dir, agents := loadTemplate(t, "helpdesk")
	var lookups atomic.Int32
	agents = rebuild(t, agents, "research_expert", func(cfg *agent.Config) {
		lookup := cfg.Tools[0]
		counted := lookup
		counted.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
			lookups.Add(1)
			return lookup.Run(ctx, call)
		}
		cfg.Tools = []tool.Tool{counted}
	})
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Both at once")
	b.see(`.call[data-tool="research_expert"][data-status="done"]`)
	b.see(`.call[data-tool="billing_expert"][data-status="waiting"]`)
	b.shot("helpdesk-both")

	b.decide("Approve")
	b.replied("3 to 5 working days", "Order B-42 (office chair) is refunded")
	assert.EqualValues(t, 1, lookups.Load())
	assert.Equal(t, []string{"B-42 120"}, refunds(t, dir))
}

func TestAGatedCallCanBeEditedRejectedOrAnswered(t *testing.T) {
	t.Parallel()
	dir, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.expectRefusal(http.StatusUnprocessableEntity)

	b.send("Refund order A-17.")
	b.click(pending+" summary", "Edit the arguments")
	b.click(pending+" summary", "Edit as JSON")
	for typed, reason := range map[string]string{
		`{"order_id": "A-17",`:                  "not valid JSON",
		`{"order_id": "A-17", "amount": "ten"}`: "amount",
	} {
		b.fill(pending+" .written textarea", typed)
		b.decide("Run with this JSON")
		b.see(pending+" .form-error", reason)
		b.holds(pending+" .written textarea", typed)
	}
	b.shot("helpdesk-edit")
	b.fill(pending+" .written textarea", `{"order_id": "A-17", "amount": 10}`)
	b.decide("Run with this JSON")
	b.replied("The reviewer changed the refund", "$10")
	b.see(answered, "edited")
	b.count(0, ".form-error")

	b.send("Refund order B-42.")
	b.click(pending+" summary", "Respond")
	b.click(pending + ` button[value="respond"]`)
	b.see(pending+" .form-error", "The answer is empty")
	b.fill(pending+" textarea", "Refunded by phone already.")
	b.click(pending + ` button[value="respond"]`)
	b.replied("The reviewer answered instead", "Refunded by phone already.")
	b.see(answered, "responded")

	b.send("Refund order C-08.")
	b.fill(pending+" input", "Outside the window")
	b.decide("Reject")
	b.replied("was not refunded", "Outside the window")
	b.see(answered, "rejected")
	assert.Equal(t, []string{"A-17 10"}, refunds(t, dir))
}

func TestAGateOffersOnlyItsOwnDecisions(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk", "refund: true", "refund: [approve, reject]")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Refund an order")
	b.see(pending)
	assert.Equal(t, "Approve,Reject", b.await(`all(args[0] + " :is(button, summary)").map((e) => e.innerText)`, pending))
}

func TestAMessageToAWaitingThreadSupersedesItsRequest(t *testing.T) {
	t.Parallel()
	dir, agents := loadTemplate(t, "helpdesk")
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.starter("Refund an order")
	b.see("#composer-note", "supersedes")
	b.starter("Ask about returns")
	b.replied("within 30 days")
	b.see(superseded, "refund", "A-17")
	b.count(0, "#composer-note p")
	assert.Empty(t, refunds(t, dir))
}

func TestAGoToolPausesWithAnyJSONAndGetsAnyAnswer(t *testing.T) {
	t.Parallel()
	type order struct {
		ID string `json:"order_id"`
	}
	type question struct {
		Ask     string   `json:"question"`
		Options []string `json:"options"`
	}
	_, agents := loadTemplate(t, "helpdesk")
	agents = rebuild(t, agents, "billing_expert", func(cfg *agent.Config) {
		cfg.Gates = nil
		cfg.Tools = []tool.Tool{tool.New("refund", "Refunds an order.", func(ctx context.Context, o order) (string, error) {
			answer, err := graph.Pause[json.RawMessage](ctx, question{"How should " + o.ID + " be refunded?", []string{"card", "voucher"}})
			return "got `" + string(answer) + "`", err
		})}
	})
	b := siteOf(t, agents...).visit(helpdeskPage)
	b.expectRefusal(http.StatusUnprocessableEntity)

	b.send("Refund order A-17.")
	b.see(pending, "billing_expert needs an answer", "How should A-17 be refunded?", "voucher")
	b.fill(pending+" textarea", "by card")
	b.decide("Answer with JSON")
	b.see(pending+" .form-error", "not valid JSON")
	b.inspect("helpdesk-any-json")
	b.decide("Answer with text")
	b.replied(`got "by card"`)

	b.send("Refund order B-42.")
	b.see(pending, "B-42")
	b.fill(pending+" textarea", `{"split":[20,100]}`)
	b.decide("Answer with JSON")
	b.replied(`got {"split":[20,100]}`)
}

func TestTheInboxFollowsEveryThread(t *testing.T) {
	t.Parallel()
	_, helpdesk := loadTemplate(t, "helpdesk")
	_, supervised := loadTemplate(t, "briefs")
	s := siteOf(t, append(supervised, helpdesk...)...)
	b := s.visit("/")
	b.count(2, ".agent-card") // Subagents are folded away in the sidebar.
	b.see(".sidebar summary", "3 subagents")
	b.inspect("home-teams")
	b.click(".nav-row", "Inbox")
	b.see(".empty", "Nothing waits for you")

	refund := s.converse("helpdesk", "Refund order A-17.")
	b.fill(pending+" input", "half a thought")
	s.converse("supervisor", "Compare as task:inbox. Cedar: $18,000, 6 weeks. Harbor: $12,000, 9 weeks. Rule: at most 8 weeks.")
	b.count(2, pending)
	b.see("#inbox-count", "2")
	b.holds(pending+" input:focus", "half a thought")
	b.shot("inbox-teams")

	other := s.visit("/studio/ui/threads/" + refund)
	other.decide("Approve")
	b.see(answered, "approved", "refund")
	b.see("#inbox-count", "1")
	b.click(pending+" a", "Compare as task:inbox")
	b.taskIs("waiting", "researcher")
}
