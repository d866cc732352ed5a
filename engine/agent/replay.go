package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// keepingReplies is for middleware that calls the model several times in one
// step. If the budget pauses a later call, the earlier replies are saved with
// the pause, and given again in their order when the step starts again. Request
// tells what the middleware was given from the step's other requests.
func keepingReplies(call *graph.Call, request string, generate ModelFunc) ModelFunc {
	var mu sync.Mutex
	made, calls := map[string]llm.Message{}, 0
	return func(ctx context.Context, req llm.Request) (reply llm.Message, err error) {
		mu.Lock()
		calls++
		name := "reply:" + request + ":" + strconv.Itoa(calls)
		mu.Unlock()
		if saved := call.Noted(name); saved != "" {
			err = json.Unmarshal([]byte(saved), &reply)
			return reply, err
		}
		reply, err = generate(ctx, req)

		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			reply.ToolCalls = tidyCalls(reply.ToolCalls) // or malformed arguments could not be saved
			made[name] = reply
		}
		if errors.Is(call.Halted(), graph.ErrPaused) {
			for name, earlier := range made {
				data, _ := json.Marshal(earlier) // one that cannot be saved is asked for again
				call.Note(name, string(data))
			}
		}
		return reply, err
	}
}
