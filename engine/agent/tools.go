package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/internal/jsontext"
	"atelier/engine/internal/schema"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// boundTool is a tool made ready for one agent.
type boundTool struct {
	tool.Tool
	schema *schema.Schema
	// version changes with anything that an approval depends on.
	version   string
	delegates bool
}

func (a *Agent) bindTools() error {
	delegations := a.delegationTools()
	for i, t := range slices.Concat(delegations, a.config.Tools, a.fileTools(), a.taskTools()) {
		if err := t.Validate(); err != nil {
			return err
		}
		if a.tools[t.Name] != nil && a.fileTool(t.Name) != nil {
			return fmt.Errorf("%s is the name of a file tool: rename yours, or turn the default tools off", t.Name)
		}
		if a.tools[t.Name] != nil {
			return fmt.Errorf("two tools are named %s: rename one", t.Name)
		}
		compiled, err := schema.Compile(t.Parameters)
		if err != nil {
			return err
		}
		version := fingerprint(fmt.Appendf(nil, "%q %q %q", t.Description, t.Parameters, t.Version))
		a.tools[t.Name] = &boundTool{Tool: t, schema: compiled, version: version, delegates: i < len(delegations)}
		a.specs = append(a.specs, t.ToolSpec)
	}
	return nil
}

// lastReply returns the newest AI message, and the messages after it.
func lastReply(s graph.State) (reply llm.Message, later []llm.Message, err error) {
	for i := Messages.Len(s) - 1; i >= 0; i-- {
		if reply, err = Messages.At(s, i); err != nil || reply.Role == llm.AI {
			slices.Reverse(later)
			return reply, later, err
		}
		later = append(later, reply)
	}
	return llm.Message{}, nil, nil
}

// toolTargets makes a call of each tool call that the last reply has no result
// for. A target holds the tool call's id, so the arguments are stored only once.
func toolTargets(s graph.State) (targets []graph.Target, _ error) {
	reply, later, err := lastReply(s)
	for _, c := range reply.ToolCalls {
		if _, answered := host.ResultOf(c, later); !answered {
			target := graph.Send(ToolsNode, c.ID)
			target.Label = c.Name
			targets = append(targets, target)
		}
	}
	return targets, err
}

// ToolCallID returns the id of the tool call that a target runs, or "".
func ToolCallID(target graph.Target) (id string) {
	if target.Node != ToolsNode || json.Unmarshal(target.Input, &id) != nil {
		return ""
	}
	return id
}

// proposal is a tool call as the model made it.
type proposal struct {
	llm.ToolCall
	// unfinished says why the call may not be what the model meant.
	unfinished error
}

func proposalOf(call *graph.Call) (proposal, error) {
	reply, _, err := lastReply(call.State)
	if err != nil {
		return proposal{}, err
	}
	id := ToolCallID(call.Target)
	at := slices.IndexFunc(reply.ToolCalls, func(c llm.ToolCall) bool { return c.ID == id })
	if at < 0 {
		return proposal{}, fmt.Errorf("the last reply has no tool call %q", id)
	}
	p := proposal{ToolCall: reply.ToolCalls[at]}
	switch {
	case reply.Ending == llm.Refused:
		p.unfinished = errors.New("this call did not run, because the reply that made it was refused")
	case reply.Ending == llm.CutOff && at == len(reply.ToolCalls)-1:
		p.unfinished = errors.New("this call did not run, because the reply reached its token limit, perhaps within the arguments. Make a shorter call")
	case rivalTodos(p.ToolCall, reply):
		p.unfinished = errRivalTodos
	}
	return p, nil
}

// lookup returns the tool of a call that can run, or an error for the model to act on.
func (a *Agent) lookup(c llm.ToolCall) (*boundTool, error) {
	t := a.tools[c.Name]
	if t == nil {
		return nil, fmt.Errorf("there is no tool named %q. The tools are: %s", c.Name, a.toolNames())
	}
	if c.Malformed != "" {
		return nil, fmt.Errorf("the arguments for %s must be one JSON object, but were: %s", c.Name, c.Malformed)
	}
	if err := cmp.Or(t.schema.Check(c.Args), t.schema.CheckCase(c.Args)); err != nil {
		return nil, fmt.Errorf("invalid arguments for %s: %w", c.Name, err)
	}
	return t, nil
}

func (a *Agent) gateTool(ctx context.Context, call *graph.Call) error {
	p, err := a.limitedProposal(call)
	if err != nil {
		return err
	}
	if t, _ := a.lookup(p.ToolCall); t != nil && p.unfinished == nil { // one that cannot run needs no review
		_, err = a.review(ctx, call, t, p.ToolCall)
	}
	return err
}

// ending adds a call's result to the conversation, with the arguments that a person gave it, if any.
func ending(call *graph.Call, result llm.Message) graph.Update {
	result.Extra.Edited = call.Noted(host.EditNote)
	return graph.Update{Messages.Add(result)}
}

