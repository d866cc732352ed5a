package remote

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
)

// outgoing writes messages as the protocol has them. They keep their ids, so one that is sent again replaces itself.
func outgoing(messages []llm.Message) []object {
	written := make([]object, len(messages))
	for i, m := range messages {
		w := object{"type": m.Role, "id": m.ID, "content": m.Text}
		if len(m.Images) > 0 {
			blocks := []object{{"type": "text", "text": m.Text}}
			for _, image := range m.Images {
				address := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
				blocks = append(blocks, object{"type": "image_url", "image_url": object{"url": address}})
			}
			w["content"] = blocks
		}
		if len(m.ToolCalls) > 0 {
			calls := make([]object, len(m.ToolCalls))
			for j, c := range m.ToolCalls {
				calls[j] = object{"type": "tool_call", "id": c.ID, "name": c.Name, "args": objectOr(c.Args)}
			}
			w["tool_calls"] = calls
		}
		if m.Role == llm.Tool {
			w["tool_call_id"], w["name"], w["status"] = m.ToolCallID, m.Name, "success"
			if m.Failed {
				w["status"] = "error"
			}
		}
		written[i] = w
	}
	return written
}

// objectOr returns a JSON object as it is, and an empty one for anything else.
func objectOr(value json.RawMessage) json.RawMessage {
	if bytes.HasPrefix(value, []byte("{")) {
		return value
	}
	return json.RawMessage(`{}`)
}

// message is what is read of a server's.
type message struct {
	ID         string          `json:"id"`
	Type       string          `json:"type"`
	Role       string          `json:"role"`
	Name       string          `json:"name"`
	Content    json.RawMessage `json:"content"`
	ToolCalls  []llm.ToolCall  `json:"tool_calls"`
	ToolCallID string          `json:"tool_call_id"`
	Status     string          `json:"status"`
}

var roles = map[string]llm.Role{"human": llm.Human, "user": llm.Human, "ai": llm.AI, "assistant": llm.AI, "tool": llm.Tool}

// textOf joins the text blocks of a message's content.
func textOf(content json.RawMessage) (text string) {
	if json.Unmarshal(content, &text) == nil {
		return text
	}
	var blocks []json.RawMessage
	_ = json.Unmarshal(content, &blocks) // any other content has no text
	var parts []string
	for _, raw := range blocks {
		var block struct{ Type, Text string }
		if json.Unmarshal(raw, &block.Text) == nil || (json.Unmarshal(raw, &block) == nil && block.Type == "text") {
			parts = append(parts, block.Text)
		}
	}
	return strings.Join(parts, "")
}

// incoming returns a state's messages. Their tokens are the server's to count, and are left out.
func (s *server) incoming(values json.RawMessage) (messages []llm.Message) {
	var state struct{ Messages []json.RawMessage }
	_ = json.Unmarshal(values, &state) // a graph may keep none
	for i, raw := range state.Messages {
		var m message
		_ = json.Unmarshal(raw, &m) // what fits is kept
		role := roles[cmp.Or(m.Type, m.Role)]
		if role == "" {
			continue
		}
		for j, c := range m.ToolCalls {
			m.ToolCalls[j] = llm.ToolCall{ID: c.ID, Name: s.secrets.Mask(c.Name), Args: objectOr(s.maskJSON(c.Args))}
		}
		if role == llm.AI {
			m.Name = s.Name
		}
		messages = append(messages, llm.Message{
			ID: cmp.Or(m.ID, "remote-"+strconv.Itoa(i)), Role: role, Text: s.secrets.Mask(textOf(m.Content)), Name: s.secrets.Mask(m.Name),
			ToolCalls: m.ToolCalls, ToolCallID: m.ToolCallID, Failed: m.Status == "error",
		})
	}
	return messages
}

// unheard returns the last message, with those just before it that never reached the
// twin, as when their run was cancelled in its queue. A twin that has none gets all.
func unheard(local, theirs []llm.Message) []llm.Message {
	if len(theirs) == 0 {
		return local
	}
	from := max(len(local)-1, 0)
	for from > 0 && local[from-1].Role == llm.Human && !slices.ContainsFunc(theirs, func(m llm.Message) bool { return m.ID == local[from-1].ID }) {
		from--
	}
	return local[from:]
}

// mirror adds the twin's messages that the local state lacks.
func (s *server) mirror(local graph.State, seen sight) (news graph.Update) {
	have, done := agent.Messages.Copies(local), map[string]bool{}
	for _, m := range s.incoming(seen.values) {
		stored, found := have[m.ID]
		switch {
		case done[m.ID]:
		case !found:
			news = append(news, agent.Messages.Add(m))
		case len(news) > 0: // a correction goes behind what the twin had said before it arrived
			news = append(news, agent.Messages.Delete(m.ID), stored)
		}
		done[m.ID] = true
	}
	return news
}

// result adds a last message for a graph whose result is no message: its structured response, or else its whole state.
func (v *visit) result(seen sight) graph.Update {
	var state map[string]json.RawMessage
	_ = json.Unmarshal(seen.values, &state) // a state that is no object is a result as it is
	result := state[agent.StructuredResponse.Name()]
	if len(result) == 0 || string(result) == "null" {
		if slices.ContainsFunc(v.incoming(seen.values), func(m llm.Message) bool { return m.Role == llm.AI }) {
			return nil
		}
		if result = seen.values; state != nil {
			delete(state, agent.Messages.Name())
			result = encode(state)
		}
	}
	if slices.Contains([]string{"", "null", "{}"}, string(result)) {
		return nil
	}
	return graph.Update{agent.Messages.Add(llm.Message{ID: v.step.ID, Role: llm.AI, Name: v.Name, Text: jsontext.Plain(v.maskJSON(result))})}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// maskJSON masks the strings of a document, which stays valid.
func (s *server) maskJSON(document json.RawMessage) json.RawMessage {
	return jsonString.ReplaceAllFunc(document, func(quoted []byte) []byte {
		var said string
		if json.Unmarshal(quoted, &said) != nil || s.secrets.Mask(said) == said {
			return quoted
		}
		return encode(s.secrets.Mask(said))
	})
}
