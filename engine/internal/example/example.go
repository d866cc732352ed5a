// Package example keeps the Example tests of the engine's parts short.
package example

import (
	"context"
	"os"
	"path/filepath"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// Must returns the value, or panics with the error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Run gives an agent input on a temporary engine, and returns the thread's final state.
func Run(a *agent.Agent, input graph.Update) graph.State {
	ctx, dir := context.Background(), Must(os.MkdirTemp("", "atelier"))
	defer func() { _ = os.RemoveAll(dir) }()
	eng := Must(engine.Open(ctx, engine.Config{DB: filepath.Join(dir, "atelier.db"), Agents: []*agent.Agent{a}}))
	defer func() { _ = eng.Close() }()
	run := Must(eng.Start(ctx, engine.Input{Agent: a.Name(), Update: input}))
	if run = Must(eng.Wait(ctx, run.ID)); run.Status != engine.RunSuccess {
		panic("the run ended as " + string(run.Status) + ": " + run.Error)
	}
	return Must(eng.Snapshot(ctx, run.ThreadID, "")).State
}
