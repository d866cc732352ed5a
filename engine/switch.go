package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"atelier/models"
)

// The causes of a run that only marks a person's change, and has no calls.
const (
	CauseUpdate Cause = "update"
	CauseSwitch Cause = "switch"
	CauseCopy   Cause = "copy"
)

// SwitchBranch moves a thread to the tip of another branch, with that branch's
// messages, state, files and models. It runs none of the branch's calls. The
// thread's pending requests are superseded. A branch that had not finished is
// stopped, and Continue asks its requests again. Notifications that were delivered
// stay with their branch, and those that still wait wake a finished one.
func (e *Engine) SwitchBranch(ctx context.Context, threadID string, number int) error {
	_, err := e.submitTo(ctx, threadID, func(c *change, t models.Thread) (run models.Run, _ error) {
		branches, err := branchesOf(c.Reader, t)
		if err != nil {
			return run, err
		}
		to, err := branches.numbered(number)
		if err != nil || to.Tip.Head {
			return run, err
		}
		tip, err := findCheckpoint(c.Reader, t.ID, to.Tip.ID)
		if err := errors.Join(err, requireRest(t)); err != nil {
			return run, err
		}
		if run, err = c.runLike(t, tip, CauseSwitch); err != nil {
			return run, err
		}
		if err := errors.Join(c.record(t, &run), c.leaveBranch(t), c.SetHead(t.ID, tip.Number)); err != nil {
			return run, err
		}
		return run, c.restAtHead(t.ID)
	})
	return err
}

// record adds a run that only marks what a person has changed, and so has ended.
func (c *change) record(t models.Thread, run *models.Run) error {
	if t.ParentID != 0 {
		return conflict("a task's supervisor would not hear of that change: replay from the checkpoint instead")
	}
	now := models.Now()
	run.UUID, run.ThreadID, run.Status, run.Joined = uuid.NewString(), t.ID, string(RunSuccess), true
	run.Created, run.Started, run.Ended = now, now, now
	if err := c.CreateRun(run); err != nil {
		return err
	}
	return c.emitRun(t, *run)
}

// restAtHead settles a thread whose head has moved without a run.
func (c *change) restAtHead(threadID int64) error {
	t, err := c.Thread(threadID)
	if err != nil {
		return err
	}
	row, err := c.Checkpoint(t.ID, t.Head)
	if err != nil {
		return err
	}
	head, err := outline(row)
	if err != nil {
		return err
	}
	t.Agent, t.Outcome, t.Error = head.Graph, string(RunSuccess), ""
	if len(head.Next) > 0 {
		t.Outcome = string(RunStopped)
	}
	mail, err := c.Mailbox(t.ID)
	if err := errors.Join(err, c.SaveThread(t)); err != nil {
		return err
	}
	mail = slices.DeleteFunc(mail, func(n models.Notification) bool { return n.TaskID == 0 })
	if len(head.Next) > 0 || len(mail) == 0 {
		return c.settle(t.ID)
	}
	news, err := c.LastRun(mail[len(mail)-1].TaskID)
	if err != nil && !errors.Is(err, models.ErrNotFound) { // the task may have been deleted
		return err
	}
	return c.enqueue(t, &models.Run{Agent: t.Agent, Cause: string(CauseWake), Context: news.Context, BudgetID: news.BudgetID})
}
