package templates_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/llm"
)

func TestComparisonFollowsTheFiguresGiven(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ message, want string }{
		"other names and label": {
			"Compare these, label it q3-bids. Blue Oak: $7,250.50, 3 weeks. Blue: $6,000, 12 weeks. Élan: $9,000, 1 week. Within 10 weeks.",
			`(?s)\*\*q3-bids\*\*.*Blue Oak is selected.* lowest-cost .*10-week.* Blue is 2 weeks late, though \$1,250.50 cheaper; Élan is on time but \$1,749.50 more`,
		},
		"on the limit": {
			"Compare Fir ($500, 4 weeks) and Ash ($900, 2 weeks), at most 4 weeks.",
			`Fir is selected.* Ash is on time but \$400 more expensive\.$`,
		},
		"none qualifies": {
			"Compare for task:late. Fir: $500, 4 weeks. Ash: $900, 7 weeks. At most 3 weeks.",
			`No project qualifies.* Fir is a week late; Ash is 4 weeks late\.$`,
		},
		"same cost": {
			"Compare Fir: $500, 4 weeks; Ash: $500, 2 weeks; at most 5 weeks.",
			`Ash is selected.* Fir is on time but no cheaper\.$`,
		},
		"typed in haste": {
			"compare fir: $500, 4 weeks, ash - $300, 6 weeks, at most five weeks",
			`fir is selected.* ash is a week late, though \$200 cheaper\.$`,
		},
		"a budget": {
			"Compare Fir: $500, 4 weeks. Ash: $900, 2 weeks. At most 5 weeks. The budget is $300.",
			`(?s)"The budget is \$300" are beyond my rules.*Fir costs \$500`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openBriefs(t)
			s.say(c.message)
			s.answer(s.pending(), approve)
			assert.Regexp(t, c.want, s.hear(finished))
		})
	}
}

func TestEachLabelCanHaveBriefsOfItsOwn(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	s.say("Compare, at most 5 weeks:\ntask:one Fir: $5, 4 weeks. Ash: $9, 2 weeks.\ntask:two Elm: $7, 6 weeks. Yew: $8, 5 weeks.")
	s.hear("task:one: select Fir")
	s.hear("task:two: select Yew")
}

func TestCorrectionsAreHonoured(t *testing.T) {
	t.Parallel()
	for correction, want := range map[string]string{
		"Change the limit to 9 weeks":                           `Harbor is selected.* 9-week limit`,
		"Make it 7 weeks for Harbor, not 9 weeks":               `Harbor is selected: at \$12,000 and 7 weeks`,
		"Update Harbor: 8 weeks and $20,000":                    `Cedar is selected.* Harbor is on time but \$2,000 more`,
		"Cedar slipped from 6 weeks to 10 weeks":                `No project qualifies.* Cedar is 2 weeks late`,
		"harbor takes seven weeks":                              `Harbor is selected: at \$12,000 and 7 weeks`,
		"Use a 5-week limit":                                    `No project qualifies.* 5-week limit`,
		"Add Birch: $15,000, 8 weeks":                           `Birch is selected`,
		"Use a table (Decision, Project)":                       `\| Decision \| Project \|\n.*\n\| \*\*Selected\*\* \| Cedar \|`,
		"Write prose, not a table, in one sentence":             `\*\*\n\nCedar is selected[^.]*\.$`,
		"Correct the task: exactly 3 sentences":                 `\*\*\n\n([^.]+\.){3}$`,
		"Correct the task: exactly 9 sentences":                 `Writing 9 sentences is beyond my rules, so I wrote 5`,
		"Correct the task: write it in French":                  `(?s)correction is beyond my rules.*Cedar is selected`,
		"Correct the task: the faster one wins, within 9 weeks": `(?s)only prefer the lower cost.*Harbor is selected`,
	} {
		t.Run(correction, func(t *testing.T) {
			s := openBriefs(t)
			s.startWaiting()
			s.say(correction)
			s.answer(s.pending(), approve)
			assert.Regexp(t, want, s.hear(finished))
		})
	}
}

func TestResearcherSaysWhenAJobIsIncomplete(t *testing.T) {
	t.Parallel()
	for _, message := range []string{
		"Compare Fir: $500, 4 weeks. Ash: $900, 2 weeks.",
		"Compare Fir: $500. Ash: $900, 2 weeks. At most 5 weeks.",
		"Compare Fir: $18.5k, 4 weeks. Ash: $900, 2 weeks. At most 5 weeks.",
		"Compare a $500 lamp and a $900 chair.",
	} {
		s := openBriefs(t)
		s.say(message)
		assert.Contains(t, s.hear(finished), "beyond my rules, so I compared nothing")
	}
}

func TestSupervisorAnswersWithoutATask(t *testing.T) {
	t.Parallel()
	s := openBriefs(t)
	for message, want := range map[string]string{
		"what's 1,200 + 34.5?":   "**1,234.5**",
		"3 minus 10":             "**-7**",
		"6 * 7":                  "**42**",
		"What is 9 divided by 2": "**4.5**",
		"1 / 0":                  "**undefined**",
		"1 plus 2 plus 3":        "beyond my rules",
		"Write me a poem":        "beyond my rules",
		"Cancel the task":        "There is no task to cancel",
		"List the tasks":         "I found no tasks",
		"I reject it":            "rejects nothing",
	} {
		assert.Contains(t, s.say(message), want, message)
	}
	assert.Empty(t, s.tasks())
}

// The engine cannot be made to produce this turn on demand, so it is put to the model directly.
func TestNotificationsBeforeAMessageLoseNeither(t *testing.T) {
	t.Parallel()
	agents := load(t, write(t, "briefs"))
	supervisor := agents[slices.IndexFunc(agents, func(a *agent.Agent) bool { return a.Name() == "supervisor" })]
	var turn []llm.Message
	for _, status := range []string{"waiting", "timeout"} {
		turn = append(turn, llm.Message{Role: llm.Human, Text: "A notification.", Extra: llm.Extra{Notification: &llm.Notification{TaskID: "t", Status: status}}})
	}
	turn = append(turn, llm.Message{Role: llm.Human, Text: "2 plus 2"})

	reply, err := supervisor.Config().Model.Generate(t.Context(), llm.Request{Messages: turn}, func(llm.Chunk) {})
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^The work on a task ran out of time.*\*\*4\*\*`, reply.Text)
}
