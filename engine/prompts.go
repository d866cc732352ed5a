package engine

import (
	"context"
	"encoding/json"
	"errors"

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
