package engine

import (
	"slices"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// nearSteps is how far back a state in memory is looked for, to build another on.
const nearSteps = 64

// stateAt returns a checkpoint's state. Stepping through history is cheap, since
// a state that must be rebuilt leaves one in memory some steps before it.
func (e *Engine) stateAt(r models.Reader, t models.Thread, row models.Checkpoint) (graph.State, error) {
	state, cached := e.states.Get(row.UUID)
	if cached {
		return state, nil
	}
	line, err := r.Ancestors(t.ID, row.Number, nearSteps)
	if err != nil {
		return state, err
	}
	var effects []string
	for i, a := range line {
		if state, cached = e.states.Get(a.UUID); cached {
			break
		}
		if i == nearSteps-1 {
			if state, err = e.rebuild(r, t, a); err != nil {
				return state, err
			}
			break
		}
		effects = append(effects, a.Effect)
	}
	slices.Reverse(effects)
	update, err := decodeWrites(r, t, effects...)
	if err != nil {
		return state, err
	}
	state = state.With(update)
	e.states.Add(row.UUID, state)
	return state, nil
}

// rebuild folds all the effects that lead to a checkpoint. It neither reads nor
// decodes again a value that is in memory in the head's state, or in the newest
// state that was rebuilt, which is kept under the thread's id.
func (e *Engine) rebuild(r models.Reader, t models.Thread, at models.Ancestor) (graph.State, error) {
	effects, err := r.Effects(t.ID, at.Number)
	if err != nil {
		return graph.State{}, err
	}
	head, _ := r.Checkpoint(t.ID, t.Head) // without it there is only less to share
	known, newest := map[int64]*durable.Payload{}, int64(0)
	for _, id := range []string{t.UUID, head.UUID} {
		donor, _ := e.states.Get(id)
		for p := range durable.Payloads(donor) {
			if saved := durable.SavedAt(p); saved != nil && saved.Thread == t.UUID {
				known[saved.Row], newest = p, max(newest, saved.Row)
			}
		}
	}
	update, err := decodeSharing(r, t, known, effects)
	if err != nil {
		return graph.State{}, err
	}
	state := graph.State{}.With(update)
	e.states.Add(at.UUID, state)
	if slices.ContainsFunc(update, func(w graph.Write) bool {
		return w.Payload != nil && durable.SavedAt(w.Payload) != nil && durable.SavedAt(w.Payload).Row > newest
	}) {
		e.states.Add(t.UUID, state)
	}
	return state, nil
}
