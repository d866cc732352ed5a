package graph

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"atelier/engine/internal/durable"
)

// Replace returns the writes that give a key the value in a state, past any
// reducer. Items that stay as they are are not stored again. It refuses a
// value that does not suit the key's type.
func (g *Graph) Replace(s State, name string, value json.RawMessage) (Update, error) {
	key := g.keys[name]
	if key == nil {
		return nil, fmt.Errorf("%s has no state key %q: choose one of its own", g.Name(), name)
	}
	if err := json.Unmarshal(value, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("the value of %s is not JSON: %w", name, err)
	}
	writes, err := key.writes(value)
	if err != nil {
		return nil, fmt.Errorf("the value does not suit %s: %w", name, err)
	}
	whole := len(writes) == 1 && (writes[0].Op == durable.OpSet || writes[0].Op == durable.OpMerge)
	// Decoding would take null for the zero value.
	if isNull(value) && (!whole || !isNull(writes[0].Payload.JSON)) {
		return nil, fmt.Errorf("%s cannot be null: give it a value of its type", name)
	}
	if whole {
		writes[0].Op = durable.OpSet
		return writes, nil
	}
	stored := map[string]*durable.Payload{}
	for _, e := range durable.Entries(s, name) {
		stored[string(e.Payload.JSON)] = e.Payload
	}
	for i, w := range writes {
		if same := stored[string(w.Payload.JSON)]; same != nil {
			writes[i].Payload = same
		}
	}
	return append(durable.Clearing(s, []string{name}), writes...), nil
}

func isNull(value json.RawMessage) bool { return string(bytes.TrimSpace(value)) == "null" }

// Amend folds updates, one after the other, into the unsaved checkpoint of a
// fork, and lets the edges choose again on the new state. Origin is the
// checkpoint whose step led there, with its Records, or nil after input.
// It is for an engine.
func (g *Graph) Amend(fork, origin *durable.Checkpoint, updates ...Update) error {
	before := fork.State
	for _, update := range updates {
		if err := g.Check(update); err != nil {
			return err
		}
		effect, state, err := g.fold(fork.State, []Update{update})
		if err != nil {
			return err
		}
		fork.Effect, fork.State = append(fork.Effect, effect...), state
	}
	// What came next may not follow from the state alone, as after mail, and then it stays.
	if was, err := g.follow(origin, before); err != nil || !sameTargets(was, fork.Next) {
		return nil //nolint:nilerr // so it does if the graph has changed since
	}
	next, err := g.follow(origin, fork.State)
	if err == nil && !sameTargets(next, fork.Next) {
		fork.Next, fork.Records, fork.Flow.Break = next, make([]durable.Record, len(next)), nil
	}
	return err
}

// AmendAs has the calls that follow a node come next at the unsaved checkpoint of a fork.
// It is for an engine.
func (g *Graph) AmendAs(fork *durable.Checkpoint, node string) error {
	if err := g.CheckTargets(To(node)); err != nil {
		return err
	}
	next, err := g.route(To(node), nil, fork.State)
	fork.Next, fork.Records, fork.Flow.Break = next, make([]durable.Record, len(next)), nil
	return err
}

// follow returns the calls that would come after a finished step, given the state.
func (g *Graph) follow(step *durable.Checkpoint, s State) ([]Target, error) {
	if step == nil {
		return g.route(To(Start), nil, s)
	}
	updates := make([]Update, len(step.Records))
	for i := range step.Records {
		updates[i] = step.Records[i].Result
	}
	chosen, err := commanded(updates...)
	if err != nil {
		return nil, err
	}
	_, joined := g.arrive(step.Flow.Arrived, step.Next)
	return g.route(step.Next, append(chosen, joined...), s)
}

func sameTargets(a, b []Target) bool {
	return slices.EqualFunc(a, b, func(a, b Target) bool {
		return a.Node == b.Node && a.Label == b.Label && bytes.Equal(a.Input, b.Input)
	})
}
