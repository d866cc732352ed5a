package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// delegationTools returns task, and a tool for each subagent that is offered as one.
func (a *Agent) delegationTools() (tools []tool.Tool) {
	var listed []Subagent
	for _, sub := range a.subagents {
		switch {
		case sub.AsTool:
			type args struct {
				Query string `json:"query" jsonschema:"The whole request. Unless its description says so, the agent sees nothing else of this conversation."`
			}
			tools = append(tools, tool.New(sub.Agent.Name(), sub.description(), func(ctx context.Context, args args) (string, error) {
				return a.delegate(ctx, sub, args.Query)
			}))
		case !sub.Async:
			listed = append(listed, sub)
		}
	}
	if len(listed) > 0 {
		tools = append(tools, jobTool(taskTool,
			"Hand a job to a subagent and wait for its report. Several calls in one turn run at the same time. "+
				"The person does not get the report, so pass on what matters.",
			listed, func(ctx context.Context, _ string, sub Subagent, description string) (string, error) {
				return a.delegate(ctx, sub, description)
			}))
	}
	for i := range tools {
		// A delegation that starts again goes on from its last checkpoint.
		tools[i].Idempotent = true
	}
	return tools
}

func (s Subagent) description() string {
	if s.Mode == Fork {
		return s.Agent.Description() + " It is given this conversation so far."
	}
	return s.Agent.Description()
}

// jobTool makes a tool that gives a described job to one of several subagents.
func jobTool(name, description string, subagents []Subagent, run func(ctx context.Context, callID string, sub Subagent, description string) (string, error)) tool.Tool {
	names := make([]string, len(subagents))
	description += "\n\nThe subagents:"
	for i, sub := range subagents {
		names[i] = sub.Agent.Name()
		description += fmt.Sprintf("\n- %s: %s", names[i], sub.description())
	}
	choices, _ := json.Marshal(names) // strings cannot fail
	return tool.Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: description, Parameters: fmt.Appendf(nil,
			`{"type":"object","required":["description","subagent_type"],"properties":{`+
				`"description":{"type":"string","minLength":1,"description":"The whole job: every fact and rule, and the form of the answer. Unless its description says so, the subagent sees nothing else of this conversation."},`+
				`"subagent_type":{"type":"string","enum":%s,"description":"The subagent's name."}}}`, choices)},
		Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			// A map, since a struct would also take "Subagent_Type", which the schema has not checked.
			var args map[string]json.RawMessage
			var job, chosen string
			if json.Unmarshal(call.Args, &args) != nil || json.Unmarshal(args["description"], &job) != nil || json.Unmarshal(args["subagent_type"], &chosen) != nil {
				return tool.Result{}, fmt.Errorf("invalid arguments for %s", name)
			}
			text, err := run(ctx, call.ID, subagents[slices.Index(names, chosen)], job)
			return tool.Result{Text: text}, err
		},
	}
}

// Say returns the update that adds a person's or a supervisor's words to a conversation.
func Say(text string) graph.Update {
	return graph.Update{Messages.Add(llm.Message{ID: uuid.NewString(), Role: llm.Human, Text: text})}
}

// delegate runs a subagent inline and returns its report.
func (a *Agent) delegate(ctx context.Context, sub Subagent, job string) (string, error) {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return "", err
	}
	if !a.mayDelegate(ctx) {
		return "", errors.New("you have no subagents: do this job yourself")
	}
	input, err := jobInput(ctx, sub, job)
	if err != nil {
		return "", err
	}
	below := runtime
	below.Delegators, below.leadPrompt = runtime.chain(a), ""
	if sub.Mode == Fork {
		system, err := a.system(ctx)
		if err != nil {
			return "", err
		}
		if system != "" {
			below.leadPrompt = runtime.leadPrompt + system + "\n\n"
		}
	}
	state, err := sub.Agent.graph.Invoke(withRuntime(ctx, below), input)
	if err != nil {
		return "", fmt.Errorf("subagent %s failed: %w", sub.Agent.Name(), err)
	}
	if err := Unfinished(state); err != nil {
		return "", err
	}
	if sub.Output == FullHistory {
		return digest(sub.Agent.Name(), state)
	}
	return FinalAnswer(state)
}

// FinalAnswer returns an agent's structured response as JSON, or else the last
// thing that it said since it was last spoken to. It is never empty.
func FinalAnswer(s graph.State) (string, error) {
	if response, err := StructuredResponse.Get(s); err != nil || response != nil {
		return jsontext.Plain(response), err
	}
	for i := Messages.Len(s) - 1; i >= 0; i-- {
		m, err := Messages.At(s, i)
		if err != nil {
			return "", err
		}
		if m.Spoken() {
			break
		}
		if m.Extra.Response != nil { // from an agent that shares a graph's conversation
			return jsontext.Plain(m.Extra.Response), nil
		}
		if text := spoken(m); m.Role == llm.AI && strings.TrimSpace(text) != "" {
			return text, nil
		}
	}
	return "The subagent finished without a report.", nil
}

// spoken is a reply's text for a supervisor, who must not take part of an answer for the whole.
func spoken(m llm.Message) string {
	switch {
	case m.Stopped:
		return ""
	case m.Ending == llm.CutOff:
		return strings.TrimSpace(m.Text + "\n\n[This reply was cut off at the token limit.]")
	case m.Ending == llm.Refused:
		return strings.TrimSpace(m.Text + "\n\n[The model refused to go on.]")
	}
	return m.Text
}

// digest writes out a subagent's messages, one paragraph each.
func digest(name string, s graph.State) (string, error) {
	messages, err := Messages.Get(s)
	var parts []string
	for _, m := range host.OwnMessages(messages) {
		switch m.Role {
		case llm.Human:
			if m.Extra.Source == "" {
				parts = append(parts, "[request] "+m.Text)
			}
		case llm.Tool:
			parts = append(parts, fmt.Sprintf("[%s result] %s", m.Name, m.Text))
		case llm.AI:
			if text := spoken(m); text != "" {
				parts = append(parts, fmt.Sprintf("[%s] %s", name, text))
			}
			for _, c := range m.ToolCalls {
				parts = append(parts, fmt.Sprintf("[%s calls %s] %s", name, c.Name, jsontext.Plain(c.Args)))
			}
		}
	}
	return strings.Join(parts, "\n\n"), err
}
