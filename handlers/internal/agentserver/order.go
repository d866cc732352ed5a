package agentserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/handlers/internal/wire"
)

// newRun is the body of every route that makes a run.
type newRun struct {
	AssistantID string      `json:"assistant_id"`
	Input       wire.Object `json:"input,omitempty"`
	Command     struct {
		Resume json.RawMessage `json:"resume,omitempty"`
		Update json.RawMessage `json:"update,omitempty"`
		Goto   json.RawMessage `json:"goto,omitempty"`
	} `json:"command,omitzero"`
	Metadata wire.Object `json:"metadata,omitempty"`
	Config   struct {
		Configurable   wire.Object `json:"configurable,omitempty"`
		RecursionLimit int         `json:"recursion_limit,omitempty"`
	} `json:"config,omitzero"`
	Context         wire.Object     `json:"context,omitempty"`
	StreamMode      json.RawMessage `json:"stream_mode,omitempty"`
	StreamSubgraphs bool            `json:"stream_subgraphs,omitempty"`
	InterruptBefore json.RawMessage `json:"interrupt_before,omitempty"`
	InterruptAfter  json.RawMessage `json:"interrupt_after,omitempty"`
	Checkpoint      json.RawMessage `json:"checkpoint,omitempty"`
	CheckpointID    string          `json:"checkpoint_id,omitempty"`
	Strategy        string          `json:"multitask_strategy,omitempty"`
	IfNotExists     string          `json:"if_not_exists,omitempty"`
	OnDisconnect    string          `json:"on_disconnect,omitempty"`
	Webhook         string          `json:"webhook,omitempty"`
	// Of these, only the defaults are implemented.
	AfterSeconds float64 `json:"after_seconds,omitempty"`
	OnCompletion string  `json:"on_completion,omitempty"`
}

// kwargs is what a run keeps of its body, as its Options.
type kwargs struct {
	StreamMode      []string `json:"stream_mode,omitempty"`
	StreamSubgraphs bool     `json:"stream_subgraphs,omitempty"`
	Strategy        string   `json:"multitask_strategy,omitempty"`
}

func kwargsOf(run engine.Run) (k kwargs) {
	_ = json.Unmarshal(run.Options, &k) // a run from another surface has none
	return k
}

// names reads a field that is one name or a list of them.
func names(field string, value json.RawMessage) (list []string, _ error) {
	err := wire.Decode(field, wire.JSON(wire.Several(value)), &list)
	return wire.List(list), err
}

func (in newRun) check(threadID string) error {
	command := wire.Given(in.Command.Update) || wire.Given(in.Command.Resume) || wire.Given(in.Command.Goto)
	switch {
	case in.AssistantID == "":
		return wire.Invalid("assistant_id", "it is missing: give an agent's name or its assistant id")
	case command && len(in.Input) > 0:
		return wire.Invalid("input", "a run takes input or a command, not both")
	case in.Config.RecursionLimit < 0:
		return wire.Invalid("config.recursion_limit", "%d is below 1", in.Config.RecursionLimit)
	case in.AfterSeconds > 0:
		return wire.Unsupported("after_seconds", "create the run when it is due")
	case threadID == "" && in.OnCompletion == "keep":
		return wire.Unsupported("on_completion: keep", "create a thread and run on that")
	case in.IfNotExists == "create":
		if err := checkThreadID(threadID); err != nil {
			return err
		}
	}
	return cmp.Or(wire.OneOf("multitask_strategy", in.Strategy, "enqueue", "reject", "interrupt", "rollback"),
		wire.OneOf("if_not_exists", in.IfNotExists, "reject", "create"), wire.OneOf("on_disconnect", in.OnDisconnect, "continue", "cancel"))
}

// submit makes the run that a body asks for, and names it in the reply's headers.
func (s *server) submit(c echo.Context, in newRun) (engine.Run, error) {
	threadID := c.Param("thread_id")
	order, err := s.orderOf(c, in)
	if err != nil {
		return engine.Run{}, err
	}
	run, err := s.engine.Submit(c.Request().Context(), threadID, order)
	if len(order.Answers) > 0 && errors.Is(err, engine.ErrNotFound) { // The id of a step's reviews is not kept once they change.
		return run, echo.NewHTTPError(http.StatusConflict, "command.resume: an id names no interrupt that waits on this thread: read the thread for those that do")
	} else if err != nil {
		return run, err
	}
	location := "/runs/" + run.ID
	if threadID != "" {
		location = runPath(run)
	}
	c.Response().Header().Set("Content-Location", location)
	return run, nil
}

func runPath(run engine.Run) string { return "/threads/" + run.ThreadID + "/runs/" + run.ID }

