package web

import (
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
)

// usageCost is a total's cost. One that is partly unknown is a lower bound.
func usageCost(u engine.Usage) string {
	switch {
	case u.Unpriced == 0:
		return dollars(&u.Cost)
	case u.Cost < 0.0001:
		return dollars(nil)
	}
	return "at least " + dollars(&u.Cost)
}

func usageTokens(u engine.Usage) string {
	if u.Tokens.Input+u.Tokens.Output == 0 {
		return count(u.ModelCalls, "model call")
	}
	return english.Sprintf("%s, %d tokens in and %d out", count(u.ModelCalls, "model call"), u.Tokens.Input, u.Tokens.Output)
}

// amount lists the parts of an allowance that bound bounds.
func amount(a, bound agent.Allowance) string {
	parts := []string{count(a.ModelCalls, "model call")}
	if bound.Tokens > 0 {
		parts = append(parts, english.Sprintf("%d tokens", a.Tokens))
	}
	if bound.USD > 0 && a.USD > 0 {
		parts = append(parts, dollars(&a.USD))
	}
	return strings.Join(parts, ", ")
}

// shortfall says why a budget asks.
func shortfall(b agent.BudgetRequest) string {
	if b.Reason == agent.UnknownPrice {
		return "The budget is " + amount(b.Allowance, b.Allowance) + ", but a model's cost is unknown and cannot count against it."
	}
	text := "Spent " + amount(b.Spent, b.Allowance) + " of a budget of " + amount(b.Allowance, b.Allowance) + "."
	if b.Grants > 1 {
		text += " It has been renewed " + count(b.Grants-1, "time") + "."
	}
	return text
}
