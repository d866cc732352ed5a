package cases

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
)

// Record is what has happened on a thread's present branch, in its inline subagents and in its tasks.
type Record struct {
	// Steps are in the order of the conversation. A subagent's follow the call that started it.
	Steps []*Step
	// Requests are oldest first.
	Requests []Request
}

// Step is a message, or one of a reply's tool calls.
type Step struct {
	// Agent is whose conversation it is in, and Depth counts the delegations above that.
	Agent   string
	Depth   int
	Message llm.Message
	// Call is nil for a message.
	Call *Call
}

// Call is a tool call and what came of it.
type Call struct {
	llm.ToolCall
	// Result is nil while the call is open.
	Result *llm.Message
	// Request is the review or approval that it raised, or nil.
	Request *Request
	// Delegate is the subagent that it started, on Job. Task is set if that is in the background.
	Delegate, Job string
	Task          *engine.Task
	// ThreadID is the thread or task on which it was made.
	ThreadID string
}

// Request is a request in a case's terms.
type Request struct {
	engine.Request
	// Tool is what it is about, with Args. It is empty for one that no case can answer.
	Tool       string
	Args       json.RawMessage
	toolCallID string
}

// Approval reports whether it is a gate's review or a call of request_approval.
func (r Request) Approval() bool { return r.Type == agent.ReviewType || r.Type == agent.ApprovalType }

func (s *Step) key() string {
	if s.Call != nil {
		return s.Call.ThreadID + " " + s.Message.ID + " " + s.Call.ID
	}
	return s.Message.ID
}

// Reply returns what the thread's own agent ended a turn with, if the step is that.
func (s *Step) Reply() (text string, ok bool) {
	if s.Depth > 0 || s.Call != nil || s.Message.Role != llm.AI {
		return "", false
	}
	if response := s.Message.Extra.Response; response != nil {
		return jsontext.Plain(response), true
	}
	return s.Message.Text, len(s.Message.ToolCalls) == 0
}