// callTool gives every failure of the tool to the model as an error result.
func (a *Agent) callTool(ctx context.Context, call *graph.Call) (graph.Update, error) {
	p, err := a.limitedProposal(call)
	if err != nil {
		return nil, err
	}
	c := p.ToolCall
	t, err := a.lookup(c)
	refuse := func(err error) (graph.Update, error) {
		if call.Acted() { // and the tool has changed or gone since
			err = fmt.Errorf("%w. As for a second attempt: %w", errCutShort, err)
		}
		return ending(call, failure(c, err)), nil
	}
	if err = cmp.Or(p.unfinished, err); err != nil {
		return refuse(err)
	}
	decision, err := a.review(ctx, call, t, c)
	if err != nil {
		return nil, err
	}
	if decision.Type != Edit && call.Noted(host.EditNote) != "" { // it was reviewed again
		call.Note(host.EditNote, "")
	}
	var preface string
	switch decision.Type {
	case Reject:
		if call.Acted() {
			return refuse(rejection(decision.Message))
		}
		if decision.repeated {
			return ending(call, repeatResult(c, decision.Message)), nil
		}
		result := failure(c, rejection(decision.Message))
		result.Extra.Rejected = true
		return ending(call, result), nil
	case Respond:
		return ending(call, success(c, decision.Message)), nil
	case Edit:
		c.Args = json.RawMessage(jsontext.Plain(decision.Edited.Args))
		call.Note(host.EditNote, string(c.Args))
		preface = fmt.Sprintf("A person changed the arguments to %s before the call ran.\n\n", c.Args)
	case Approve:
	}

	began := time.Now()
	output, err := a.runTool(ctx, call, c)
	halt := call.Halted()
	if halt == nil && err != nil && ctx.Err() != nil {
		halt = context.Cause(ctx)
	}
	if halt != nil {
		call.Note(workNote, worked(call, began).String())
		return nil, halt
	}
	if err == nil && len(output.Update) > 0 && !t.Idempotent {
		err = fmt.Errorf("%s ran, but only an idempotent tool may change the state", c.Name)
	}
	if err = cmp.Or(err, a.graph.Check(output.Update)); err != nil {
		output.Update = nil
	}
	result := success(c, output.Text)
	result.Images = output.Images
	if err != nil {
		result = failure(c, err)
	}
	result.Text, result.Extra.SavedAs = a.shelve(ctx, call.ID, c, result.Text)
	result.Text = preface + result.Text
	result.Extra.Took = worked(call, began)
	if t.delegates {
		result.Extra.Delegation = call.ID
	}
	return append(ending(call, result), output.Update...), nil
}

// worked adds the time since began to that of the call's stretches before a pause or a stop.
func worked(call *graph.Call, began time.Time) time.Duration {
	earlier, _ := time.ParseDuration(call.Noted(workNote)) // zero without a note
	return earlier + time.Since(began)
}

// runTool runs a call through the middleware.
func (a *Agent) runTool(ctx context.Context, call *graph.Call, asked llm.ToolCall) (_ tool.Result, err error) {
	defer contain(&err)
	next := ToolFunc(func(ctx context.Context, c llm.ToolCall) (tool.Result, error) {
		if c.Name != asked.Name {
			return tool.Result{}, fmt.Errorf("middleware may not turn a call of %s into one of %s, which could pass a gate", asked.Name, c.Name)
		}
		t, err := a.lookup(c)
		if err != nil {
			return tool.Result{}, err
		}
		run := func() (result tool.Result, err error) {
			defer func() { result.Text, err = a.masked(ctx, result.Text, err) }()
			defer contain(&err)
			return t.Run(ctx, tool.Call{ID: call.ID, Args: json.RawMessage(jsontext.Plain(c.Args))})
		}
		if t.delegates { // its subagent's calls stand for themselves
			return run()
		}
		if t.Idempotent || a.fileTool(c.Name) != nil { // see fileCall.change
			if err := graph.Protect(ctx); err != nil {
				return tool.Result{}, err
			}
			return run()
		}
		return graph.Attempt(ctx, c.Name, c.Args, json.RawMessage(`{"type":"string"}`), run)
	})
	for _, m := range slices.Backward(a.config.Middleware) {
		if m.WrapTool != nil {
			next = wrapTool(call, m, next)
		}
	}
	return next(ctx, asked)
}

func contain(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the tool panicked: %v", p)
	}
}

func success(c llm.ToolCall, text string) llm.Message {
	return llm.Message{ID: uuid.NewString(), Role: llm.Tool, Name: c.Name, ToolCallID: c.ID, Text: text}
}

func failure(c llm.ToolCall, err error) llm.Message {
	result := success(c, "Error: "+err.Error())
	result.Failed, result.Extra.InDoubt = true, errors.Is(err, errCutShort)
	return result
}
