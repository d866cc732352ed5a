package templates_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

func openTrip(t *testing.T) *session {
	t.Helper()
	return open(t, write(t, "trip"), "trip-planner", 0)
}

// delegations returns the planner's task calls, as a person sees them.
func (s *session) delegations() (uses []engine.ToolUse) {
	s.t.Helper()
	conversation, err := s.eng.Conversation(s.t.Context(), s.thread, engine.ConversationQuery{})
	require.NoError(s.t, err)
	for _, entry := range conversation.Entries {
		for _, use := range entry.Tools {
			if use.Name == "task" {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

func TestTwoReportsBecomeOneSavedPlan(t *testing.T) {
	t.Parallel()
	s := openTrip(t)
	answer := s.click("Plan Paris")
	for _, fact := range []string{
		"**Auberge du Canal** costs 5,200 rupees a night, so **15,600**", "Maison des Tilleuls at 7,500",
		"**Day 1:** Louvre, Notre-Dame, Eiffel Tower (9 hours)", "**Day 2:** Musée d'Orsay, Montmartre (6 hours)", "`/trips/paris.md`",
	} {
		assert.Contains(t, answer, fact)
	}
	assert.NotContains(t, answer, "16,000")

	snapshot, err := s.eng.Snapshot(t.Context(), s.thread, "")
	require.NoError(t, err)
	saved, err := agent.Files.Get(snapshot.State)
	require.NoError(t, err)
	jobs := s.delegations()
	require.Len(t, jobs, 2)
	for _, job := range jobs {
		assert.Contains(t, answer, job.Result.Text)
		assert.Contains(t, saved["/trips/paris.md"].Content, job.Result.Text)
	}
	todos, err := agent.Todos.Get(snapshot.State)
	require.NoError(t, err)
	require.Len(t, todos, 3)
	for _, todo := range todos {
		assert.Equal(t, agent.TodoCompleted, todo.Status)
	}
}

func TestThePlanFollowsTheFigures(t *testing.T) {
	t.Parallel()
	s := openTrip(t)
	assert.Contains(t, s.click("A tighter budget"), "Nothing fits: no hotel in Paris is under 5,000 rupees a night. The cheapest is Auberge du Canal, at 5,200.")
	for _, c := range []struct{ message, want, not string }{
		{"Make it under ₹6000 and 5 nights.", "**26,000**", "Other choices"},
		{"Only 1 day, then.", "No time is left for Musée d'Orsay, Montmartre.", "Day 2"},
		{"Paris, 1 night, under 5,200", "Nothing fits", "Sights"},
		{s.starters["Only a hotel"], "**9,200** for the stay", "Sights"},
		{"rome for 4 days in May", "The time after day 3 is free.", "Hotel"},
		{"Visit New York for 2 days", "no sight in New York. It covers Paris, Rome.", "Day 1"},
		{"Tell me a joke.", "beyond my rules", "saved"},
	} {
		answer := s.say(c.message)
		assert.Contains(t, answer, c.want, c.message)
		assert.NotContains(t, answer, c.not, c.message)
	}
	assert.Contains(t, openTrip(t).say("A hotel for 2 nights"), "beyond my rules")
}

func TestASubagentSeesOnlyItsJobAndItsStepsStayOutOfThePlanner(t *testing.T) {
	t.Parallel()
	s := openTrip(t)
	s.say("It is our anniversary. Paris, 3 nights, a hotel under 8,000 a night, sights for 2 days")
	for _, m := range s.messages() {
		assert.NotEqual(t, "search_travel", m.Name)
		assert.NotContains(t, m.Text, "Palais Bellerive", "the search found it, and the report left it out")
	}

	jobs := s.delegations()
	require.Len(t, jobs, 2)
	for i, want := range []struct{ agent, job, found string }{
		{"hotel-scout", "Find a hotel in Paris for 3 nights, under 8,000 rupees a night.", "Palais Bellerive"},
		{"sights-planner", "Plan the sights in Paris for 2 days.", "Book a time slot."},
	} {
		below := jobs[i].Subagent
		assert.Equal(t, want.agent, below.Agent)
		require.Len(t, below.Entries, 3, "the job, the search and the report")
		assert.Equal(t, llm.Human, below.Entries[0].Message.Role)
		assert.Equal(t, want.job, below.Entries[0].Message.Text)
		assert.Contains(t, below.Entries[1].Tools[0].Result.Text, want.found)
	}
}

func TestTheGeneralPurposeSubagentGetsAJobThatNoOtherFits(t *testing.T) {
	t.Parallel()
	dir := write(t, "trip")
	edit(t, filepath.Join(dir, "agents", "trip-planner", "AGENTS.md"), regexp.MustCompile(`  - sights-planner\n`), "")
	s := open(t, dir, "trip-planner", 0)
	answer := s.click("Plan Paris")

	jobs := s.delegations()
	require.Len(t, jobs, 2)
	assert.Equal(t, agent.GeneralPurpose, jobs[1].Subagent.Agent)
	assert.Equal(t, "Plan the sights in Paris for 2 days.", jobs[1].Subagent.Entries[0].Message.Text)
	assert.Contains(t, answer, "Auberge du Canal")
	assert.Contains(t, answer, "My tools are the planner's own")
	assert.Contains(t, answer, "write_todos")
	assert.NotContains(t, answer, "Louvre")
}
