package engine

import (
	"cmp"
	"errors"

	"atelier/engine/graph"
	"atelier/models"
)

// finish is a run's closing commit. It ends the lease, unless the run would
// succeed with mail undelivered: then it reports that the run must go on.
func (c *change) finish(w *worker, outcome error) (again bool, _ error) {
	t, err := c.Thread(w.thread.ID)
	if errors.Is(err, models.ErrNotFound) { // another copy took the run over, and the thread has since been deleted
		return false, nil
	}
	if err != nil || t.Lease != w.thread.Lease {
		return false, err
	}
	run, err := c.Run(w.run.ID)
	if err != nil {
		return false, err
	}
	if err := errors.Join(w.saveCharges(c), c.emit(t, run.ID, w.takeTokens(c)...)); err != nil {
		return false, err
	}

	status, failure := RunSuccess, ""
	switch {
	case Strategy(run.Stop) == Rollback:
		status = RunStopped
	case run.Stop != "":
		status, err = RunStopped, c.keepDrafts(t, run)
	case errors.Is(outcome, graph.ErrPaused):
		status = RunPaused
	case outcome != nil && w.timedOut() != nil:
		status, failure, err = RunTimedOut, w.timedOut().Error(), c.keepDrafts(t, run)
	case outcome != nil:
		status, failure = RunFailed, cmp.Or(models.Fault(outcome), outcome).Error()
	default:
		var mail []models.Notification
		if mail, err = c.Mailbox(t.ID); len(mail) > 0 {
			return true, nil
		}
		if err == nil {
			failure, err = c.cutShort(t)
		}
		if failure != "" {
			status = RunFailed
		}
	}
	if err != nil {
		return false, err
	}

	t.ActiveRunID, t.Lease, t.Outcome, t.Error = 0, t.Lease+1, string(status), failure
	if err := c.SaveThread(t); err != nil {
		return false, err
	}
	if _, setback := errors.AsType[setbackError](outcome); setback {
		if err := c.holdInput(run); err != nil {
			return false, err
		}
	}
	if err := c.closeLiveRequests(t, RequestCancelled); err != nil {
		return false, err
	}
	switch {
	case t.CancelledBy != "": // raised between the cancel and now
		err = c.closeRequests(t, RequestCancelled)
	case status == RunSuccess: // left by an agent that has changed; no call waits for them
		err = c.closeRequests(t, RequestSuperseded)
	case status.Failed():
		err = c.failAnswerRuns(t, status, failure)
	}
	if err != nil {
		return false, err
	}
	if Strategy(run.Stop) == Rollback {
		err = c.rollBack(t, run)
	} else {
		err = c.endRun(t, run, status, failure)
	}
	if err == nil && status == RunTimedOut {
		err = c.abandon(t)
	}
	if err != nil {
		return false, err
	}
	return false, c.settle(t.ID)
}

// setbackError is a failure for which the run's input is not to blame: its agent
// is missing, or the disk refused a commit.
type setbackError struct{ error }

func (e setbackError) Unwrap() error { return e.error }

// holdInput moves the input that such a run could not take to the mailbox, from
// where it joins the thread's next run.
func (c *change) holdInput(run models.Run) error {
	if run.Joined || run.Input == "" || Strategy(run.Stop) == Rollback {
		return nil
	}
	return errors.Join(c.SetJoined(run.ID), c.SetDecision(run.ThreadID, string(NeverAsked)),
		c.CreateNotification(&models.Notification{ThreadID: run.ThreadID, Message: run.Input, Created: models.Now()}))
}

// failAnswerRuns ends the runs of the answers that a failed run took up. They
// would otherwise try its failed call again, unasked.
func (c *change) failAnswerRuns(t models.Thread, status RunStatus, failure string) error {
	queued, err := c.QueuedRuns(t.ID, 0)
	for _, run := range queued {
		if err == nil && Cause(run.Cause) == CauseAnswer {
			err = c.endRun(t, run, status, failure)
		}
	}
	return err
}