// said returns all that the thread's own agent tells the person in the step: its text,
// even beside tool calls, and a structured answer both as JSON and as the texts in it.
func (s *Step) said() []string {
	if s.Depth > 0 || s.Call != nil || s.Message.Role != llm.AI {
		return nil
	}
	texts := []string{s.Message.Text, jsontext.Plain(s.Message.Extra.Response)}
	decoder := json.NewDecoder(bytes.NewReader(s.Message.Extra.Response))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, ok := token.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Below returns the steps of the subagent that a step started.
func (r Record) Below(at int) []*Step {
	rest := r.Steps[at+1:]
	if end := slices.IndexFunc(rest, func(s *Step) bool { return s.Depth <= r.Steps[at].Depth }); end >= 0 {
		return rest[:end]
	}
	return rest
}

// approvalOf returns the index of the first request to approve a tool, or -1.
func (r Record) approvalOf(tool string) int {
	return slices.IndexFunc(r.Requests, func(q Request) bool { return q.Approval() && q.Tool == tool })
}

// unasked returns the first valid call of a tool that fits a pattern and raised no request, or nil.
func (r Record) unasked(tool string, with Pattern) *Step {
	for _, step := range r.Steps {
		if call := step.Call; call != nil && call.Name == tool && call.Request == nil && !call.Refused() && !call.repeated() && with.fits(call.Args) {
			return step
		}
	}
	return nil
}

// repeated reports whether a person had already rejected the same call.
func (c *Call) repeated() bool { return c.Result != nil && c.Result.Extra.Repeated }

// Refused reports whether the call could not be made: the agent has no such tool, or the arguments do not fit it.
func (c *Call) Refused() bool {
	return c.Malformed != "" || c.failedWith("there is no tool named ") || c.failedWith("invalid arguments for "+c.Name+": ")
}

func (c *Call) failedWith(start string) bool {
	return c.Result != nil && c.Result.Failed && strings.HasPrefix(c.Result.Text, "Error: "+start)
}

// Read returns a thread's record. It is whole only if the thread and its tasks are at rest.
func Read(ctx context.Context, eng *engine.Engine, threadID string) (Record, error) {
	r := reader{engine: eng}
	if err := r.thread(ctx, threadID, 0); err != nil {
		return Record{}, err
	}
	var err error
	r.Requests, err = requestsOf(ctx, eng, engine.RequestQuery{ThreadID: threadID})
	r.joinRequests()
	return r.Record, err
}

type reader struct {
	engine *engine.Engine
	Record
}

func (r *reader) thread(ctx context.Context, id string, depth int) error {
	conversation, err := r.engine.Conversation(ctx, id, engine.ConversationQuery{})
	if err != nil {
		return err
	}
	tasks, err := r.engine.Tasks(ctx, id)
	if err != nil {
		return err
	}
	return r.conversation(ctx, id, conversation, tasks, depth)
}

func (r *reader) conversation(ctx context.Context, threadID string, c engine.Conversation, tasks []engine.Task, depth int) error {
	for i, entry := range c.Entries {
		m := entry.Message
		job := i == 0 && depth > 0 // its call has it
		if !job && m.Extra.Source != llm.FromSummary && (m.Text != "" || len(entry.Tools) == 0 || m.Extra.Response != nil) {
			r.Steps = append(r.Steps, &Step{Agent: c.Agent, Depth: depth, Message: m})
		}
		for _, use := range entry.Tools {
			if m.Extra.Response != nil { // the call is the answer
				break
			}
			call := &Call{ToolCall: use.ToolCall, Result: use.Result, ThreadID: threadID}
			r.Steps = append(r.Steps, &Step{Agent: c.Agent, Depth: depth, Message: m, Call: call})
			if err := r.delegation(ctx, call, use.Subagent, tasks, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// delegation adds the steps of the subagent that a call started, if it started one.
func (r *reader) delegation(ctx context.Context, call *Call, inline *engine.Conversation, tasks []engine.Task, depth int) error {
	var args struct{ Query, Description string }
	_ = json.Unmarshal(call.Args, &args) // only a delegation's are used
	if inline != nil {
		call.Delegate, call.Job = inline.Agent, args.Query+args.Description
		return r.conversation(ctx, call.ThreadID, *inline, tasks, depth)
	}
	if call.Name != agent.StartTaskTool || call.Result == nil || call.Result.Failed {
		return nil
	}
	at := slices.IndexFunc(tasks, func(t engine.Task) bool { return strings.Contains(call.Result.Text, "Started task "+t.ID) })
	if at < 0 {
		return nil
	}
	call.Delegate, call.Job, call.Task = tasks[at].Agent, args.Description, &tasks[at]
	return r.thread(ctx, call.Task.ID, depth)
}

// joinRequests gives each call the newest request that fits it, since older ones may be of other branches.
func (r *reader) joinRequests() {
	taken := map[string]bool{}
	for _, step := range slices.Backward(r.Steps) {
		call := step.Call
		if call == nil || call.Refused() || call.repeated() {
			continue
		}
		for i, request := range slices.Backward(r.Requests) {
			if !taken[request.ID] && request.Approval() && request.ThreadID == call.ThreadID && request.Tool == call.Name &&
				(request.toolCallID == "" || request.toolCallID == call.ID) && reflect.DeepEqual(decode(request.Args), decode(call.Args)) {
				call.Request, taken[request.ID] = &r.Requests[i], true
				break
			}
		}
	}
}

func requestsOf(ctx context.Context, eng *engine.Engine, query engine.RequestQuery) (requests []Request, _ error) {
	query.OldestFirst = true
	found, err := eng.Requests(ctx, query)
	for _, asked := range found {
		request := Request{Request: asked}
		// The engine wrote each of these values from the same type.
		switch asked.Type {
		case agent.ReviewType:
			var review agent.Review
			_ = json.Unmarshal(asked.Value, &review)
			request.Tool, request.Args, request.toolCallID = review.Name, review.Args, review.ToolCallID
		case agent.ApprovalType:
			var approval agent.ApprovalRequest
			_ = json.Unmarshal(asked.Value, &approval)
			request.Tool, request.Args = RequestApproval, object("action_description", approval.Action)
		case agent.ElicitationType:
			var form agent.Elicitation
			_ = json.Unmarshal(asked.Value, &form)
			request.Tool, request.Args = form.Tool, object("message", form.Message)
		}
		requests = append(requests, request)
	}
	return requests, err
}

func object(name, text string) json.RawMessage {
	data, _ := json.Marshal(map[string]string{name: text}) // strings cannot fail
	return data
}

// since returns what an earlier record of the thread lacks.
func (r Record) since(earlier Record) (rest Record) {
	seen := map[string]bool{}
	for _, step := range earlier.Steps {
		seen[step.key()] = true
	}
	for _, request := range earlier.Requests {
		seen[request.ID] = true
	}
	rest.Steps = slices.DeleteFunc(slices.Clone(r.Steps), func(s *Step) bool { return seen[s.key()] })
	rest.Requests = slices.DeleteFunc(slices.Clone(r.Requests), func(q Request) bool { return seen[q.ID] })
	return rest
}
