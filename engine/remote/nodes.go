package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
)

const (
	connectNode = "connect"
	sendNode    = "send"
	followNode  = "follow"
	askNode     = "ask"
	replyNode   = "reply"
)

// firstWait starts each series of waits, which double.
const firstWait = 100 * time.Millisecond

// link is what a task remembers of its twin.
type link struct {
	// ThreadID is set once the server has made the twin.
	ThreadID string `json:"thread_id"`
	// FollowedBy is the last local run to have started or followed a run of the twin.
	FollowedBy string `json:"followed_by,omitempty"`
	// PausedRun is the twin's run whose requests were last raised here.
	PausedRun string `json:"paused_run,omitempty"`
	// Refusal is why the server did not take the last answers.
	Refusal string `json:"refusal,omitempty"`
}

var (
	linkKey = graph.NewValue[link]("remote")
	// answersKey holds answers, by their question's key, until they are sent.
	answersKey = graph.NewMap[json.RawMessage]("remote_answers")
)

func (s *server) graph() (*graph.Graph, error) {
	return graph.New(graph.Config{
		Name:      s.Name,
		Keys:      []graph.Key{agent.Messages, linkKey, answersKey},
		Input:     []graph.Key{agent.Messages},
		Cleared:   []string{answersKey.Name()},
		StepLimit: math.MaxInt, // the server bounds the work, and each look that finds news is a step
		Nodes: []graph.Node{
			{Name: connectNode, Run: s.node((*visit).connect)},
			{Name: sendNode, Run: s.node((*visit).send)},
			{
				Name: followNode, Run: s.node((*visit).follow), Goto: []string{followNode, askNode, graph.End},
				Labels: map[string]string{followNode: "new messages", askNode: "a request", graph.End: "done"},
			},
			{Name: askNode, Run: s.node((*visit).ask)},
			{Name: replyNode, Run: s.node((*visit).reply)},
		},
		Edges: []graph.Edge{
			{From: graph.Start, To: connectNode}, {From: connectNode, To: sendNode}, {From: sendNode, To: followNode},
			{From: askNode, To: replyNode}, {From: replyNode, To: followNode},
		},
	})
}

// visit is one call of a node. Its id, which a restart keeps, tags the run that it starts.
type visit struct {
	thread
	step  *graph.Call
	host  host.RemoteTask
	local host.RemoteRun
	link  link
}

func (s *server) node(work func(*visit, context.Context) (graph.Update, error)) func(context.Context, *graph.Call) (graph.Update, error) {
	return func(ctx context.Context, call *graph.Call) (_ graph.Update, err error) {
		v := &visit{step: call}
		if v.host, err = host.RemoteTaskOf(ctx); err != nil {
			return nil, err
		}
		if v.local, err = v.host.RemoteRun(); err != nil {
			return nil, err
		}
		if v.link, err = linkKey.Get(call.State); err != nil {
			return nil, err
		}
		v.thread = s.twin(v.local.TaskID)
		return work(v, ctx)
	}
}

