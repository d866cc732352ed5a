package ollama

import (
	"encoding/json"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

type (
	request struct {
		Model    string    `json:"model"`
		Messages []message `json:"messages"`
		Tools    []tool    `json:"tools,omitempty"`
		Options  options   `json:"options"`
		// Think is false or a level.
		Think  json.RawMessage `json:"think,omitempty"`
		Stream bool            `json:"stream"`
		// Both default to true: Ollama then drops the start of a conversation that
		// outgrows the context, before the reply or during it, and tells no one.
		Truncate bool `json:"truncate"`
		Shift    bool `json:"shift"`
	}
	options struct {
		Context     int      `json:"num_ctx,omitempty"`
		MaxTokens   int      `json:"num_predict,omitempty"`
		Temperature *float64 `json:"temperature,omitempty"`
	}
	tool struct {
		Type     string       `json:"type"`
		Function llm.ToolSpec `json:"function"`
	}
	message struct {
		Role       string     `json:"role"`
		Content    string     `json:"content"`
		Thinking   string     `json:"thinking,omitempty"`
		Images     [][]byte   `json:"images,omitempty"`
		ToolCalls  []toolCall `json:"tool_calls,omitempty"`
		ToolName   string     `json:"tool_name,omitempty"`
		ToolCallID string     `json:"tool_call_id,omitempty"`
	}
	toolCall struct {
		ID       string   `json:"id,omitempty"`
		Function function `json:"function"`
	}
	function struct {
		Index     int             `json:"index"`
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}
)

var roles = map[llm.Role]string{llm.Human: "user", llm.AI: "assistant", llm.Tool: "tool"}

func (m model) request(req provider.Request) request {
	r := request{Model: m.Model, Stream: true, Options: options{m.ContextWindow, m.MaxTokens, m.Temperature}}
	if m.Reasoning == llm.EffortNone {
		r.Think = json.RawMessage("false")
	} else if m.Reasoning != "" {
		r.Think = json.RawMessage(`"` + m.Level("low", "medium", "high") + `"`)
	}
	if req.System != "" {
		r.Messages = append(r.Messages, message{Role: "system", Content: req.System})
	}
	for _, turn := range req.Turns {
		r.Messages = append(r.Messages, m.message(turn))
	}
	for _, spec := range req.Tools {
		r.Tools = append(r.Tools, tool{"function", spec})
	}
	return r
}

func (m model) message(turn provider.Turn) message {
	next := message{Role: roles[turn.Role], Content: turn.Text + turn.Joined(provider.Text), ToolName: turn.Call.Name, ToolCallID: turn.Call.ID}
	if !m.OmitReasoning {
		next.Thinking = turn.Joined(provider.Reasoning)
	}
	for _, image := range turn.Images {
		next.Images = append(next.Images, image.Data)
	}
	for _, part := range turn.Parts {
		if call := part.Call; part.Kind == provider.Call {
			next.ToolCalls = append(next.ToolCalls, toolCall{call.ID, function{len(next.ToolCalls), call.Name, call.Args}})
		}
	}
	return next
}
