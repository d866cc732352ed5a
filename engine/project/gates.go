package project

import (
	"strings"

	"atelier/engine/agent"
)

var (
	gateKeys  = vocabulary{noun: "key", known: []string{"decisions", "when"}, instead: map[string]string{"allowed_decisions": "write decisions"}}
	decisions = vocabulary{
		noun:  "decision",
		known: []string{string(agent.Approve), string(agent.Edit), string(agent.Reject), string(agent.Respond)},
	}
)

// readGates reads the fields of interrupt_on. Only a plain false leaves a tool
// ungated: whatever is unclear is a fault.
func readGates(fields []*value) map[string]agent.Gate {
	gates := map[string]agent.Gate{}
	for _, field := range fields {
		switch field.kind {
		case kindBool:
			if field.boolean() {
				gates[field.name] = agent.Gate{}
			}
		case kindList:
			gates[field.name] = readDecisions(field)
		case kindMap:
			if field.checkKeys(gateKeys) {
				gates[field.name] = readGate(field)
			}
		default:
			field.mismatch("true, false, or a list of decisions such as [approve, reject]")
		}
	}
	return gates
}

func readGate(v *value) agent.Gate {
	when := v.get("when")
	if when == nil {
		return readDecisions(v.require("decisions", "[approve, reject]"))
	}
	gate := readDecisions(v.get("decisions"))
	if c := readCondition(when); c != nil {
		gate.When, gate.Condition = c.holds, strings.TrimSpace(when.text())
	}
	return gate
}

func readDecisions(v *value) agent.Gate {
	var gate agent.Gate
	entries := v.list("[approve, reject]")
	if len(entries) == 0 && (v.is(kindList) || v.is(kindEmpty)) {
		v.failf("this gate allows no decision; list some, as in [approve, reject], or write true for all")
	}
	for _, entry := range entries {
		gate.Decisions = append(gate.Decisions, agent.DecisionType(entry.oneOf(decisions)))
	}
	return gate
}