// persist repeats an attempt through an outage, which it shows on the task. With
// patience above 0, it gives up after that long.
func (v *visit) persist(ctx context.Context, patience time.Duration, attempt func() error) error {
	began := time.Now()
	for wait := firstWait; ; wait = min(2*wait, 5*v.Poll) {
		err := attempt()
		fault, ok := errors.AsType[*faultError](err)
		switch {
		case err == nil:
			return v.host.RemoteTrouble("")
		case !ok || !fault.passing || ctx.Err() != nil:
			return err
		case patience > 0 && time.Since(began) >= patience:
			return fmt.Errorf("nothing was started, since %w", err)
		}
		if wait > firstWait { // one failure is no outage
			if err := v.host.RemoteTrouble("Trying again, since " + fault.cause + "."); err != nil {
				return err
			}
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// connect makes sure of the twin. It starts no run, and so may give up.
func (v *visit) connect(ctx context.Context) (graph.Update, error) {
	patience := v.Patience
	if v.link.ThreadID != "" {
		patience = 0
	}
	metadata := object{"subagent_name": v.Name, "parent_thread_id": v.local.ParentID, "atelier_task_id": v.local.TaskID}
	err := v.persist(ctx, patience, func() error {
		// A key that may not list assistants may still run one.
		if err := v.Check(ctx); err != nil && !hasStatus(err, http.StatusForbidden) {
			return err
		}
		return v.call(ctx, http.MethodPost, "/threads", nil, object{"thread_id": v.id, "if_exists": "do_nothing", "metadata": metadata}, &struct{}{})
	})
	v.link.ThreadID = v.id
	return graph.Update{linkKey.Write(v.link)}, err
}

// send starts a run with the messages that the twin lacks, in place of any that is active.
func (v *visit) send(ctx context.Context) (graph.Update, error) {
	messages, err := agent.Messages.Get(v.step.State)
	if err != nil {
		return nil, err
	}
	v.link.FollowedBy, v.link.Refusal = v.local.ID, ""
	return graph.Update{linkKey.Write(v.link)}, v.persist(ctx, 0, func() error {
		seen, err := v.look(ctx)
		if err != nil || seen.runs.tagged(v.step.ID) {
			return err
		}
		// By their ids, since the strategy "interrupt" would let one attempt cut off another.
		if err := v.cancel(ctx, seen.runs); err != nil {
			return err
		}
		return v.start(ctx, v.step.ID, object{"input": object{"messages": outgoing(unheard(messages, v.incoming(seen.values)))}})
	})
}

// watch is look, through any outage.
func (v *visit) watch(ctx context.Context) (seen sight, _ error) {
	err := v.persist(ctx, 0, func() (err error) {
		seen, err = v.look(ctx)
		return err
	})
	return seen, err
}

// follow polls until the twin has new messages or comes to rest.
func (v *visit) follow(ctx context.Context) (graph.Update, error) {
	if v.local.Continued && v.link.FollowedBy != v.local.ID {
		if err := v.carryOn(ctx); err != nil {
			return nil, err
		}
	}
	v.link.FollowedBy = v.local.ID
	for wait := firstWait; ; wait = min(2*wait, v.Poll) {
		seen, err := v.watch(ctx)
		if err != nil {
			return nil, err
		}
		switch news := v.mirror(v.step.State, seen); {
		case len(news) > 0:
			return append(news, linkKey.Write(v.link), graph.Goto(followNode)), nil
		case !seen.busy:
			return v.conclude(ctx, seen)
		}
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// carryOn has the twin go on with a run that was stopped or had failed.
func (v *visit) carryOn(ctx context.Context) error {
	return v.persist(ctx, 0, func() error {
		known, err := v.runs(ctx)
		if last := known.last(); err != nil || known.active() || known.tagged(v.local.ID) || (!last.stopped() && !last.failed()) {
			return err
		}
		return v.start(ctx, v.local.ID, nil)
	})
}

// conclude does here what the twin has come to rest on.
func (v *visit) conclude(ctx context.Context, seen sight) (graph.Update, error) {
	last := seen.runs.last()
	dismissed := last.ID == v.link.PausedRun || last.Metadata.Tag == dismissTag
	switch {
	case last.failed():
		return nil, v.failure(ctx, last)
	case seen.waiting:
		var asks []graph.Target
		for _, p := range v.pauses(seen, v.link.Refusal) {
			for _, q := range p.questions {
				asks = append(asks, graph.Send(askNode, q))
			}
		}
		v.link.PausedRun, v.link.Refusal = last.ID, ""
		return graph.Update{linkKey.Write(v.link), graph.FanOut(asks...)}, nil
	case dismissed && v.local.Continued:
		return nil, errors.New("its request was closed on the server, so it has nothing to continue: send it a message")
	case dismissed || last.stopped() || last.ID == "":
		if err := v.host.RemoteCancelled(); err != nil {
			return nil, err
		}
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	return append(v.result(seen), linkKey.Write(v.link), graph.Goto(graph.End)), nil
}

// ask raises one request, and keeps its answer.
func (v *visit) ask(ctx context.Context) (graph.Update, error) {
	var q question
	if err := json.Unmarshal(v.step.Input, &q); err != nil {
		return nil, err
	}
	// Ask would raise a request again that was closed because the twin has moved on.
	if _, asked := v.step.Asked(askNode); asked {
		if seen, err := v.watch(ctx); err != nil {
			return nil, err
		} else if !v.asks(seen, q.Key) {
			return nil, nil
		}
	}
	answer, err := v.step.Ask(ctx, graph.Question{Key: askNode, Value: q.Value, Schema: q.Schema})
	return graph.Update{answersKey.Put(q.Key, answer)}, err
}

// reply sends, in one run, the answers for which the twin still waits.
func (v *visit) reply(ctx context.Context) (graph.Update, error) {
	answers, err := answersKey.Get(v.step.State)
	if err != nil {
		return nil, err
	}
	taken := false
	err = v.persist(ctx, 0, func() error {
		seen, err := v.look(ctx)
		if taken = seen.runs.tagged(v.step.ID); err != nil || taken {
			return err
		}
		body, answered := resumption(v.pauses(seen, ""), answers)
		if !answered {
			return nil
		}
		err = v.start(ctx, v.step.ID, body)
		if fault, ok := errors.AsType[*faultError](err); ok && !fault.passing && hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity) {
			v.link.Refusal = "The server refused the last answer: " + fault.detail
			return nil
		}
		taken = err == nil
		return err
	})
	if err == nil && !taken {
		err = v.host.RemoteOvertaken()
	}
	v.link.FollowedBy = v.local.ID
	update := graph.Update{linkKey.Write(v.link)}
	for key := range answers {
		update = append(update, answersKey.Delete(key))
	}
	return update, err
}