func (s *server) orderOf(c echo.Context, in newRun) (order engine.Order, _ error) {
	threadID := c.Param("thread_id")
	if err := in.check(threadID); err != nil {
		return order, err
	}
	a, err := s.agent(in.AssistantID)
	// A remote task's agent is no assistant, but its own thread knows it.
	if own, _ := s.engine.AgentOf(c.Request().Context(), threadID); own != nil && (in.AssistantID == own.Name() || in.AssistantID == assistantID(own.Name())) {
		a, err = own, nil
	}
	if err != nil {
		return order, err
	}
	order = engine.Order{
		Input:        engine.Input{Agent: a.Name(), Strategy: engine.Strategy(in.Strategy), Context: in.runContext()},
		CreateThread: in.IfNotExists == "create", StepLimit: in.Config.RecursionLimit, Metadata: in.Metadata, Webhook: in.Webhook,
	}
	modes, modesErr := modesOf(in.StreamMode)
	order.Options = wire.JSON(kwargs{modes, in.StreamSubgraphs, in.Strategy})
	var errs [5]error
	order.Breakpoints.Before, errs[0] = names("interrupt_before", in.InterruptBefore)
	order.Breakpoints.After, errs[1] = names("interrupt_after", in.InterruptAfter)
	order.Goto, errs[2] = targetsOf(in.Command.Goto)
	order.Checkpoint, errs[3] = s.checkpointID(c, "checkpoint", in.Checkpoint)
	configured, _ := referenceOf("", in.Config.Configurable["checkpoint_id"])
	order.Checkpoint = cmp.Or(in.CheckpointID, order.Checkpoint, configured.ID)
	if order.Amend = wire.Given(in.Command.Update); order.Amend {
		order.Update, errs[4] = updateOf(a.Graph(), in.Command.Update)
	} else if order.Update, errs[4] = wire.Update("input", a.Graph(), in.Input, true); errs[4] == nil {
		order.Update, errs[4] = s.withoutLateResults(c, order)
	}
	if err := cmp.Or(modesErr, cmp.Or(errs[:]...)); err != nil {
		return order, err
	}
	if !wire.Given(in.Command.Resume) {
		if in.Input != nil && len(order.Update)+len(order.Goto) == 0 {
			order.Goto = graph.To(graph.Start) // Input that writes nothing still starts the graph.
		}
		return order, nil
	}
	if threadID == "" {
		return order, wire.Invalid("command.resume", "a run without a thread has nothing to resume")
	}
	now, err := s.engine.Standing(c.Request().Context(), threadID, "")
	if err == nil {
		order.Answers, err = answersOf(in.Command.Resume, interruptsOf(now))
	}
	return order, err
}

// updateOf reads an object, or a list of keys each with its value.
func updateOf(g *graph.Graph, value json.RawMessage) (update graph.Update, _ error) {
	const field = "command.update"
	parts := []wire.Object{nil}
	var pairs [][2]json.RawMessage
	if json.Unmarshal(value, &pairs) != nil {
		if err := wire.Decode(field, value, &parts[0]); err != nil {
			return nil, err
		}
	}
	for _, pair := range pairs {
		var key string
		if err := wire.Decode(field, pair[0], &key); err != nil {
			return nil, err
		}
		parts = append(parts, wire.Object{key: pair[1]})
	}
	for _, part := range parts {
		writes, err := wire.Update(field, g, part, false)
		if err != nil {
			return nil, err
		}
		update = append(update, writes...)
	}
	return update, nil
}

// withoutLateResults drops the results with which a front end closes calls that have started or asked. The agent gives those their true ones.
func (s *server) withoutLateResults(c echo.Context, order engine.Order) (graph.Update, error) {
	sent, _ := agent.Messages.Get(order.Update.Values()) // a graph of one's own may keep something else there
	if sent = slices.DeleteFunc(sent, func(m llm.Message) bool { return m.Role != llm.Tool }); len(sent) == 0 {
		return order.Update, nil
	}
	now, err := s.engine.Standing(c.Request().Context(), c.Param("thread_id"), "")
	if errors.Is(err, engine.ErrNotFound) || cmp.Or(order.Checkpoint, now.ID) != now.ID {
		return order.Update, nil
	}
	return slices.DeleteFunc(order.Update, func(w graph.Write) bool {
		return slices.ContainsFunc(now.Calls, func(call engine.CallOutcome) bool {
			return call.Status != "" && slices.ContainsFunc(sent, func(m llm.Message) bool { return m.ID == w.ID && m.ToolCallID == agent.ToolCallID(call.Target) })
		})
	}), err
}

// runContext is nil, which keeps the thread's, unless the body has some.
func (in newRun) runContext() graph.RunContext {
	values := graph.RunContext{}
	maps.Copy(values, in.Config.Configurable)
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool {
		return slices.Contains([]string{"thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map"}, name)
	})
	if maps.Copy(values, in.Context); len(values) == 0 && in.Context == nil {
		return nil
	}
	return values
}

// targetsOf reads a goto: nodes by name, or each with an input.
func targetsOf(value json.RawMessage) (targets []graph.Target, _ error) {
	for _, item := range wire.Several(value) {
		var target struct {
			Node        string
			Input, Args json.RawMessage
		}
		if json.Unmarshal(item, &target.Node) != nil {
			if err := wire.Decode("command.goto", item, &target); err != nil {
				return nil, err
			}
		}
		if target.Input == nil {
			target.Input = target.Args
		}
		targets = append(targets, graph.Target{Node: target.Node, Input: target.Input})
	}
	return targets, nil
}
