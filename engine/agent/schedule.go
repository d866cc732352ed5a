package agent

import (
	"cmp"
	"fmt"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/internal/cron"
)

// Schedule starts a new thread with a message at set times, on an engine whose
// schedules have been started.
type Schedule struct {
	// Name tells it from the agent's others, and keeps its history when its times
	// change. Without one it goes by its Cron and Timezone.
	Name string
	// Cron has five fields, or is a word such as @daily.
	Cron string
	// Timezone is an IANA name. The default is UTC.
	Timezone string
	Message  string
	Context  graph.RunContext
}

// ID is the Name, or else the Times.
func (s Schedule) ID() string { return cmp.Or(s.Name, s.Times()) }

// Times is the cron line followed by the time zone.
func (s Schedule) Times() string {
	return strings.Join(append(strings.Fields(s.Cron), cmp.Or(s.Timezone, "UTC")), " ")
}

func (a *Agent) checkSchedules() error {
	seen := map[string]bool{}
	for i, s := range a.config.Schedules {
		_, lineErr := cron.Parse(s.Cron)
		_, zoneErr := cron.Zone(s.Timezone)
		switch err := cmp.Or(lineErr, zoneErr); {
		case err != nil:
			return fmt.Errorf("schedule %d: %w", i+1, err)
		case strings.TrimSpace(s.Message) == "":
			return fmt.Errorf("schedule %d has no message: write what its threads start with", i+1)
		case seen[s.ID()]:
			return fmt.Errorf("two schedules go by %q: give each a name of its own", s.ID())
		}
		seen[s.ID()] = true
	}
	return nil
}
