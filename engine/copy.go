package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/internal/durable"
	"atelier/models"
)

// CopyThread makes a thread with another's metadata and checkpoints, and none of
// its runs, events, tasks or parent. A pending request is the copy's too, under a
// new id. The copy of a busy thread is stopped, and may be continued.
func (e *Engine) CopyThread(ctx context.Context, threadID string) (Thread, error) {
	var id string
	err := e.write(ctx, func(c *change) error {
		from, err := findThread(c.Reader, threadID)
		if err != nil {
			return err
		}
		if from.Remote != "" {
			return errRemoteFork
		}
		original, err := threadOf(from)
		if err != nil {
			return err
		}
		if from.ParentID != 0 {
			delete(original.Metadata, parentKey)
		}
		to := models.Thread{Agent: from.Agent, Title: from.Title, Context: from.Context, Head: from.Head, LastCheckpoint: from.LastCheckpoint}
		if err := c.createThread(&to, original.Metadata); err != nil {
			return err
		}
		if id = to.UUID; from.Head == 0 {
			return nil
		}
		k := copier{change: c, from: from, to: to, ids: map[string]string{}, payloads: map[int64]int64{}}
		if err := k.copyHistory(); err != nil {
			return err
		}
		return c.restAtHead(to.ID)
	})
	if err != nil {
		return Thread{}, err
	}
	return e.Thread(ctx, id)
}

// copier gives checkpoints new ids, since a call's id derives from its checkpoint's and is a tool's idempotency key.
type copier struct {
	*change
	from, to models.Thread
	run      models.Run
	// ids maps those of checkpoints and requests, and payloads their keys.
	ids      map[string]string
	payloads map[int64]int64
}

var (
	storedID   = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}`)
	delegation = regexp.MustCompile(`"delegation":"[0-9a-f-]{36}`)
)

func (k *copier) renamed(text string) string {
	return storedID.ReplaceAllStringFunc(text, func(id string) string { return cmp.Or(k.ids[id], id) })
}

func (k *copier) copyHistory() error {
	rows, err := k.HistoryRows(k.from.ID)
	if err != nil {
		return err
	}
	k.run = models.Run{Agent: k.from.Agent, Cause: string(CauseCopy), Context: k.from.Context}
	if k.run.BudgetID, err = k.newBudget(k.to, k.from.Agent); err != nil {
		return err
	}
	if err := k.record(k.to, &k.run); err != nil {
		return err
	}
	for _, row := range rows.Checkpoints {
		k.ids[row.UUID] = checkpointID(row.Number)
	}
	if err := k.copyRequests(rows.Calls); err != nil {
		return err
	}
	var errs []error
	rewrite := func(lists ...*string) {
		for _, list := range lists {
			*list, err = k.copyWrites(*list)
			errs = append(errs, err)
		}
	}
	for i := range rows.Checkpoints {
		row := &rows.Checkpoints[i]
		row.ThreadID, row.RunID, row.Event = k.to.ID, k.run.ID, 0
		row.UUID, row.Namespace, row.Caller, row.Flow = k.ids[row.UUID], k.renamed(row.Namespace), k.renamed(row.Caller), k.renamed(row.Flow)
		rewrite(&row.Effect)
	}
	for i := range rows.Calls {
		row := &rows.Calls[i]
		row.ThreadID, row.RunID, row.Progress = k.to.ID, k.run.ID, k.renamed(row.Progress)
		rewrite(&row.Result, &row.Kept)
	}
	for i := range rows.FileChanges {
		row := &rows.FileChanges[i]
		row.ID, row.ThreadID, row.RunID, row.Calls = 0, k.to.ID, k.run.ID, k.renamed(row.Calls)
		rewrite(&row.Writes)
	}
	return errors.Join(append(errs, k.AddHistoryRows(rows))...)
}

// copyRequests copies the pending ones, and the answers that unfinished calls have yet to use. Any other is asked again.
func (k *copier) copyRequests(calls []models.Call) error {
	var unfinished strings.Builder
	for _, call := range calls {
		if durable.Status(call.Status) != durable.Done {
			unfinished.WriteString(call.Progress)
		}
	}
	requests, err := k.OwnRequests(k.from.ID)
	if err != nil {
		return err
	}
	for _, request := range requests {
		status := RequestStatus(request.Status)
		needed := status == RequestPending || (status == RequestAnswered && strings.Contains(unfinished.String(), request.UUID))
		if !needed || request.Live || request.Shared {
			continue
		}
		k.ids[request.UUID] = strings.ReplaceAll(uuid.NewString(), "-", "")
		request.ID, request.UUID, request.CallID = 0, k.ids[request.UUID], k.renamed(request.CallID)
		request.ThreadID, request.RootID, request.RunID, request.BudgetID = k.to.ID, k.to.ID, k.run.ID, k.run.BudgetID
		request.Agents = request.Agents[min(len(k.from.Delegators), len(request.Agents)):]
		if err := errors.Join(k.CreateRequest(&request), k.emitRequest(k.to, request, status)); err != nil {
			return err
		}
	}
	return nil
}

// copyWrites returns a stored list of writes that points to the copy's own payloads.
func (k *copier) copyWrites(list string) (string, error) {
	writes, err := storedWrites(list)
	if err != nil || len(writes) == 0 {
		return list, err
	}
	for i, w := range writes {
		if w.Payload != 0 && k.payloads[w.Payload] == 0 {
			rows, err := k.Payloads([]int64{w.Payload})
			if err != nil || len(rows) == 0 {
				return "", cmp.Or(err, errors.New("the database is damaged: a stored value is missing"))
			}
			body := delegation.ReplaceAllStringFunc(string(rows[0].Body), k.renamed)
			if k.payloads[w.Payload], err = k.AddPayload(k.to.ID, []byte(body)); err != nil {
				return "", err
			}
		}
		writes[i].Payload = k.payloads[w.Payload]
	}
	data, err := json.Marshal(writes)
	return string(data), err
}
