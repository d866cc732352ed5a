package engine

import (
	"maps"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// chosenModels holds the models that forks have given agents, by the agent's
// name. As a key of the top graph's state, it goes wherever the branch goes.
var chosenModels = graph.NewMap[string]("_models")

// Models lists the names of the loaded agents' models and of their fallbacks.
func (e *Engine) Models() []string { return slices.Sorted(maps.Keys(e.agents.Load().models(""))) }

// models returns the agents' models by name. Of two with one name, it takes the given agent's.
func (r roster) models(preferred string) map[string]llm.Model {
	found := map[string]llm.Model{}
	var add func(llm.Model)
	add = func(model llm.Model) {
		if model == nil || found[model.Name()] != nil {
			return
		}
		found[model.Name()] = model
		for _, fallback := range llm.SettingsOf(model).Fallbacks {
			add(fallback)
		}
	}
	for _, name := range append([]string{preferred}, slices.Sorted(maps.Keys(r))...) {
		if a := r[name]; a != nil {
			add(a.Config().Model)
		}
	}
	return found
}

// resolveModel finds a model for an agent: a loaded one, which keeps its settings, or else a new one.
func (e *Engine) resolveModel(agents roster, agentName, name string) (llm.Model, error) {
	loaded := agents.models(agentName)
	if model := loaded[name]; model != nil {
		return model, nil
	}
	if e.newModel == nil {
		return nil, invalid("no agent has the model %q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(loaded)), ", "))
	}
	model, err := e.newModel(name)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return model, nil
}

// chooseModels checks a fork's models, and returns the writes that make its branch keep them.
func (e *Engine) chooseModels(chosen map[string]string) (update graph.Update, _ error) {
	agents := *e.agents.Load()
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if chosen[name] == "" {
			update = append(update, chosenModels.Delete(name))
			continue
		}
		if _, err := agents.find(name); err != nil {
			return nil, err
		}
		if _, err := e.resolveModel(agents, name, chosen[name]); err != nil {
			return nil, err
		}
		update = append(update, chosenModels.Put(name, chosen[name]))
	}
	return update, nil
}

// branchModels returns the models that the branch of the run has chosen.
func (w *worker) branchModels() (map[string]llm.Model, error) {
	if w.thread.Head == 0 {
		return nil, nil
	}
	r := w.read()
	head, err := r.Checkpoint(w.thread.ID, w.thread.Head)
	if err != nil || head.Branch == 0 {
		return nil, err
	}
	state, err := w.engine.stateAt(r, w.thread, head)
	if err != nil {
		return nil, err
	}
	chosen, err := chosenModels.Get(state)
	if err != nil {
		return nil, err
	}
	resolved := map[string]llm.Model{}
	for agentName, name := range chosen {
		if resolved[agentName], err = w.engine.resolveModel(w.agents, agentName, name); err != nil {
			return nil, invalid("this branch runs %s on %s, but %v. Or fork it on another model", agentName, name, err)
		}
	}
	return resolved, nil
}
