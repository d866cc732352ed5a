package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Update turns the values in a field into writes to a graph's state. With
// lenient, a key that the graph lacks is passed over, as a run's input may have some.
func Update(field string, g *graph.Graph, values Object, lenient bool) (update graph.Update, _ error) {
	rest := Object{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var writes graph.Update
		var err error
		switch value, known := values[key], g.Key(key); {
		case lenient && (known == nil || strings.HasPrefix(key, "_")):
		case strings.HasPrefix(key, "_"):
			err = Invalid(field+"."+key, "this key is Atelier's own: leave it out")
		case isKey[llm.Message](known, agent.Messages.Name()):
			writes, err = messageWrites(field+"."+key, value)
		case known == graph.Key(agent.Files):
			writes, err = fileWrites(field+"."+key, value)
		default:
			rest[key] = value
		}
		if err != nil {
			return nil, err
		}
		update = append(update, writes...)
	}
	writes, err := g.DecodeInput(JSON(rest))
	if err != nil {
		return nil, Invalid(field, "%v", err)
	}
	return append(update, writes...), nil
}

func isKey[T any](key graph.Key, name string) bool {
	list, ok := key.(graph.ListKey[T])
	return ok && list.Name() == name
}

// Several reads a field that may be one item or a list of them.
func Several(value json.RawMessage) (items []json.RawMessage) {
	if Given(value) && json.Unmarshal(value, &items) != nil {
		return []json.RawMessage{value}
	}
	return items
}

