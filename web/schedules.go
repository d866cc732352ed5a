package web

import (
	"fmt"
	"time"

	"atelier/engine"
)

// scheduleTime is in the schedule's time zone, since that is how its cron line reads.
func scheduleTime(t time.Time) string { return t.Format("Mon 2 Jan 2006, 15:04 MST") }

// ahead is coarse, so that it seldom changes a page.
func ahead(t time.Time) string {
	switch d := time.Until(t); {
	case d < time.Minute:
		return "within a minute"
	case d < time.Hour:
		return fmt.Sprintf("in %d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("in %d h", d/time.Hour)
	default:
		return fmt.Sprintf("in %d days", d/(24*time.Hour))
	}
}

func firingTime(f engine.Firing) time.Time {
	if f.Due.IsZero() {
		return f.At
	}
	return f.Due
}

func firingStatus(f engine.Firing) status {
	switch {
	case f.Skipped != "":
		return status{waiting, "skipped"}
	case f.ThreadID == "":
		return status{quiet, "deleted"}
	case f.Status == engine.ThreadIdle:
		return status{good, "done"}
	}
	return threadStatus(f.Status)
}

// firingNote says how a firing differs from one that ran on time.
func firingNote(f engine.Firing) string {
	switch {
	case f.Skipped != "":
		return f.Skipped
	case f.Due.IsZero():
		return "started by hand"
	case f.Missed > 0:
		return fmt.Sprintf("ran late, once for %d missed times", f.Missed+1)
	case f.At.Sub(f.Due) >= time.Minute:
		return "ran late, on " + scheduleTime(f.At)
	}
	return ""
}
