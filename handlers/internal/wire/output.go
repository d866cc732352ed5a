package wire

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Object is a JSON object whose members are not ours to know.
type Object = map[string]json.RawMessage

// JSON encodes a value made of plain data and of JSON that was read, which cannot fail.
func JSON[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// List makes nil an empty list, since clients index into lists.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Message is a message, or a piece of one, as LangChain writes it.
type Message struct {
	Type             string          `json:"type"`
	ID               string          `json:"id"`
	Content          json.RawMessage `json:"content"`
	Name             string          `json:"name,omitempty"`
	AdditionalKwargs Object          `json:"additional_kwargs"`
	ResponseMetadata Object          `json:"response_metadata"`

	ToolCalls        []toolCall      `json:"tool_calls,omitzero"`
	InvalidToolCalls []toolCall      `json:"invalid_tool_calls,omitzero"`
	ToolCallChunks   []toolCallChunk `json:"tool_call_chunks,omitempty"`
	Usage            *usage          `json:"usage_metadata,omitempty"`

	ToolCallID string `json:"tool_call_id,omitempty"`
	Status     string `json:"status,omitempty"`
}

type toolCall struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
	ID   string          `json:"id"`
	Type string          `json:"type"`
}

type toolCallChunk struct {
	toolCall
	Index int `json:"index"`
}

type usage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
	Total  int `json:"total_tokens"`
}

// block is a part of a message's content.
type block struct {
	Type     string          `json:"type"`
	Text     string          `json:"text,omitempty"`
	ImageURL json.RawMessage `json:"image_url,omitempty"`
}

type imageURL struct {
	URL string `json:"url"`
}

// MessageOf leaves out what only Atelier or a provider reads.
func MessageOf(m llm.Message) Message {
	out := Message{Type: string(m.Role), ID: m.ID, Content: contentOf(m), Name: m.Name, AdditionalKwargs: Object{}, ResponseMetadata: Object{}}
	maps.Copy(out.AdditionalKwargs, m.Extra.Client)
	if m.Extra.Notification != nil {
		// Python's clients read the first key. Chat UIs need the others to tell it from a person's message.
		data := JSON(m.Extra.Notification)
		maps.Copy(out.AdditionalKwargs, Object{"deepagents_notification": data, "lc_source": JSON("async_subagent"), "lc_data": data})
	}
	if m.Extra.Source == llm.FromSystem {
		out.Type = "system"
	} else if m.Extra.Source != "" {
		out.AdditionalKwargs["lc_source"] = JSON(m.Extra.Source)
	}
	switch m.Role {
	case llm.Tool:
		if out.ToolCallID, out.Status = m.ToolCallID, "success"; m.Failed {
			out.Status = "error"
		}
	case llm.AI:
		out.addReply(m)
	case llm.Human:
	}
	return out
}

func (out *Message) addReply(m llm.Message) {
	out.ToolCalls, out.InvalidToolCalls = []toolCall{}, []toolCall{}
	for _, c := range m.ToolCalls {
		if c.Malformed != "" {
			out.InvalidToolCalls = append(out.InvalidToolCalls, toolCall{c.Name, JSON(c.Malformed), c.ID, "invalid_tool_call"})
		} else {
			out.ToolCalls = append(out.ToolCalls, toolCall{c.Name, c.Args, c.ID, "tool_call"})
		}
	}
	if m.Usage != (llm.Usage{}) {
		out.Usage = &usage{m.Usage.Input, m.Usage.Output, m.Usage.Input + m.Usage.Output}
	}
	if m.Extra.Response != nil {
		out.AdditionalKwargs["structured_response"] = m.Extra.Response
	}
	if m.Reasoning != "" {
		out.AdditionalKwargs["reasoning_content"] = JSON(m.Reasoning)
	}
	if m.Model != "" {
		out.ResponseMetadata["model_name"] = JSON(m.Model)
	}
	if m.Stopped {
		out.ResponseMetadata["finish_reason"] = JSON("stopped")
	} else if m.Ending != "" {
		out.ResponseMetadata["finish_reason"] = JSON(m.Ending)
	}
}

// ChunkOf is MessageOf for a piece of a reply, which a client adds to the others of its id.
func ChunkOf(m llm.Message) Message {
	out := MessageOf(m)
	for i, c := range out.ToolCalls {
		out.ToolCallChunks = append(out.ToolCallChunks, toolCallChunk{toolCall{c.Name, JSON(string(c.Args)), c.ID, "tool_call_chunk"}, i})
	}
	return out
}

func contentOf(m llm.Message) json.RawMessage {
	if len(m.Images) == 0 {
		return JSON(m.Text)
	}
	var blocks []block
	if m.Text != "" {
		blocks = append(blocks, block{Type: "text", Text: m.Text})
	}
	for _, image := range m.Images {
		blocks = append(blocks, block{Type: "image_url", ImageURL: JSON(imageURL{"data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)})})
	}
	return JSON(blocks)
}

// Values is a state as clients read it. A key that starts with _ is Atelier's own, and left out.
func Values(state graph.State) Object {
	values := Object{}
	for _, key := range state.Keys() {
		if strings.HasPrefix(key, "_") {
			continue
		}
		if key == agent.Messages.Name() {
			if messages, ok := messagesOf(state); ok {
				values[key] = JSON(messages)
				continue
			}
		}
		values[key] = state.JSON(key)
	}
	return values
}

// messagesOf reports false if a graph of one's own keeps something else under the key.
func messagesOf(state graph.State) ([]Message, bool) {
	messages, err := agent.Messages.Get(state)
	out := make([]Message, len(messages))
	for i, m := range messages {
		if m.Role == "" {
			return nil, false
		}
		out[i] = MessageOf(m)
	}
	return out, err == nil
}

// Schema turns that of a graph's keys into that of its Values.
func Schema(stored json.RawMessage) json.RawMessage {
	var schema struct {
		Type       string `json:"type"`
		Properties Object `json:"properties"`
	}
	_ = json.Unmarshal(stored, &schema) // the graph has just made it
	maps.DeleteFunc(schema.Properties, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "_") })
	if key := agent.Messages.Name(); schema.Properties[key] != nil {
		schema.Properties[key] = json.RawMessage(`{"type":"array","items":{"type":"object","properties":{` +
			`"type":{"enum":["human","ai","tool","system"]},"id":{"type":"string"},"content":{"type":["string","array"]}}}}`)
	}
	return JSON(schema)
}
