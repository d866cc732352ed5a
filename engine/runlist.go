package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"atelier/models"
)

// RunQuery chooses runs that executed or will: not those that only record an edit, a switch or a copy.
type RunQuery struct {
	ThreadID, Agent string
	Statuses        []RunStatus
	Limit, Offset   int
}

// FindRuns returns runs, newest first.
func (e *Engine) FindRuns(ctx context.Context, query RunQuery) ([]Run, error) {
	r := e.db.Read(ctx)
	filter := models.RunFilter{
		Agent: query.Agent, Statuses: texts(query.Statuses), Causes: texts([]Cause{CauseInput, CauseAnswer, CauseContinue, CauseFork, CauseWake, CauseSchedule}),
	}
	if query.ThreadID != "" {
		t, err := findThread(r, query.ThreadID)
		if err != nil {
			return nil, err
		}
		filter.ThreadID = t.ID
	}
	rows, err := r.FindRuns(filter, query.Limit, query.Offset)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row models.ListedRun) (Run, error) { return runOf(row.ThreadUUID, row.Run), nil })
}

func texts[Text ~string](list []Text) (plain []string) {
	for _, text := range list {
		plain = append(plain, string(text))
	}
	return plain
}

// Run returns a run by its id.
func (e *Engine) Run(ctx context.Context, runID string) (Run, error) {
	t, row, err := findRun(e.db.Read(ctx), runID)
	return runOf(t.UUID, row), err
}

func findRun(r models.Reader, id string) (t models.Thread, _ models.Run, _ error) {
	run, err := r.RunByUUID(id)
	if err == nil {
		t, err = r.Thread(run.ThreadID)
	}
	if errors.Is(err, models.ErrNotFound) || run.Forgotten {
		return t, run, notFound("there is no run %q: check the id; a rollback deletes a run", id)
	}
	return t, run, err
}

// CancelRun asks one run to end, by Interrupt or Rollback, and leaves the thread's
// others alone. Wait tells when it has. A run that waits behind another ends at
// once, without its input. Ending a task's only run cancels the task.
func (e *Engine) CancelRun(ctx context.Context, runID string, how Strategy) error {
	if how != Interrupt && how != Rollback {
		return invalid("there is no way to cancel named %q: use interrupt or rollback", how)
	}
	return e.write(ctx, func(c *change) error {
		t, run, err := findRun(c.Reader, runID)
		if err != nil {
			return err
		}
		if c.caller.ChatOnly && how == Rollback {
			return chatCannot("roll a run back")
		}
		runs, err := unfinished(c.Reader, t)
		if err := cmp.Or(c.caller.permit(t), err); err != nil {
			return err
		}
		switch place := slices.IndexFunc(runs, func(r models.Run) bool { return r.ID == run.ID }); {
		case place < 0:
			return conflict("run %s has already ended, so there is nothing to cancel", runID)
		case place == 0 && len(runs) == 1 && t.ParentID != 0:
			if err = c.stopRuns(t, runs, how); err == nil {
				_, err = c.cancel(t.ID, byOther)
			}
		case place == 0:
			err = c.stopRuns(t, runs[:1], how)
		case how == Interrupt:
			err = c.endRun(t, run, RunStopped, "")
		default:
			run.Status = string(RunRolledBack)
			err = errors.Join(c.DeleteRun(run), c.emitRun(t, run))
		}
		return errors.Join(err, c.settle(t.ID))
	})
}

// ForgetRun takes a run that has ended out of FindRuns and Run. What it did stays in its thread's history.
func (e *Engine) ForgetRun(ctx context.Context, runID string) error {
	return e.write(ctx, func(c *change) error {
		_, run, err := findRun(c.Reader, runID)
		if err != nil {
			return err
		}
		if !RunStatus(run.Status).Ended() {
			return conflict("run %s has not ended: cancel it first", runID)
		}
		return c.ForgetRun(run.ID)
	})
}

// Runs returns a thread's runs, oldest first.
func (e *Engine) Runs(ctx context.Context, threadID string) ([]Run, error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return nil, err
	}
	rows, err := r.Runs(t.ID)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row models.Run) (Run, error) { return runOf(t.UUID, row), nil })
}

// Wait returns a run once it has ended. One that was rolled back is not found.
func (e *Engine) Wait(ctx context.Context, runID string) (Run, error) {
	signal, stop := e.signals.watch(topic{aboutRun, runID})
	defer stop()
	for {
		if run, err := e.Run(ctx, runID); err != nil || run.Status.Ended() {
			return run, err
		}
		select {
		case <-signal:
		case <-ctx.Done():
			return Run{}, context.Cause(ctx)
		case <-e.ctx.Done():
			return Run{}, errShutdown
		}
	}
}

func runOf(threadID string, row models.Run) Run {
	status := RunStatus(row.Status)
	run := Run{
		ID: row.UUID, ThreadID: threadID, Agent: row.Agent, Cause: Cause(row.Cause), Status: status,
		Stopping: row.Stop != "" && !status.Ended(), Error: row.Error,
		CreatedAt: row.Created.Time(), StartedAt: row.Started.Time(), EndedAt: row.Ended.Time(),
	}
	if row.Metadata != "" {
		_ = json.Unmarshal([]byte(row.Metadata), &run.Metadata) // encodeMetadata wrote it
	}
	if row.Options != "" {
		run.Options = json.RawMessage(row.Options)
	}
	return run
}
