package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"atelier/engine/graph"
)

const (
	runsPage = 100
	// startGrace is how long a request that starts a run outlives its context, so
	// that the stop which follows finds the run. It is below an engine's StopGrace.
	startGrace = 2 * time.Second
	// dismissTag marks the run that closes a cancelled task's requests.
	dismissTag = "dismiss"
)

// thread is a task's twin on the server.
type thread struct {
	*server
	id string
}

// twin derives the id, so that it is known before anything is saved or sent. It
// is not the local one, since the server may be this very Atelier.
func (s *server) twin(taskID string) thread {
	return thread{s, uuid.NewSHA1(uuid.NameSpaceURL, []byte("atelier:remote:"+taskID)).String()}
}

func (t thread) path(rest string) string { return "/threads/" + t.id + rest }

type run struct {
	ID       string `json:"run_id"`
	Status   string `json:"status"`
	Created  string `json:"created_at"`
	Updated  string `json:"updated_at"`
	Metadata struct {
		Tag string `json:"atelier_tag"`
	} `json:"metadata"`
}

func (r run) active() bool  { return r.Status == "pending" || r.Status == "running" }
func (r run) failed() bool  { return r.Status == "error" || r.Status == "timeout" }
func (r run) stopped() bool { return r.Status == "interrupted" }

func timeOf(text string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, text) // without one, the server's order stands
	return at
}

// runs are a thread's, newest first.
type runs []run

func (r runs) active() bool { return slices.ContainsFunc(r, run.active) }

func (r runs) tagged(tag string) bool {
	return slices.ContainsFunc(r, func(r run) bool { return r.Metadata.Tag == tag })
}

func (r runs) last() run {
	if len(r) == 0 {
		return run{}
	}
	return r[0]
}

// runs reads all of them, since servers differ on which come first.
func (t thread) runs(ctx context.Context) (all runs, _ error) {
	seen := map[string]bool{}
	for more := true; more; {
		var page runs
		query := url.Values{"limit": {strconv.Itoa(runsPage)}, "offset": {strconv.Itoa(len(all))}, "select": {"run_id", "status", "metadata", "created_at", "updated_at"}}
		if err := t.call(ctx, http.MethodGet, t.path("/runs"), query, nil, &page); err != nil {
			if fault, ok := errors.AsType[*faultError](err); ok && fault.status == http.StatusNotFound {
				fault.fix = "if it has lost the thread, send the task a message, which starts it again from the history kept here"
			}
			return nil, err
		}
		more = false
		for _, r := range page {
			if !seen[r.ID] {
				seen[r.ID], all, more = true, append(all, r), len(page) == runsPage
			}
		}
	}
	return all.inOrder(), nil
}

func (r runs) inOrder() runs {
	slices.SortStableFunc(r, func(a, b run) int { return timeOf(b.Created).Compare(timeOf(a.Created)) })
	// Runs that were cancelled while they waited behind another say nothing of the thread.
	if ran := slices.IndexFunc(r, func(one run) bool { return !one.stopped() }); ran > 0 &&
		!slices.ContainsFunc(r[:ran], func(one run) bool { return !timeOf(one.Updated).Before(timeOf(r[ran].Updated)) }) {
		r = slices.Concat(r[ran:ran+1], r[:ran], r[ran+1:])
	}
	return r
}

// start makes a run, with a tag that the caller has just found on no other. Without a body it goes on from where the thread stands.
func (t thread) start(ctx context.Context, tag string, body object) error {
	// Reject keeps two attempts apart if the first is still on its way.
	request := object{"assistant_id": t.GraphID, "metadata": object{"atelier_tag": tag}, "multitask_strategy": "reject"}
	maps.Copy(request, body)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(startGrace, cancel) })()
	err := t.call(lasting, http.MethodPost, t.path("/runs"), nil, request, nil)
	if fault, ok := errors.AsType[*faultError](err); ok && fault.status == http.StatusUnprocessableEntity {
		// Some servers say this of a busy thread, where others say 409.
		now, err := t.runs(ctx)
		if fault.passing = now.active() || now.tagged(tag); err != nil {
			return err
		}
	}
	return err
}

type interrupt struct {
	ID     string          `json:"id"`
	Value  json.RawMessage `json:"value"`
	Schema json.RawMessage `json:"response_schema"`
}

// sight is a thread as one look found it.
type sight struct {
	runs runs
	busy bool
	// waiting says that the last run has paused: on interrupts, or else at a breakpoint before next.
	waiting    bool
	interrupts []interrupt
	next       []string
	values     json.RawMessage
}

