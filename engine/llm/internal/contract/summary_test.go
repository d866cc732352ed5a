package contract

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// reshape changes the thread's agent for the runs that follow.
func (th *thread) reshape(change func(*agent.Config)) {
	config := th.Agents()[0].Config()
	change(&config)
	a, err := agent.New(config)
	require.NoError(th.t, err)
	require.NoError(th.t, th.SetAgents([]*agent.Agent{a}))
}

func TestOverflowLeadsToASummaryAndTheSignedTailStaysValid(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying(strings.Repeat("Rain. ", 1000))), s.playing(calling),
			complaining(400, "prompt is too long: 210000 tokens > 200000 maximum"), s.playing(saying("It rained.")), s.playing(saying("Cold.")))
		th := newThread(t, srv.client(t))
		th.say("Yesterday?")
		th.say("Weather?")
		th.approve(2)

		assert.Equal(t, "Cold.", th.latest().Text)
		assert.Equal(t, 5, srv.count())
		heard := srv.heard(t)
		assert.Regexp(t, `(?s)^user: This is an automatic summary.*It rained\.\s+\[End of the summary\]\s+Weather\?$`, heard[1])
		assert.Equal(t, twoCalls[2:], heard[2:])
		assert.Equal(t, s.signs, strings.Contains(srv.last().body.Raw, signature))
	})
}

func TestSignatureThatASummaryMadeStaleIsLeftOut(t *testing.T) {
	srv := claude.serve(t, claude.playing(saying("Rain.")), claude.playing(calling), claude.playing(saying("It rained.")),
		complaining(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."), claude.playing(saying("Cold.")))
	th := newThread(t, srv.client(t))
	th.reshape(func(c *agent.Config) { c.Summarize.MaxMessages = 6 })
	th.say("Yesterday?")
	th.say("Weather?")
	th.approve(2)
	assert.Equal(t, "Cold.", th.latest().Text)
	assert.Equal(t, twoCalls[2:], srv.heard(t)[2:])
	assert.NotContains(t, srv.last().body.Raw, signature)
}

func TestStructuredAnswerIsRetriedAndLeavesAValidHistory(t *testing.T) {
	answering := func(value string) script {
		return script{calls: []llm.ToolCall{{ID: "a" + value[1:2], Name: agent.AnswerTool, Args: json.RawMessage(`{"value":` + value + `}`)}}}
	}
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying("Three.")), s.playing(answering(`[true]`)), s.playing(answering(`[3]`)))
		th := newThread(t, srv.client(t))
		th.reshape(func(c *agent.Config) { c.ResponseFormat = agent.SchemaOf[[]int]() })
		for _, text := range []string{"Degrees?", "Again?"} {
			require.Empty(t, th.say(text).Error)
			snapshot, err := th.Snapshot(t.Context(), th.id, "")
			require.NoError(t, err)
			degrees, err := agent.ResponseOf[[]int](snapshot.State)
			require.NoError(t, err)
			assert.Equal(t, []int{3}, degrees)
		}
		assert.Regexp(t, `(?s)user: Automatic notice.*got boolean, want integer.*result: The answer was accepted.\nuser: Again\?$`, strings.Join(srv.heard(t), "\n"))
	})
}

func TestSettingsTellTheLongestReply(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		assert.Equal(t, 3000, llm.SettingsOf(s.at(t, "http://127.0.0.1:1", provider.Config{MaxTokens: 3000})).MaxTokens)
	})
}
