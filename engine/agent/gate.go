package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/engine/llm"
)

// Gate is the rule that a tool call needs a person's review first.
type Gate struct {
	// Decisions lists what the person may decide. Empty allows all four.
	Decisions []DecisionType
	// When, if set, limits the gate to some calls. It may be called several times
	// for one call. An error or a panic gates the call, and the person sees it.
	When func(ctx context.Context, args json.RawMessage) (bool, error)
	// Condition is When in words, for a person to read.
	Condition string
}

// addToolGates gates the tools that ask for it. The caller's map stays as it was.
func (a *Agent) addToolGates() error {
	for _, t := range a.config.Tools {
		if _, found := a.config.Gates[t.Name]; t.Gated && !found {
			gates := map[string]Gate{t.Name: {}}
			maps.Copy(gates, a.config.Gates)
			a.config.Gates = gates
		}
	}
	return nil
}

// gatesOn returns the decisions that every gate which holds a call back allows, so that
// neither a subagent nor its supervisor can loosen the other's. If they share none, the
// call can only be rejected. Doubt is why a gate's condition could not be decided.
func gatesOn(ctx context.Context, chain []*Agent, c llm.ToolCall) (allowed []DecisionType, gated bool, doubt error) {
	allowed = allDecisions
	for _, link := range slices.Backward(chain) { // the outermost gate gives the order
		gate, found := link.config.Gates[c.Name]
		if !found {
			continue
		}
		holds, err := gate.holds(ctx, c.Args)
		if !holds && err == nil {
			continue
		}
		if gated, doubt = true, cmp.Or(err, doubt); len(gate.Decisions) > 0 {
			allowed = slices.DeleteFunc(slices.Clone(gate.Decisions), func(d DecisionType) bool { return !slices.Contains(allowed, d) })
		}
	}
	if len(allowed) == 0 {
		allowed = []DecisionType{Reject}
	}
	return allowed, gated, doubt
}

func (g Gate) holds(ctx context.Context, args json.RawMessage) (_ bool, err error) {
	if g.When == nil {
		return true, nil
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	if err := checkNames(json.NewDecoder(bytes.NewReader(args))); err != nil {
		return false, err
	}
	return g.When(ctx, args)
}

// checkNames reads one value, and fails if an object in it repeats a name, in
// any case. The condition might read one of the two, and the tool the other.
func checkNames(decoder *json.Decoder) error {
	open, err := decoder.Token()
	if err != nil || (open != json.Delim('{') && open != json.Delim('[')) {
		return err
	}
	seen := map[string]bool{}
	for decoder.More() {
		if open == json.Delim('{') {
			name, err := decoder.Token()
			if err != nil {
				return err
			}
			folded := strings.ToLower(strings.ToUpper(fmt.Sprint(name)))
			if seen[folded] {
				return fmt.Errorf("the arguments give %q twice", name)
			}
			seen[folded] = true
		}
		if err := checkNames(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