// look reads the runs first, so that the state is at least as new as they are.
func (t thread) look(ctx context.Context) (v sight, err error) {
	if v.runs, err = t.runs(ctx); err != nil {
		return v, err
	}
	var about struct {
		Status     string                 `json:"status"`
		Interrupts map[string][]interrupt `json:"interrupts"`
	}
	if v.busy = v.runs.active(); !v.busy {
		if err := t.call(ctx, http.MethodGet, t.path(""), nil, nil, &about); err != nil {
			return v, err
		}
	}
	var state struct {
		Values json.RawMessage `json:"values"`
		Next   []string        `json:"next"`
		Tasks  []struct {
			Interrupts []interrupt `json:"interrupts"`
		} `json:"tasks"`
	}
	if err := t.call(ctx, http.MethodGet, t.path("/state"), nil, nil, &state); err != nil {
		return v, err
	}
	v.values, v.next = state.Values, state.Next
	if v.busy {
		return v, nil
	}
	// A run that began meanwhile makes all of this a mixture of two moments.
	after, err := t.runs(ctx)
	if err != nil {
		return v, err
	}
	succeeded := v.runs.last().Status == "success"
	v.busy = after.last() != v.runs.last() || (succeeded && about.Status == "busy")
	if v.runs, v.waiting = after, !v.busy && succeeded && about.Status == "interrupted"; !v.waiting {
		return v, nil
	}
	for _, task := range slices.Sorted(maps.Keys(about.Interrupts)) {
		v.interrupts = append(v.interrupts, about.Interrupts[task]...)
	}
	if len(v.interrupts) == 0 {
		for _, task := range state.Tasks {
			v.interrupts = append(v.interrupts, task.Interrupts...)
		}
	}
	return v, nil
}

// failure says why a run failed, in the server's words if it gives any.
func (t thread) failure(ctx context.Context, r run) error {
	var joined struct {
		Error struct{ Error, Message string } `json:"__error__"`
	}
	_ = t.call(ctx, http.MethodGet, t.path("/runs/"+url.PathEscape(r.ID)+"/join"), nil, nil, &joined) // the failure stands without them
	why := "it gave no reason, so look in that server's log"
	if r.Status == "timeout" {
		why = "it ran out of time"
	}
	return fmt.Errorf("%s failed: %s", t.Address(), cmp.Or(t.quote(cmp.Or(joined.Error.Message, joined.Error.Error)), why))
}

// Outdated implements host.Remote.
func (s *server) Outdated(ctx context.Context, taskID string, paused []graph.Target) ([]bool, error) {
	v, err := s.twin(taskID).look(ctx)
	if err != nil && !hasStatus(err, http.StatusNotFound) { // the run that follows reports a lost thread
		return nil, err
	}
	outdated := make([]bool, len(paused))
	for i, target := range paused {
		var q question
		outdated[i] = target.Node == askNode && json.Unmarshal(target.Input, &q) == nil && !s.asks(v, q.Key)
	}
	return outdated, nil
}

// Stop implements host.Remote.
func (s *server) Stop(ctx context.Context, taskID string, wanted func() bool) error {
	t, edited := s.twin(taskID), false
	for round := range 8 {
		v, err := t.look(ctx)
		switch {
		case hasStatus(err, http.StatusNotFound):
			return nil
		case err != nil:
			return err
		case !wanted(), !v.busy && !v.waiting:
			return nil
		case v.busy:
			err = cmp.Or(t.cancel(ctx, v.runs), sleep(ctx, time.Duration(round)*firstWait))
		case !edited:
			// Servers differ in what closes a request. This way comes first, as it runs nothing.
			edited = true
			err = t.call(ctx, http.MethodPost, t.path("/state"), nil, object{"values": nil, "as_node": graph.End}, nil)
		case v.runs.last().Metadata.Tag == dismissTag:
			return nil // the server has no way, and its request is harmless while no one answers it
		default:
			err = t.start(ctx, dismissTag, object{"command": object{"goto": graph.End}})
		}
		if err != nil && !hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusNotImplemented) {
			return err
		}
	}
	return errors.New("the server at " + s.place() + " has not ended the task's runs")
}

// cancel ends the active runs, newest first so that no queued one starts.
func (t thread) cancel(ctx context.Context, all runs) error {
	for _, r := range all {
		if !r.active() || r.Metadata.Tag == dismissTag {
			continue
		}
		err := t.call(ctx, http.MethodPost, t.path("/runs/"+url.PathEscape(r.ID)+"/cancel"), url.Values{"wait": {"1"}, "action": {"interrupt"}}, nil, nil)
		if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusConflict) { // it has just ended
			return err
		}
	}
	return nil
}
