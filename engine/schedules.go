package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/models"
)

// recentFirings is how many a Schedule lists.
const recentFirings = 10

// Schedule is one of an agent's schedules, with what it has done. Its times are in its own time zone.
type Schedule struct {
	agent.Schedule
	Next time.Time
	// Last is the latest firing that started a thread, or nil.
	Last *Firing
	// Recent has the latest firings, newest first.
	Recent []Firing
}

// Firing is what came of a time at which a schedule was due, or of RunSchedule.
type Firing struct {
	// Due is zero if a person asked for it. At is when it happened.
	Due, At time.Time
	// Missed counts the earlier times that passed with no server, for which this one stands too.
	Missed int
	// Skipped is why it started no thread.
	Skipped string
	// ThreadID is the thread that it started, or if Skipped, the one that was in its
	// way. It is empty once that thread is deleted.
	ThreadID string
	// Status is the thread's, except that it is busy or waiting while a task below it is.
	Status ThreadStatus
}

// Schedules returns an agent's schedules, as of one commit.
func (e *Engine) Schedules(ctx context.Context, agentName string) (schedules []Schedule, _ error) {
	a, err := e.Agent(agentName)
	if err != nil || len(a.Config().Schedules) == 0 {
		return nil, err
	}
	err = e.db.Snapshot(ctx, func(r models.Reader) (err error) {
		schedules, err = convert(timetablesOf(a), func(t timetable) (Schedule, error) { return scheduleOf(r, t) })
		return err
	})
	return schedules, err
}

func scheduleOf(r models.Reader, t timetable) (Schedule, error) {
	schedule := Schedule{Schedule: t.Schedule, Next: t.next(time.Now())}
	last, err := lastStart(r, t)
	if err != nil {
		return schedule, err
	}
	if last.ID != 0 {
		schedule.Last = new(last.public(t.zone))
	}
	rows, err := r.Firings(t.agent, t.ID(), recentFirings)
	if err != nil {
		return schedule, err
	}
	schedule.Recent, err = convert(rows, func(row models.Firing) (Firing, error) {
		f, err := readFiring(r, row)
		return f.public(t.zone), err
	})
	return schedule, err
}

// RunSchedule starts a schedule's thread now, which changes none of its times. It is
// ErrConflict while the schedule's last thread has not finished. The id is agent.Schedule.ID.
func (e *Engine) RunSchedule(ctx context.Context, agentName, id string) (run Run, _ error) {
	a, err := e.Agent(agentName)
	if err != nil {
		return run, err
	}
	all := timetablesOf(a)
	at := slices.IndexFunc(all, func(t timetable) bool { return t.ID() == id })
	if at < 0 {
		return run, notFound("%s has no schedule %q: look on the agent's page for those that it has now", agentName, id)
	}
	err = e.write(ctx, func(c *change) (err error) {
		var firing models.Firing
		if run, err = c.fire(all[at], &firing); err == nil && firing.Skipped != "" {
			return conflict("this schedule's last run has not finished: wait for it, answer it or stop it")
		}
		return err
	})
	if err != nil {
		return Run{}, err
	}
	return run, nil
}

// fired is a firing with its thread, which is zero if it has been deleted.
type fired struct {
	models.Firing
	thread models.Thread
	status ThreadStatus
}

// lastStart is zero for a schedule that has started no thread.
func lastStart(r models.Reader, t timetable) (fired, error) {
	row, err := r.LastStart(t.agent, t.ID())
	if errors.Is(err, models.ErrNotFound) {
		return fired{}, nil
	} else if err != nil {
		return fired{}, err
	}
	return readFiring(r, row)
}

func readFiring(r models.Reader, row models.Firing) (f fired, err error) {
	f.Firing = row
	if f.thread, err = r.Thread(row.ThreadID); errors.Is(err, models.ErrNotFound) {
		return f, nil
	} else if err != nil {
		return f, err
	}
	f.status, err = treeStatus(r, f.thread)
	return f, err
}

func (f fired) public(zone *time.Location) Firing {
	return Firing{Due: f.Due.Time().In(zone), At: f.Created.Time().In(zone), Missed: f.Missed, Skipped: f.Skipped, ThreadID: f.thread.UUID, Status: f.status}
}
