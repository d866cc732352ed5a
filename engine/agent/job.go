package agent

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// forkNote follows the job of a subagent that has the conversation so far.
const forkNote = "\n\n[You are a subagent. The conversation above is a copy of your supervisor's, for background. " +
	"Do only this job, and end with your report.]"

// jobInput returns what a subagent starts with, from within the tool call that delegates.
func jobInput(ctx context.Context, sub Subagent, job string) (graph.Update, error) {
	if sub.Mode != Fork {
		return Say(job), nil
	}
	state, err := graph.StateOf(ctx)
	if err != nil {
		return nil, err
	}
	messages, err := history(state)
	if err != nil {
		return nil, err
	}
	// The delegating reply has calls without results, this one among them.
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.AI {
			messages = messages[:i]
			break
		}
	}
	stored := Messages.Copies(state)
	var input graph.Update
	for _, m := range messages {
		if m.ID == cueID {
			continue
		}
		write, found := stored[m.ID]
		if !found {
			write = Messages.Add(m)
		}
		input = append(input, write)
	}
	return append(input, Messages.Add(llm.Message{ID: uuid.NewString(), Role: llm.Human, Text: job + forkNote, Extra: llm.Extra{Forked: true}})), nil
}

// shelvedFiles returns a copy of what was moved out of the conversation, for a
// task that is given that conversation. An inline subagent shares those files.
func (a *Agent) shelvedFiles(runtime runtime, sub Subagent) (seed graph.Update, _ error) {
	if sub.Mode != Fork || !sub.Agent.config.DefaultTools {
		return nil, nil
	}
	store := runtime.Files.Stores(runtime.owner(a)).Thread
	for _, folder := range shelves {
		found, err := store.Under(folder + "/")
		if err != nil {
			return nil, err
		}
		for _, path := range slices.Sorted(maps.Keys(found)) {
			seed = append(seed, Files.Put(path, found[path]))
		}
	}
	return seed, nil
}
