package project_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/project"
)

func TestSchedulesAreRead(t *testing.T) {
	t.Parallel()
	agents := load(t, files{bossFile: front(model + `schedules:
  - {cron: "0 2 * * *", timezone: Europe/Paris, message: Write the report., context: {role: night}}
  - name: Sweep
    cron: 0 2 * * *
    message: Tidy up.`)}, project.Options{})
	assert.Equal(t, []agent.Schedule{
		{Cron: "0 2 * * *", Timezone: "Europe/Paris", Message: "Write the report.", Context: graph.RunContext{"role": json.RawMessage(`"night"`)}},
		{Name: "Sweep", Cron: "0 2 * * *", Message: "Tidy up."},
	}, agents[0].Config().Schedules)
}

func TestWrongSchedule(t *testing.T) {
	t.Parallel()
	const entry = model + "schedules:\n  - message: Go\n    "
	for want, text := range map[string]string{
		`5: the cron line "0 25 * * *" is not valid`:           entry + "cron: 0 25 * * *",
		`5: the cron line "0 2 31 4 *" names a day that never`: entry + "cron: 0 2 31 4 *",
		"5: not valid YAML":                                         entry + "cron: @daily",
		`6: unknown time zone "Europe/Pariss"`:                      entry + "cron: 0 2 * * *\n    timezone: Europe/Pariss",
		`6: unknown key "time_zone"; did you mean "timezone"?`:      entry + "cron: 0 2 * * *\n    time_zone: UTC",
		"4: an entry of schedules lacks cron":                       entry + "name: Report",
		`6: the schedule on line 4 also goes by "0 2 * * * UTC"`:    entry + "cron: 0 2 * * *\n  - {cron: '0  2 * * *', message: Stop}",
		"6: context takes":                                          entry + "cron: 0 2 * * *\n    context: {a: " + strings.Repeat("x", 1<<15) + "}",
		"3: schedules must be a list":                               model + "schedules: {cron: '@daily', message: Go}",
		"2: a schedule runs boss with no supervisor, so it needs a": "schedules: [{cron: '@daily', message: Go}]",
	} {
		t.Run(want, func(t *testing.T) { assertOneFault(t, files{bossFile: front(text)}, bossFile+":"+want) })
	}
}

func TestCronLineThatStartsWithAStarIsToldToTakeQuotes(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"*/5 * * * *", "* * * * *"} {
		got := faults(t, files{bossFile: front(model + "schedules:\n  - message: Go\n    cron: " + line)})
		assert.Regexp(t, `^agents/boss/AGENTS.md:5: .*quote.* starts with \*`, got[0])
	}
}
