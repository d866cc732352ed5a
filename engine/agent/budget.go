package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// DefaultBudget is the default of Allowance.ModelCalls.
const DefaultBudget = 500

// Allowance is what one person's message may spend, with all the subagents,
// tasks and wake-ups that it sets off, before a person is asked whether to go on.
type Allowance struct {
	ModelCalls int `json:"model_calls"`
	// Tokens counts input and output. It and USD are known only after a call, so
	// they stop the next one. 0 is no bound.
	Tokens int64   `json:"tokens,omitempty"`
	USD    float64 `json:"usd,omitempty"`
}

// BudgetType is the Type of a BudgetRequest.
const BudgetType = "budget"

// BudgetRequest is the request that an empty budget raises, once for all the
// calls that wait. An Approval answers it.
type BudgetRequest struct {
	Type      string    `json:"type"`
	Reason    Shortfall `json:"reason"`
	Allowance Allowance `json:"allowance"`
	// Grants counts how often the allowance has been given, and Spent is what was used since the last time.
	Grants int       `json:"grants"`
	Spent  Allowance `json:"spent"`
}

// Shortfall is why a budget has no room for a call.
type Shortfall string

// The shortfalls of a budget.
const (
	OutOfCalls   Shortfall = "model_calls"
	OutOfTokens  Shortfall = "tokens"
	OutOfDollars Shortfall = "usd"
	UnknownPrice Shortfall = "unknown_price" // it bounds dollars, and a call's cost cannot be told
)

const budgetAnswer = `{"type":"object","required":["approved"],"additionalProperties":false,` +
	`"properties":{"approved":{"type":"boolean"},"reason":{"type":"string"}}}`

// paid makes a model call once the budget has room for it. Its retries and fallbacks count as that one call.
func (a *attempts) paid(ctx context.Context, budget host.Budget, model llm.Model) (llm.Message, error) {
	price := llm.SettingsOf(model).Price
	for {
		if halt := a.call.Halted(); halt != nil { // middleware has dropped a pause
			return llm.Message{}, halt
		}
		shortage, err := budget.Take(a.call, price, model.Name(), a.sent)
		if err != nil {
			return llm.Message{}, err
		}
		if shortage == nil {
			break
		}
		// The answer has changed the budget by the time that it is returned here.
		key := fmt.Sprintf("budget:%s:%d", budget.ID(), shortage.Grants)
		if _, err := a.call.Ask(ctx, graph.Question{Key: key, Value: shortage.Request, Schema: json.RawMessage(budgetAnswer), Shared: true}); err != nil {
			return llm.Message{}, err
		}
	}
	reply, err := a.run(ctx, model)
	switch {
	case err == nil:
		budget.Settle(a.call, price, reply.Usage, reply.Cost)
	case ctx.Err() == nil: // a failure is taken as free, and the cost of a stopped call stays unknown
		budget.Settle(a.call, price, llm.Usage{}, new(0.0))
	}
	return reply, err
}

func (a *Agent) checkSpending() error {
	l, b := a.config.Limits, a.config.Budget
	if a.config.Timeout < 0 || l.ModelCalls < 0 || l.ToolCalls < 0 || b.ModelCalls < 0 || b.Tokens < 0 || !(b.USD >= 0 && b.USD <= MaxUSD) {
		return fmt.Errorf("limits and budgets cannot be negative, nor above %d dollars: use 0 for the default", MaxUSD)
	}
	return nil
}

// MaxUSD bounds Allowance.USD.
const MaxUSD = 1_000_000_000
