package project

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/llm"
)

var (
	limitKeys  = vocabulary{noun: "key", known: []string{"model_calls", "tool_calls"}}
	budgetKeys = vocabulary{noun: "key", known: []string{"model_calls", "tokens", "usd"}}
)

func (d *definition) readSpending(root *value) {
	d.config.Timeout = readDuration(root.get("timeout"))
	if v := root.get("limits"); v.fields("{model_calls: 50, tool_calls: 200}") != nil && v.checkKeys(limitKeys) {
		d.config.Limits = agent.Limits{ModelCalls: readCount(v.get("model_calls")), ToolCalls: readCount(v.get("tool_calls"))}
	}
	v := root.get("budget")
	if v.fields("{model_calls: 500, usd: 5}") == nil || !v.checkKeys(budgetKeys) {
		return
	}
	budget := &d.config.Budget
	budget.ModelCalls, budget.Tokens = readCount(v.get("model_calls")), readCountTo(v.get("tokens"), math.MaxInt64)
	const want = "a number of dollars, at least 0.000001, as in 2.50"
	if usd := v.get("usd"); usd.expect(kindNumber, want) {
		if json.Unmarshal(usd.json, &budget.USD) != nil || budget.USD < 1e-6 || budget.USD > agent.MaxUSD {
			usd.mismatch(want)
		}
		d.dollars = usd
	}
}

// checkPrices reports each budget in dollars that a model without a price would spend from.
func (l linker) checkPrices() {
	for _, d := range l.definitions {
		if d.dollars == nil || d.pricesChecked {
			continue
		}
		d.pricesChecked = true
		var names []string
		for _, member := range l.team(d) {
			names = append(names, unpriced(member.config.Model)...)
		}
		if slices.Sort(names); len(names) > 0 {
			d.dollars.lackf("a budget in dollars cannot count %s, whose price is unknown, so each message will ask before it spends; "+
				"give the model a price, as in price: {input: 3, output: 15}, or use tokens", strings.Join(slices.Compact(names), ", "))
		}
	}
}

func unpriced(model llm.Model) (names []string) {
	if model == nil {
		return nil
	}
	settings := llm.SettingsOf(model)
	if settings.Price == nil {
		names = append(names, model.Name())
	}
	for _, fallback := range settings.Fallbacks {
		names = append(names, unpriced(fallback)...)
	}
	return names
}
