// Helpdesk is a supervisor with two workers as tools, written in Go. Its refund
// tool pauses by itself, two layers down. The models are scripted, so it needs no key.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
	"atelier/handlers"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:2024", "loopback address to listen on")
	flag.Parse()
	desk, err := newHelpdesk(func(order string) error { log.Print("refunded ", order); return nil })
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = handlers.ListenAndServe(ctx, *addr, engine.Config{DB: ".atelier/helpdesk.db", Agents: []*agent.Agent{desk}})
	if stop(); err != nil {
		log.Fatal(err)
	}
}

type query struct {
	Query string `json:"query"`
}

type order struct {
	ID string `json:"order_id" jsonschema:"The order's id, such as A-17."`
}

func newHelpdesk(pay func(orderID string) error) (*agent.Agent, error) {
	lookup := tool.New("lookup", "Returns the shop's policy.", func(context.Context, query) (string, error) {
		return "Items can be returned within 30 days.", nil
	})
	lookup.Idempotent = true

	refund := tool.New("refund", "Refunds an order, if a person agrees.", func(ctx context.Context, o order) (string, error) {
		// The tool starts again after the answer, so it does nothing before it asks.
		answer, err := graph.Pause[json.RawMessage](ctx, map[string]string{"order": o.ID, "question": "Refund it? Answer yes, or say why not."})
		if err != nil {
			return "", err
		}
		if !strings.EqualFold(string(answer), `"yes"`) && string(answer) != "true" {
			return fmt.Sprintf("Order %s was not refunded. A person answered: %s", o.ID, answer), nil
		}
		return "Refunded order " + o.ID + ".", pay(o.ID)
	})

	research, researchErr := agent.New(agent.Config{
		Name: "research_expert", Description: "Answers questions about the shop's policy.",
		Prompt: "Answer from what lookup returns.", Model: script(lookUp), Tools: []tool.Tool{lookup},
	})
	billing, billingErr := agent.New(agent.Config{
		Name: "billing_expert", Description: "Refunds orders.",
		Prompt: "Refund the order that you are given, and report the result.", Model: script(refundEach), Tools: []tool.Tool{refund},
	})
	if err := errors.Join(researchErr, billingErr); err != nil {
		return nil, err
	}
	return agent.New(agent.Config{
		Name: "helpdesk", Description: "Answers questions and arranges refunds.",
		Prompt: "Hand each request to the right expert, and pass on the reports.", Model: script(delegate),
		Subagents: []agent.Subagent{{Agent: research, AsTool: true}, {Agent: billing, AsTool: true}},
		Starters:  []agent.Starter{{Label: "Ask and refund", Message: "What is the return policy? Refund order A-17."}},
	})
}
