package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// trail is a step's calls, and through before those of the steps that led to it.
// It never changes, so a thread's branches and moments share what they have in common.
type trail struct {
	before     *trail
	number     int64
	checkpoint string
	agent      string
	created    models.Time
	calls      []trailCall
}

type trailCall struct {
	node, label    string
	status         CallStatus
	started, ended models.Time
	// inner has a trail for each subgraph that the call ran.
	inner []*trail
}

// trailKey names the steps before a checkpoint. With event, it names all the steps
// of a thread that rests at that checkpoint and has that last event.
type trailKey struct{ thread, checkpoint, event int64 }

const (
	cachedTrails = 8192
	// trailStride is how far apart the checkpoints of a long trail are cached, so that one nearby is cheap too.
	trailStride = 32
	// A read of checkpoints starts small, since the cache is usually near, and grows.
	firstBatch, lastBatch = 4, 1024
)

// tracer reads the trails of one thread, within one snapshot.
type tracer struct {
	narrator
	cache *lru.Cache[trailKey, *trail]
	steps map[int64]*tracedStep
	// ends has the last checkpoint of each subgraph of a call, by the call's id.
	ends  map[string][]int64
	batch int64
}

// tracedStep is a checkpoint with what was saved of each of its calls.
type tracedStep struct {
	models.Checkpoint
	next  []graph.Target
	calls []models.Call
}

func newTracer(cache *lru.Cache[trailKey, *trail], r models.Reader, t models.Thread) *tracer {
	return &tracer{narrator: narrator{reader: r, thread: t}, cache: cache, batch: firstBatch}
}

// present returns the trail to where the thread stands, which is nil for an empty one.
func (tr *tracer) present() (_ *trail, err error) {
	t := tr.thread
	key := trailKey{t.ID, t.Head, t.LastEvent}
	if known, cached := tr.cache.Get(key); cached || t.Head == 0 {
		return known, nil
	}
	if tr.pending, err = tr.reader.PendingRequests(t.ID); err != nil {
		return nil, err
	}
	found, err := tr.through(t.Head, true)
	if err == nil && t.ActiveRunID == 0 {
		tr.cache.Add(key, found)
	}
	return found, err
}

// through returns the trail that ends with a checkpoint's own step. It is live if the thread goes on from there.
func (tr *tracer) through(number int64, live bool) (*trail, error) {
	at, err := tr.step(number)
	if err != nil {
		return nil, err
	}
	before, err := tr.upTo(at)
	if err != nil {
		return nil, err
	}
	if live && at.Step > 0 {
		tr.cache.Add(trailKey{thread: tr.thread.ID, checkpoint: number}, before)
	}
	return tr.extend(before, at, live)
}

// upTo returns the trail of the steps that led to a checkpoint within its graph.
func (tr *tracer) upTo(at *tracedStep) (found *trail, err error) {
	var line []*tracedStep
	for at.Step > 0 {
		var cached bool
		if found, cached = tr.cache.Get(trailKey{thread: tr.thread.ID, checkpoint: at.Number}); cached {
			break
		}
		line = append(line, at)
		if at, err = tr.step(at.Parent); err != nil {
			return nil, err
		}
	}
	for _, child := range slices.Backward(line) {
		// Any other child starts a branch, which takes its parent's step anew.
		if source := durable.Source(child.Source); source == durable.SourceStep || source == durable.SourceInput {
			if found, err = tr.ended(found, at, child); err != nil {
				return nil, err
			}
		}
		if at = child; at.Step%trailStride == 0 {
			tr.cache.Add(trailKey{thread: tr.thread.ID, checkpoint: at.Number}, found)
		}
	}
	return found, nil
}

// ended is extend for a step that led to a checkpoint, by finishing or by new input.
func (tr *tracer) ended(before *trail, at, end *tracedStep) (*trail, error) {
	step, err := tr.extend(before, at, false)
	if err != nil || durable.Source(end.Source) != durable.SourceInput || len(at.next) == 0 {
		return step, err
	}
	row, err := tr.reader.Checkpoint(tr.thread.ID, end.Number)
	if err != nil {
		return nil, err
	}
	closing, err := decodeWrites(tr.reader, tr.thread, row.Effect)
	tr.overtake(step, closing)
	return step, err
}

func (tr *tracer) extend(before *trail, at *tracedStep, live bool) (*trail, error) {
	step := &trail{before: before, number: at.Number, checkpoint: at.UUID, agent: at.Agent, created: at.Created, calls: make([]trailCall, len(at.next))}
	for i, target := range at.next {
		saved := at.calls[i]
		call := trailCall{node: target.Node, status: CallStatus(saved.Status), started: cmp.Or(saved.Started, at.Created), ended: saved.Ended}
		if target.Node == agent.ToolsNode {
			call.label = target.Label
		}
		var err error
		finished := durable.Status(saved.Status) != durable.Open && durable.Status(saved.Status) != durable.Paused
		if !finished {
			call.ended = 0
			if call.status, err = tr.unfinished(at, i, live); err != nil {
				return nil, err
			}
			if call.status == CallOpen && call.label != "" {
				call.status = idleStatus(durable.Status(saved.Status), saved.Acted, false)
			}
		}
		if call.inner, err = tr.inside(at, i, live && !finished); err != nil {
			return nil, err
		}
		step.calls[i] = call
	}
	return step, nil
}

