package engine

import (
	"encoding/json"
	"slices"

	"atelier/engine/graph"
	"atelier/models"
)

// steppingBreakpoints is how a run's breakpoints are stored while a person steps through it.
type steppingBreakpoints struct {
	graph.Breakpoints
	// Own are the stored breakpoints to go back to. It is nil in a run that is not stepping.
	Own *string `json:"own,omitempty"`
}

// breakpointsAfter returns the stored breakpoints of the run that an answer makes.
// Stepping lasts through other requests, and ends when a breakpoint is passed without it.
func breakpointsAfter(request models.Request, paused models.Run, step bool) (string, error) {
	if !isBreakpoint(request) {
		return paused.Breakpoints, nil
	}
	var b steppingBreakpoints
	if paused.Breakpoints != "" {
		if err := json.Unmarshal([]byte(paused.Breakpoints), &b); err != nil {
			return "", err
		}
	}
	if b.Own == nil {
		b.Own = &paused.Breakpoints
	}
	if !step {
		return *b.Own, nil
	}
	for _, name := range request.Agents {
		if everywhere := name + ":*"; !slices.Contains(b.Before, everywhere) {
			b.Before = append(b.Before, everywhere)
		}
	}
	data, err := json.Marshal(b)
	return string(data), err
}
