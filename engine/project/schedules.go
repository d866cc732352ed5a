package project

import (
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/cron"
)

// maxContext is what the engine lets a run's context take, in bytes of JSON.
const maxContext = 32 << 10

var scheduleKeys = vocabulary{noun: "key", known: []string{"name", "cron", "timezone", "message", "context"}}

func (d *definition) readSchedules(v *value, hasModel bool) {
	const example = `{cron: "0 2 * * *", message: Write the morning report.}`
	lines := map[string]int{}
	for _, entry := range v.list("[" + example + "]") {
		faults := len(d.file.faults)
		if !entry.expect(kindMap, "a map, as in "+example) || !entry.checkKeys(scheduleKeys) {
			continue
		}
		s := agent.Schedule{
			Name:     entry.get("name").text(),
			Cron:     entry.require("cron", `"0 2 * * *"`).text(),
			Timezone: entry.get("timezone").text(),
			Message:  entry.require("message", "Write the morning report.").text(),
			Context:  readContext(entry.get("context")),
		}
		if _, err := cron.Parse(s.Cron); err != nil && s.Cron != "" {
			entry.get("cron").failf("%v", err)
		}
		if _, err := cron.Zone(s.Timezone); err != nil {
			entry.get("timezone").failf("%v", err)
		}
		if line, taken := lines[s.ID()]; taken && len(d.file.faults) == faults {
			entry.failf("the schedule on line %d also goes by %q; give each a name of its own", line, s.ID())
		}
		lines[s.ID()] = entry.line
		d.config.Schedules = append(d.config.Schedules, s)
	}
	if len(d.config.Schedules) > 0 && !hasModel {
		v.failf("a schedule runs %s with no supervisor, so it needs a model of its own; add one, as in model: compatible:qwen3", d.config.Name)
	}
}

func readContext(v *value) graph.RunContext {
	fields := v.fields("{role: admin}")
	if len(fields) == 0 {
		return nil
	}
	if size := len(v.toJSON()); size > maxContext {
		v.failf("context takes %d bytes, and the limit is %d; put long text in the message", size, maxContext)
	}
	context := graph.RunContext{}
	for _, field := range fields {
		context[field.name] = field.toJSON()
	}
	return context
}
