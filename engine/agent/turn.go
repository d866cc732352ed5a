package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// turn is one step of the model node. It gets a reply, or else makes room for
// one and leaves that to the next step. So no step calls the model twice, and a
// summary is in a checkpoint before anything else can pause or fail.
type turn struct {
	view
	space
	agent   *Agent
	runtime runtime
	call    *graph.Call
	// bare is the request without its messages.
	bare llm.Request
	// shelved is Sent.Shelved.
	shelved []int
}

func (a *Agent) newTurn(runtime runtime, call *graph.Call, bare llm.Request) (*turn, error) {
	v, err := viewOf(call.State)
	t := &turn{view: v, agent: a, runtime: runtime, call: call, bare: bare}
	var g gauge
	model := a.model(runtime) // middleware may stand in for a missing one
	if model != nil {
		g = gaugeOf(model.Name(), v.tail)
	}
	settings := llm.SettingsOf(model)
	t.space = a.config.Summarize.space(settings, g, requestSize(t.bare), v.compaction.Ceiling)
	if err == nil && t.room < minRoom {
		err = fmt.Errorf("the prompt and tools of agent %s take about %d tokens, which leaves no room for a conversation and a reply in a context window of %d: "+
			"shorten the prompt, remove tools, or raise context_window", a.Name(), t.fixed, settings.ContextWindow)
	}
	return t, err
}

func (t *turn) take(ctx context.Context) (graph.Update, error) {
	t.shelveLongMessages(ctx)
	messages := wellFormed(t.messages(t.room))
	crowded := len(t.tail) >= cmp.Or(t.agent.config.Summarize.MaxMessages, unbounded)
	if size := sizeOf(messages...); crowded || size >= t.threshold {
		from := t.keptFrom(t.space)
		if !crowded && t.shortenOldArguments(from) {
			return t.again()
		}
		if from > 0 && (crowded || t.gain(from) >= t.threshold/10) {
			return t.summarize(ctx, from)
		}
	}
	messages, fits := fit(messages, t.room)
	if !fits && len(t.tail) > 0 {
		return t.summarize(ctx, cmp.Or(t.keptFrom(t.space), len(t.tail)))
	}
	req := t.bare
	req.Messages = messages
	reply, err := t.ask(ctx, req, t.sent(req, nil))
	if err != nil {
		return t.retreat(req, err)
	}
	return t.conclude(ctx, reply)
}

// gain is what a summary of the tail's first messages would take out of a request.
func (t *turn) gain(count int) int {
	gain := sizeOf(t.tail[:count]...)
	if at := lastRequest(t.tail); at >= 0 && at < count {
		gain -= sizeOf(t.tail[at]) // it would be pinned
	}
	return gain
}

// shortenOldArguments leaves out what the tail's first messages wrote to files, if that makes room enough.
func (t *turn) shortenOldArguments(count int) bool {
	v := t.view
	v.compaction.Shortened = v.summary.Cut + count
	if v.compaction.Shortened <= t.compaction.Shortened || sizeOf(wellFormed(v.messages(t.room))...) >= t.threshold {
		return false
	}
	t.view = v
	return true
}

// retreat answers an overflow with less room for the next step. It returns any other failure.
func (t *turn) retreat(refused llm.Request, err error) (graph.Update, error) {
	room := (requestSize(refused) - t.fixed) * 2 / 3
	if t.compaction.Ceiling > 0 {
		room = min(room, t.compaction.Ceiling/2)
	}
	if !errors.Is(err, llm.ErrOverflow) || room < minRoom {
		return nil, err
	}
	t.compaction.Ceiling, t.compaction.Request = room, t.request()
	t.call.Note(host.OverflowNote, err.Error())
	return t.again()
}

// again ends the step without a reply.
func (t *turn) again(writes ...graph.Write) (graph.Update, error) {
	after, err := newestReply(t.call.State)
	t.compaction.After = &after
	return append(writes, compactionKey.Write(t.compaction)), err
}

// routeTurn adds the branches that follow the model node and the last node of its turn.
func (a *Agent) routeTurn(config *graph.Config, turn []string, exit string) {
	last := graph.Branch{From: turn[len(turn)-1], To: []string{ToolsNode, exit}}
	last.Choose = func(s graph.State) ([]graph.Target, error) {
		targets, err := toolTargets(s)
		if err != nil || len(targets) > 0 {
			return targets, err
		}
		if again, err := sentBack(s); err != nil || (again && a.format != nil) {
			return graph.To(turn[0]), err
		}
		return graph.To(exit), nil
	}
	if a.format != nil && last.From != turn[0] {
		last.To = append(last.To, turn[0])
	}
	// No hook runs between the steps that make room and the reply.
	onward := last
	if at := slices.Index(turn, ModelNode); at < len(turn)-1 {
		config.Edges = slices.DeleteFunc(config.Edges, func(e graph.Edge) bool { return e.From == ModelNode })
		config.Branches = append(config.Branches, last)
		onward = graph.Branch{To: []string{turn[at+1]}, Choose: func(graph.State) ([]graph.Target, error) { return graph.To(turn[at+1]), nil }}
	}
	config.Branches = append(config.Branches, graph.Branch{From: ModelNode, To: append(onward.To, ModelNode), Choose: func(s graph.State) ([]graph.Target, error) {
		if again, err := madeRoom(s); err != nil || again {
			return graph.To(ModelNode), err
		}
		return onward.Choose(s)
	}})
}