// sent is a message in any of the forms that LangChain takes.
type sent struct {
	Role, Type, ID, Name, Status string
	Content                      json.RawMessage
	ToolCallID                   string `json:"tool_call_id"`
	AdditionalKwargs             Object `json:"additional_kwargs"`
	ToolCalls                    []struct {
		ID, Name string
		Args     json.RawMessage
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func messageWrites(field string, value json.RawMessage) (update graph.Update, _ error) {
	for i, item := range Several(value) {
		at := fmt.Sprintf("%s.%d", field, i)
		var in sent
		var pair []json.RawMessage
		var err error
		switch {
		case bytes.HasPrefix(item, []byte(`"`)):
			in = sent{Type: "human", Content: item}
		case json.Unmarshal(item, &pair) == nil && len(pair) == 2:
			in.Content, err = pair[1], Decode(at+".0", pair[0], &in.Role)
		default:
			err = Decode(at, item, &in)
		}
		if err != nil {
			return nil, err
		}
		if cmp.Or(in.Role, in.Type) == "remove" {
			if in.ID == "" || in.ID == "__remove_all__" {
				return nil, Invalid(at+".id", "give the id of one message to remove")
			}
			update = append(update, agent.Messages.Delete(in.ID))
			continue
		}
		m, err := in.message(at)
		if err != nil {
			return nil, err
		}
		update = append(update, agent.Messages.Add(m))
	}
	return update, nil
}

func (in sent) message(at string) (llm.Message, error) {
	m := llm.Message{ID: cmp.Or(in.ID, uuid.NewString()), Name: in.Name, Extra: llm.Extra{Client: in.AdditionalKwargs}}
	switch kind := cmp.Or(in.Role, in.Type); kind {
	case "user", "human":
		m.Role = llm.Human
	case "system", "developer":
		m.Role, m.Extra.Source = llm.Human, llm.FromSystem
	case "assistant", "ai":
		m.Role = llm.AI
	case "tool":
		if m.Role, m.ToolCallID, m.Failed = llm.Tool, in.ToolCallID, in.Status == "error"; m.ToolCallID == "" {
			return m, Invalid(at+".tool_call_id", "a tool's message needs the id of its call")
		}
	default:
		return m, Invalid(at+".type", "%q is no kind of message: use human, ai, tool or system, or a role", kind)
	}
	for i, c := range in.ToolCalls {
		call := llm.ToolCall{ID: cmp.Or(c.ID, uuid.NewString()), Name: cmp.Or(c.Name, c.Function.Name), Args: c.Args}
		if !Given(call.Args) {
			call.Args = json.RawMessage(cmp.Or(c.Function.Arguments, "{}"))
		}
		var args Object
		if m.Role != llm.AI || call.Name == "" || json.Unmarshal(call.Args, &args) != nil || args == nil ||
			slices.ContainsFunc(m.ToolCalls, func(other llm.ToolCall) bool { return other.ID == call.ID }) {
			return m, Invalid(fmt.Sprintf("%s.tool_calls.%d", at, i), "a tool call belongs to an ai message, and needs a name, an id of its own and an object as args")
		}
		m.ToolCalls = append(m.ToolCalls, call)
	}
	if err := readContent(at+".content", in.Content, &m); err != nil {
		return m, err
	}
	if m.Role == llm.Human && strings.TrimSpace(m.Text) == "" && len(m.Images) == 0 {
		return m, Invalid(at+".content", "it is empty: write something to send")
	}
	return m, nil
}

// sentBlock has the members of a text or an image, in each spelling that clients use.
type sentBlock struct {
	Type, Text, URL, Data, Base64 string
	ImageURL                      json.RawMessage `json:"image_url"`
}

func readContent(field string, content json.RawMessage, m *llm.Message) error {
	var texts []string
	for i, part := range Several(content) {
		at := fmt.Sprintf("%s.%d", field, i)
		b := sentBlock{Type: "text"}
		if json.Unmarshal(part, &b.Text) != nil {
			if b.Type = ""; !bytes.HasPrefix(part, []byte("{")) {
				return Invalid(field, "it takes text, or a list of blocks")
			}
			if err := Decode(at, part, &b); err != nil && m.Role != llm.AI {
				return err
			}
		}
		switch {
		case b.Type == "text" || b.Type == "input_text" || b.Type == "output_text":
			texts = append(texts, b.Text)
		case m.Role == llm.AI: // A provider's own block means nothing to another, and tool_calls has the calls.
		case b.Type == "image" || b.Type == "image_url":
			image, err := b.image()
			if err != nil {
				return Invalid(at, "%v", err)
			}
			m.Images = append(m.Images, image)
		default:
			return Invalid(at+".type", "a block of the type %q cannot be sent here: use text, or an image", b.Type)
		}
	}
	m.Text = strings.Join(texts, "\n\n")
	return nil
}

func (b sentBlock) image() (llm.Image, error) {
	var link imageURL
	if json.Unmarshal(b.ImageURL, &link) != nil {
		_ = json.Unmarshal(b.ImageURL, &link.URL) // without one, another member has the image
	}
	encoded := cmp.Or(b.Data, b.Base64, b.URL, link.URL)
	if _, rest, found := strings.Cut(encoded, ";base64,"); found {
		encoded = rest
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return llm.Image{}, errors.New("an image must come as base64 or in a data: URL, since Atelier fetches none")
	}
	return agent.NewImage("here", data)
}

// fileWrites takes a file as its text, or as an object whose content is text or a list of lines. Null deletes it.
func fileWrites(field string, value json.RawMessage) (update graph.Update, _ error) {
	var all Object
	if err := Decode(field, value, &all); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		path, err := files.Clean(name)
		if err != nil || path == "/" {
			return nil, Invalid(field, "%q is no file's path", name)
		}
		if !Given(all[name]) {
			update = append(update, agent.Files.Delete(path))
			continue
		}
		in := struct {
			Content  json.RawMessage
			Encoding string
		}{Content: all[name]}
		_ = json.Unmarshal(all[name], &in) // what is no object is the content itself
		var lines []string
		if err := Decode(field+"."+name, JSON(Several(in.Content)), &lines); err != nil {
			return nil, err
		}
		data, err := files.File{Content: strings.Join(lines, "\n"), Encoding: cmp.Or(in.Encoding, "utf-8")}.Bytes()
		if err != nil {
			return nil, Invalid(field+"."+name, "%v", err)
		}
		update = append(update, agent.Files.Put(path, files.NewFile(data)))
	}
	return update, nil
}

// UpdateAt is Update for the graph that made a checkpoint, or for the thread's if checkpointID is empty.
func UpdateAt(ctx context.Context, eng *engine.Engine, threadID, checkpointID, field string, values Object) (graph.Update, error) {
	if checkpointID == engine.Beginning {
		checkpointID = ""
	}
	at, err := eng.Standing(ctx, threadID, checkpointID)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(at.Agent, at.Thread.Agent)
	if name == "" {
		return nil, echo.NewHTTPError(http.StatusBadRequest, "this thread has no graph yet: run it first, or create it with a graph_id")
	}
	a, err := eng.Agent(name)
	if err != nil {
		return nil, err
	}
	return Update(field, a.Graph(), values, false)
}
