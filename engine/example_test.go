package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// A run pauses for a person, and goes on after a restart. Here, must panics on an error.
func ExampleEngine() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "atelier"))
	defer func() { _ = os.RemoveAll(dir) }()

	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if last := req.Messages[len(req.Messages)-1]; last.Role == llm.Tool {
			return scripted.Say("It was " + last.Text), nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("request_approval", `{"action_description":"Book the hall"}`)}}, nil
	})
	planner := must(agent.New(agent.Config{Name: "planner", Model: model, Tools: []tool.Tool{agent.RequestApproval()}}))
	config := engine.Config{DB: filepath.Join(dir, "atelier.db"), Agents: []*agent.Agent{planner}}

	eng := must(engine.Open(ctx, config))
	run := must(eng.Start(ctx, engine.Input{Agent: "planner", Text: "Plan a concert."}))
	fmt.Println(must(eng.Wait(ctx, run.ID)).Status)
	_ = eng.Close()

	eng = must(engine.Open(ctx, config))
	defer func() { _ = eng.Close() }()
	request := must(eng.Requests(ctx, engine.RequestQuery{Status: engine.RequestPending}))[0]
	fmt.Println(string(request.Value))
	run = must(eng.Answer(ctx, request.ThreadID, engine.Answer{RequestID: request.ID, Value: json.RawMessage(`{"approved":true}`)}))[0]
	fmt.Println(must(eng.Wait(ctx, run.ID)).Status)
	fmt.Println(must(agent.FinalAnswer(must(eng.Snapshot(ctx, run.ThreadID, "")).State)))
	// Output:
	// paused
	// {"type":"approval_request","action":"Book the hall"}
	// success
	// It was approved
}
