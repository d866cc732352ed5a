package engine

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"atelier/engine/graph"
	"atelier/models"
)

const (
	// A job is done again after a tenth of the time since it arose, within these bounds.
	minTendWait = time.Second
	maxTendWait = time.Minute
	// remoteStopExpiry is when a stop that no server has taken is given up.
	remoteStopExpiry = 7 * 24 * time.Hour
)

// tender does for remote tasks what no run does, and takes no worker slot. It
// passes cancellations on, and closes the requests for which a server no longer waits.
type tender struct {
	*Engine
	woken chan struct{}
	// taken holds the keys of the jobs that are under way, or not yet due again.
	taken sync.Map
}

// tend works until the engine closes.
func (d *tender) tend() {
	for tick := time.Tick(minTendWait); ; {
		select {
		case <-tick:
			if !d.agents.Load().hasRemote() {
				continue
			}
		case <-d.woken:
		case <-d.ctx.Done():
			return
		}
		d.round()
	}
}

func (d *tender) wake() {
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

func (d *tender) round() {
	r := d.db.Read(d.ctx)
	stops, stopsErr := r.RemoteStops()
	waiting, err := r.WaitingRemoteTasks()
	d.logFailure(errors.Join(stopsErr, err))
	for _, stop := range stops {
		d.offer(strconv.FormatInt(stop.ID, 10), stop.TaskUUID, stop.Created, func() error { return d.passStop(stop) })
	}
	for _, t := range waiting {
		d.offer(t.UUID+"/"+strconv.FormatInt(t.Lease, 10), t.UUID, t.Updated, func() error { return d.closeOutdated(t) })
	}
}

// offer starts a job if it is due. Each has a goroutine, so that a silent server delays no other.
func (d *tender) offer(key, taskID string, since models.Time, job func() error) {
	if _, taken := d.taken.LoadOrStore(key, nil); taken {
		return
	}
	d.chores.Go(func() {
		defer d.taken.Delete(key)
		d.logFailure(job(), "thread", taskID)
		select {
		case <-time.After(min(time.Since(since.Time())/10, maxTendWait)):
		case <-d.ctx.Done():
		}
	})
}

func (d *tender) logFailure(err error, about ...any) {
	if err != nil && d.ctx.Err() == nil {
		d.log.Error("cannot look after a remote task", append(about, "error", err)...)
	}
}

// passStop tells a server of a cancellation, unless the task has had new work since.
func (d *tender) passStop(stop models.RemoteStop) error {
	var readErr error
	a, failure := d.agents.Load().remote(stop.Supervisor, stop.Agent)
	if failure == nil {
		failure = a.Remote().Stop(d.ctx, stop.TaskUUID, func() (owed bool) {
			owed, readErr = d.db.Read(d.ctx).HasRemoteStop(stop.ID)
			return owed
		})
	}
	if err := errors.Join(readErr, d.ctx.Err()); err != nil {
		return err
	}
	return d.write(d.ctx, func(c *change) error {
		// The task is read first, so that no other write changes it meanwhile.
		if _, err := c.ThreadByUUID(stop.TaskUUID); err != nil && !errors.Is(err, models.ErrNotFound) {
			return err
		}
		owed, err := c.HasRemoteStop(stop.ID)
		switch {
		case err != nil || !owed:
			return err
		case failure == nil:
			return errors.Join(c.setTrouble(stop.TaskUUID, ""), c.DeleteRemoteStop(stop.TaskUUID))
		case time.Since(stop.Created.Time()) > remoteStopExpiry:
			return errors.Join(c.setTrouble(stop.TaskUUID, "Its server was never told, since "+failure.Error()+"."), c.DeleteRemoteStop(stop.TaskUUID))
		}
		return c.setTrouble(stop.TaskUUID, untold+" Trying again, since "+failure.Error()+".")
	})
}

// closeOutdated supersedes the requests that were settled on the server, and has a run follow what came of that.
func (d *tender) closeOutdated(t models.Thread) error {
	at, err := d.checkpointAt(d.db.Read(d.ctx), t, "")
	if err != nil {
		return err
	}
	var outdated []bool
	a, failure := d.agents.Load().on(t, t.Agent)
	if failure == nil {
		outdated, failure = a.Remote().Outdated(d.ctx, t.UUID, at.Next)
	}
	trouble := ""
	if failure != nil {
		trouble = "An answer cannot be passed on now, since " + failure.Error() + "."
	}
	if d.ctx.Err() != nil || (trouble == t.Trouble && !slices.Contains(outdated, true)) {
		return nil
	}
	return d.write(d.ctx, func(c *change) error {
		now, err := c.Thread(t.ID)
		if errors.Is(err, models.ErrNotFound) || (err == nil && (now.Lease != t.Lease || now.Status != t.Status)) {
			return nil
		}
		if err := errors.Join(err, c.setTrouble(t.UUID, trouble)); err != nil || failure != nil {
			return err
		}
		return c.supersedeCalls(now, at.ID, outdated)
	})
}

// supersedeCalls closes the requests of the chosen calls of a step, and queues a run if there were any.
func (c *change) supersedeCalls(t models.Thread, checkpointID string, chosen []bool) error {
	pending, err := c.PendingRequests(t.ID)
	pending = slices.DeleteFunc(pending, func(request models.Request) bool {
		checkpoint, index := graph.SplitCallID(request.CallID)
		return isBreakpoint(request) || checkpoint != checkpointID || !chosen[index]
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	for _, request := range pending {
		if err := c.closeRequest(t, request, RequestSuperseded); err != nil {
			return err
		}
	}
	paused, err := c.Run(pending[0].RunID)
	if err != nil {
		return err
	}
	return c.enqueue(t, &models.Run{
		Agent: t.Agent, Cause: string(CauseAnswer), Context: paused.Context, Breakpoints: paused.Breakpoints, Priority: priorityAnswer, BudgetID: paused.BudgetID,
	})
}
