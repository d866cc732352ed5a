package web

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/llm"
)

const (
	iconLayers   glyph = "M8 2.5l6 3-6 3-6-3zM2 8.2l6 3 6-3M2 10.9l6 3 6-3"
	iconCondense glyph = "M2.5 3.5h11M4.5 8h7M6.5 12.5h3"
	iconAgain    glyph = "M13 8a5 5 0 11-1.6-3.7M11.8 1.8v2.8H9"
	iconPerson   glyph = "M8 7.5a2.5 2.5 0 100-5 2.5 2.5 0 000 5zM3 13.5c.5-2.4 2.4-3.7 5-3.7s4.5 1.3 5 3.7"
	iconWait     glyph = "M4.5 2.5h7M4.5 13.5h7M5 2.5C5 6.5 11 9.5 11 13.5M11 2.5C11 6.5 5 9.5 5 13.5"
	iconStep     glyph = "M3 4.5h10v7H3z"
	iconUp       glyph = "M4 10l4-4 4 4"
	iconDown     glyph = "M4 6l4 4 4-4"
)

// unmarked drops the Markdown that would only clutter a reply's first words.
var unmarked = strings.NewReplacer("**", "", "`", "", "### ", "", "## ", "")

// given is a glance at arguments, without the names that would only take its room.
func given(args json.RawMessage) string {
	members, _ := fields(args)
	job := slices.IndexFunc(members, func(f field) bool { return f.name == "description" })
	switch {
	case len(members) == 1:
		return glance(members[0].value)
	case job >= 0 && slices.ContainsFunc(members, func(f field) bool { return f.name == "subagent_type" }):
		return glance(members[job].value)
	}
	return glance(args)
}

// describeSpan returns a span's words and looks.
func describeSpan(s engine.Span) spanRow {
	row := spanRow{sort: string(s.Kind), kind: "agent", name: s.Name, text: s.Text, status: callStatus(s.Status)}
	if s.Status == engine.CallDone {
		row.status.word = ""
	}
	if s.Edited && s.Status != engine.CallEdited {
		row.status.word = "edited, " + row.status.word
	}
	if row.text == "" && len(s.Args) > 0 {
		row.text = given(s.Args)
	}
	if s.Usage != (llm.Usage{}) {
		row.tokens, row.spent = english.Sprintf("%d tokens", s.Usage.Input+s.Usage.Output), spent(llm.Message{Usage: s.Usage, Cost: s.Cost})
	}
	wait := func(g glyph, name string) { row.kind, row.glyph, row.name = "end", g, name }
	switch s.Kind {
	case engine.SpanModel:
		row.glyph, row.name, row.text = iconAgent, "model", unmarked.Replace(s.Text)
	case engine.SpanSummary:
		row.glyph, row.name = iconCondense, "summary"
		if s.Name == "" && s.Text == "" {
			row.name, row.text = "make room", "left long file arguments out of old messages"
		}
	case engine.SpanLimit:
		row.glyph, row.name, row.status = iconAlert, "limit", status{waiting, "reached"}
		_, why, _ := strings.Cut(s.Text, ": ")
		row.text = cmp.Or(why, s.Text)
	case engine.SpanTool:
		use := engine.ToolUse{ToolCall: llm.ToolCall{Name: s.Name, Args: s.Args}}
		row.kind, row.glyph = toolKind(use)
		row.text = cmp.Or(s.Text, todoGlance(use), row.text)
	case engine.SpanSubagent:
		row.kind, row.glyph = "subagent", iconSubagent
	case engine.SpanNode:
		row.glyph = iconStep
	case engine.SpanHook, engine.SpanWrapper:
		row.kind, row.glyph = "end", iconLayers
	case engine.SpanAttempt:
		row.kind, row.glyph = "end", iconAgain
	case engine.SpanPerson:
		wait(iconPerson, "wait for a person")
		if row.text = newRequest(*s.Request).gist(); s.Request.Status != engine.RequestPending {
			row.status = status{quiet, string(s.Request.Status)}
		}
	case engine.SpanSlot:
		wait(iconWait, "wait for a slot")
	case engine.SpanTurn:
		wait(iconWait, "wait for an earlier run")
		if s.CallID != "" {
			row.name = "wait for an earlier call"
		}
	case engine.SpanBackoff:
		wait(iconWait, "wait to try again")
		row.text = s.Name
	case engine.SpanCutOff:
		wait(iconStop, "cut off")
		row.text = "until it started again"
	}
	return row
}
