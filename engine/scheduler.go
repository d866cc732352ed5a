package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/engine/internal/cron"
	"atelier/models"
)

// longestNap bounds the scheduler's sleep. A timer stands still while the
// machine is suspended, and does not notice that the clock was set.
const longestNap = 30 * time.Second

// timetable is a schedule of one agent, ready to give its times.
type timetable struct {
	agent.Schedule
	agent string
	line  cron.Line
	zone  *time.Location
}

func timetablesOf(a *agent.Agent) (all []timetable) {
	for _, s := range a.Config().Schedules {
		// agent.New has checked both.
		line, _ := cron.Parse(s.Cron)
		zone, _ := cron.Zone(s.Timezone)
		all = append(all, timetable{s, a.Name(), line, zone})
	}
	return all
}

func (s timetable) next(after time.Time) time.Time { return s.line.Next(after, s.zone) }

// StartSchedules has the agents' schedules fire until stop is called or the
// engine closes. Only a process that serves should call it. A time that passed
// since the last firing is made up for at once, and several by one firing.
func (e *Engine) StartSchedules() (stop func()) {
	ctx, cancel := context.WithCancel(e.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		(&scheduler{engine: e}).run(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// scheduler holds only hints: the firings' unique key says who starts a thread.
type scheduler struct {
	engine *Engine
	// agents are those whose timetables the database knows.
	agents     *roster
	timetables []timetable
	// Nothing is due from checked until wake, which is zero without timetables.
	checked, wake time.Time
}

func (s *scheduler) run(ctx context.Context) {
	changed, stop := s.engine.WatchAll()
	defer stop()
	for {
		nap, signal := longestNap, changed
		if err := s.advance(ctx, time.Now().Round(0)); err != nil && ctx.Err() == nil {
			s.engine.log.Error("a schedule could not fire, and will be tried again", "error", err)
			signal = nil
		} else if !s.wake.IsZero() {
			nap = min(nap, time.Until(s.wake))
		}
		select {
		case <-signal:
		case <-time.After(nap):
		case <-ctx.Done():
			return
		}
	}
}

// advance fires what is due.
func (s *scheduler) advance(ctx context.Context, now time.Time) error {
	if agents := s.engine.agents.Load(); agents != s.agents {
		if err := s.adopt(ctx, *agents, now); err != nil {
			return err
		}
		s.agents, s.wake = agents, time.Time{}
	}
	if now.Before(s.wake) && !now.Before(s.checked) {
		return nil
	}
	var wake time.Time
	var failures []error
	for _, t := range s.timetables {
		next, err := s.engine.fireDue(ctx, t, now)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s of %s: %w", t.ID(), t.agent, err))
		}
		if wake.IsZero() || next.Before(wake) {
			wake = next
		}
	}
	if len(failures) == 0 {
		s.checked, s.wake = now, wake
	} else {
		s.wake = time.Time{}
	}
	return errors.Join(failures...)
}

// adopt takes the agents' timetables, and forgets those that are gone, so that
// one which comes back has nothing to make up for.
func (s *scheduler) adopt(ctx context.Context, agents roster, now time.Time) error {
	s.timetables = nil
	for _, a := range agents {
		s.timetables = append(s.timetables, timetablesOf(a)...)
	}
	return s.engine.write(ctx, func(c *change) error {
		if err := c.LockSchedules(); err != nil {
			return err
		}
		known, err := c.Schedules()
		for _, row := range known {
			if !slices.ContainsFunc(s.timetables, func(t timetable) bool { return t.agent == row.Agent && t.ID() == row.Name }) {
				err = cmp.Or(err, c.ForgetSchedule(row))
			}
		}
		for _, t := range s.timetables {
			err = cmp.Or(err, t.register(c, now))
		}
		return err
	})
}

func (s timetable) register(c *change, now time.Time) error {
	return c.KnowSchedule(models.Schedule{Agent: s.agent, Name: s.ID(), Times: s.Times(), Since: models.At(now)})
}

// fireDue fires for the latest time that has passed without a firing, if there is one, and returns the next.
func (e *Engine) fireDue(ctx context.Context, t timetable, now time.Time) (next time.Time, _ error) {
	r := e.db.Read(ctx)
	known, err := r.Schedule(t.agent, t.ID())
	// A copy of the server that lacks it may have started, or the clock may have been set back.
	if errors.Is(err, models.ErrNotFound) || known.Since > models.At(now) {
		return t.next(now), e.write(ctx, func(c *change) error { return t.register(c, now) })
	} else if err != nil {
		return next, err
	}
	last, err := r.LastDue(t.agent, t.ID(), models.At(now))
	if err != nil {
		return next, err
	}
	firing := models.Firing{Missed: -1}
	for next = t.next(max(known.Since, last).Time()); !next.After(now); next = t.next(next) {
		firing.Due, firing.Missed = models.At(next), firing.Missed+1
	}
	if firing.Due == 0 {
		return next, nil
	}
	err = e.write(ctx, func(c *change) error {
		_, err := c.fire(t, &firing)
		return err
	})
	if err == nil && firing.Skipped != "" {
		e.log.Warn("a schedule was skipped", "agent", t.agent, "schedule", t.ID(), "reason", firing.Skipped)
	}
	return next, err
}

// fire claims a firing and, unless the schedule's last thread is in the way, starts
// one. The run is zero if it started none.
func (c *change) fire(s timetable, firing *models.Firing) (run Run, _ error) {
	firing.Agent, firing.Schedule, firing.Created = s.agent, s.ID(), models.Now()
	if claimed, err := c.ClaimFiring(firing); err != nil || !claimed {
		return run, err
	}
	c.signalAll()
	last, err := lastStart(c.Reader, s)
	switch {
	case err != nil:
		return run, err
	case last.status == ThreadBusy:
		firing.ThreadID, firing.Skipped = last.thread.ID, "the last run was still going"
	case last.status == ThreadWaiting:
		firing.ThreadID, firing.Skipped = last.thread.ID, "the last run was waiting for a person"
	default:
		day := " · " + cmp.Or(firing.Due, firing.Created).Time().In(s.zone).Format("2 Jan 15:04")
		t := models.Thread{Agent: s.agent, Schedule: s.ID(), Title: oneLine(cmp.Or(s.Name, s.Message), titleLength-len(day)) + day}
		if err := c.createThread(&t, nil); err != nil {
			return run, err
		}
		cause := CauseSchedule
		if firing.Due == 0 { // a person asked for it
			cause = CauseInput
		}
		row, err := c.send(t, Input{Text: s.Message, Context: s.Context}, models.Run{Cause: string(cause)})
		if err != nil {
			return run, err
		}
		firing.ThreadID, run = t.ID, runOf(t.UUID, row)
	}
	return run, c.SaveFiring(*firing)
}
