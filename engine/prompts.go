package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"atelier/engine/llm"
	"atelier/models"
)

// Prompt is a system prompt with the tools that were offered beside it.
type Prompt struct {
	// Hash names the rest. Equal prompts have the same, in any thread.
	Hash   string         `json:"-"`
	System string         `json:"system"`
	Tools  []llm.ToolSpec `json:"tools"`
}

// Prompt returns a prompt that a model call was sent. It does not need the agent.
func (e *Engine) Prompt(ctx context.Context, hash string) (Prompt, error) {
	return promptOf(e.db.Read(ctx), hash)
}

func promptOf(r models.Reader, hash string) (Prompt, error) {
	prompt := Prompt{Hash: hash}
	body, err := r.Prompt(hash)
	if errors.Is(err, models.ErrNotFound) {
		return prompt, notFound("there is no prompt %q: use the hash of a model call", hash)
	} else if err != nil {
		return prompt, err
	}
	err = json.Unmarshal(body, &prompt)
	return prompt, err
}

// RunPrompts returns, by run id, the hash of the prompt with which each run's own
// agent was first asked for a reply. A run that asked for none is left out.
func (e *Engine) RunPrompts(ctx context.Context, threadID string, runIDs ...string) (map[string]string, error) {
	hashes := map[string]string{}
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		runs, err := r.RunsByUUID(t.ID, runIDs)
		if err != nil {
			return err
		}
		filters, err := runFilters(r, t.ID, runs)
		if err != nil {
			return err
		}
		for _, run := range runs {
			hash, err := firstPrompt(r, t.ID, filters[run.ID])
			if err != nil {
				return err
			}
			if hash != "" {
				hashes[run.UUID] = hash
			}
		}
		return nil
	})
	return hashes, err
}

func firstPrompt(r models.Reader, threadID int64, f models.EventFilter) (string, error) {
	// Mostly the first event is the one.
	for f.Types, f.Limit = []string{string(EventModel)}, 1; ; f.Limit = 100 {
		events, err := findEvents(r, threadID, f)
		if at := slices.IndexFunc(events, func(e Event) bool { return e.Namespace == "" && e.Sent.Summary == nil }); at >= 0 {
			return events[at].Sent.Prompt, nil
		}
		if err != nil || len(events) < f.Limit {
			return "", err
		}
		f.After = events[len(events)-1].ID
	}
}