func (tr *tracer) unfinished(at *tracedStep, index int, live bool) (CallStatus, error) {
	if !live {
		return CallOpen, nil
	}
	var flow durable.Flow
	var record durable.Record
	err := cmp.Or(json.Unmarshal([]byte(cmp.Or(at.Flow, "{}")), &flow), json.Unmarshal([]byte(cmp.Or(at.calls[index].Progress, "{}")), &record.Progress))
	record.Progress.Waits = append(record.Progress.Waits, flow.Request) // a breakpoint holds the whole step
	return tr.status(graph.CallID(at.UUID, index), &record, live), err
}

// inside returns the trails of a call's subgraphs.
func (tr *tracer) inside(at *tracedStep, index int, live bool) (inner []*trail, _ error) {
	ends := tr.ends[graph.CallID(at.UUID, index)]
	// A fork keeps a finished call, whose subgraphs stay under the one that it copies.
	if len(ends) == 0 && durable.Source(at.Source) == durable.SourceFork && at.calls[index].Status != "" && at.calls[index].Ended < at.Created {
		parent, err := tr.step(at.Parent)
		if err != nil || index >= len(parent.next) {
			return nil, err
		}
		return tr.inside(parent, index, false)
	}
	for _, end := range ends {
		one, err := tr.through(end, live)
		if err != nil {
			return nil, err
		}
		inner = append(inner, one)
	}
	return inner, nil
}

// step returns a checkpoint, which it reads together with some before it.
func (tr *tracer) step(number int64) (*tracedStep, error) {
	if tr.steps[number] == nil {
		first := number
		for first > max(1, number-tr.batch+1) && tr.steps[first-1] == nil {
			first--
		}
		if err := tr.read(first, number); err != nil {
			return nil, err
		}
		tr.batch = min(4*tr.batch, lastBatch)
	}
	if at := tr.steps[number]; at != nil {
		return at, nil
	}
	return nil, fmt.Errorf("the database is damaged: checkpoint %d of thread %s is missing", number, tr.thread.UUID)
}

func (tr *tracer) read(first, last int64) error {
	rows, err := tr.reader.CheckpointOutlines(tr.thread.ID, first, last)
	if err != nil || len(rows) == 0 {
		return err
	}
	if tr.steps == nil {
		tr.steps, tr.ends = map[int64]*tracedStep{}, map[string][]int64{}
	}
	decoded := map[string][]graph.Target{} // most steps are alike
	for _, row := range rows {
		next, known := decoded[row.Next]
		if !known {
			if err := json.Unmarshal([]byte(row.Next), &next); err != nil {
				return err
			}
			decoded[row.Next] = next
		}
		tr.steps[row.Number] = &tracedStep{Checkpoint: row, next: next, calls: make([]models.Call, len(next))}
	}
	ends, err := tr.reader.SubgraphEnds(tr.thread.ID, rows[0].UUID, rows[len(rows)-1].UUID)
	if err != nil {
		return err
	}
	maps.Copy(tr.ends, ends)
	return tr.readCalls(first, last)
}

// readCalls gives a tool call its result's status, although the call itself is simply done.
func (tr *tracer) readCalls(first, last int64) error {
	calls, err := tr.reader.CallOutlines(tr.thread.ID, first, last)
	if err != nil {
		return err
	}
	results := map[int64]*models.Call{} // by payload
	for _, call := range calls {
		at := tr.steps[call.Checkpoint]
		if at == nil { // a rollback keeps the calls that began an effect
			continue
		}
		at.calls[call.Position] = call
		if target := at.next[call.Position]; call.Result == "" || target.Node != agent.ToolsNode || target.Label == "" {
			continue
		}
		var writes []storedWrite
		if err := json.Unmarshal([]byte(call.Result), &writes); err != nil {
			return err
		}
		if writes[0].Key == agent.Messages.Name() {
			results[writes[0].Payload] = &at.calls[call.Position]
		}
	}
	marked, err := tr.reader.MarkedResults(slices.Sorted(maps.Keys(results)))
	for _, payload := range marked {
		var result llm.Message
		if json.Unmarshal(payload.Body, &result) == nil { // a graph of one's own may keep something else under that name
			results[payload.ID].Status = string(resultStatus(&result))
		}
	}
	return err
}
