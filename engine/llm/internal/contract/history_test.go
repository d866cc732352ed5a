package contract

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

var twoCalls = []string{
	"system: Be brief.", "user: Weather?", "assistant: Let me look.",
	`call: weather{"city":"Zürich"}`, `call: weather{"city":"Oslo"}`, "result: 3 degrees", "result: 3 degrees",
}

// afterCalls is a conversation in which the model has played a script, and got its results.
func afterCalls(t *testing.T, model llm.Model) []llm.Message {
	t.Helper()
	return append([]llm.Message{human("Weather?")}, answered(generate(t, model, human("Weather?")))...)
}

func TestOpaquePartsGoOnlyToTheirOrigin(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		own := s.serve(t, s.playing(calling))
		history := afterCalls(t, own.client(t))

		generate(t, own.client(t), history...)
		assert.Equal(t, twoCalls, own.heard(t))
		assert.Contains(t, own.last().body.Raw, `"first"`, "its own ids stay")
		assert.Equal(t, s.signs, strings.Count(own.last().body.Raw, signature) == 1)
		assert.Equal(t, s.name != google.name, strings.Count(own.last().body.Raw, "Two cities") == 1, "Gemini alone wants no reasoning back")

		// The same provider on another server is among them.
		for _, other := range subjects {
			srv := other.serve(t, other.playing(saying("Cold.")))
			generate(t, srv.client(t), history...)
			assert.Equal(t, twoCalls, srv.heard(t), other.name)
			assert.NotContains(t, srv.last().body.Raw, signature, other.name)
			assert.NotContains(t, srv.last().body.Raw, "Two cities", other.name)
		}
	})
}

func TestAnotherModelOnASharedServerGetsNoSignature(t *testing.T) {
	srv := openRouter.serve(t, openRouter.playing(calling))
	generate(t, openRouter.named("google/gemini-3.7-flash").at(t, srv.URL, config{}), afterCalls(t, srv.client(t))...)
	assert.NotContains(t, srv.last().body.Raw, signature)
}

func TestAnyHistoryBecomesValid(t *testing.T) {
	odd := []llm.ToolCall{
		call("functions.weather:0"+strings.Repeat("x", 70), "Oslo"),
		{ID: "call_0", Name: "web search!", Args: json.RawMessage(`{}`), Malformed: `{"ci`},
	}
	again := llm.ToolCall{ID: "call_0", Name: "weather", Args: json.RawMessage(`[]`)}
	history := []llm.Message{
		{Role: llm.AI, Text: "Welcome."},
		human("One."), human("Two."),
		{Role: llm.AI, Text: " \n", Reasoning: "Private."},
		human("Three."),
		{Role: llm.AI, ToolCalls: odd}, result(odd[0], ""), {Role: llm.Tool, ToolCallID: "call_0", Text: "Error: no such tool", Failed: true},
		{Role: llm.AI, ToolCalls: []llm.ToolCall{again}}, result(again, "3 degrees"),
		human("A task has ended."),
		{Role: llm.AI, Text: "Noted."}, human(""),
		{Role: llm.AI, Text: "Pardon?"},
	}
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying("Hi")))
		generate(t, srv.client(t), history...)
		first := srv.last().body.Raw
		assert.Equal(t, []string{
			"system: Be brief.", "user: Continue.", "assistant: Welcome.", "user: One.\n\nTwo.\n\nThree.",
			`call: weather{"city":"Oslo"}`, "call: web_search_{}", "result: (empty)", "result: Error: no such tool",
			"call: weather{}", "result: 3 degrees", "user: A task has ended.",
			"assistant: Noted.", "user: (empty)", "assistant: Pardon?", "user: Continue.",
		}, srv.heard(t))
		generate(t, srv.client(t), history...)
		assert.JSONEq(t, first, srv.last().body.Raw, "a prompt that changes is never cached")
	})
}

func TestChangedReplyIsSentAsItNowIs(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		unnamed := calling
		unnamed.calls = []llm.ToolCall{call("", "Zürich"), call("", "Oslo")}
		if s.name == groq.name {
			unnamed.calls = []llm.ToolCall{call("same", "Zürich"), call("same", "Oslo")}
		}
		srv := s.serve(t, s.playing(unnamed))
		reply := generate(t, srv.client(t), human("Weather?"))
		send := func(m llm.Message) []string {
			generate(t, srv.client(t), append([]llm.Message{human("Weather?")}, answered(m)...)...)
			return srv.heard(t)
		}

		reply.ToolCalls[0].ID, reply.ToolCalls[1].ID = "made_1", "made_2"
		assert.Equal(t, twoCalls, send(reply), "the agent filled in the ids")
		assert.Equal(t, s.signs, strings.Contains(srv.last().body.Raw, signature))

		changed := reply
		changed.Text, changed.ToolCalls = "Hm.", []llm.ToolCall{call("made_1", "Bern")}
		assert.Equal(t, []string{"assistant: Hm.", `call: weather{"city":"Bern"}`, "result: 3 degrees"}, send(changed)[2:])
		assert.Equal(t, s.signs, strings.Contains(srv.last().body.Raw, signature))

		changed = reply
		changed.Text, changed.Reasoning = "", "Redacted."
		changed.ToolCalls = append([]llm.ToolCall{{ID: "added", Name: "clock", Args: json.RawMessage(`{}`)}}, reply.ToolCalls...)
		assert.Equal(t, slices.Concat([]string{"call: clock{}"}, twoCalls[3:], []string{"result: 3 degrees"}), send(changed)[2:])
		assert.NotContains(t, srv.last().body.Raw, "Redacted", "reasoning is never passed off as the model's")

		changed = reply
		changed.Native.Data = json.RawMessage(`"damaged"`)
		assert.Equal(t, twoCalls, send(changed))
	})
}

func withPictures() []llm.Message {
	calls := calling.calls
	return []llm.Message{human("Where is this?", picture), {Role: llm.AI, ToolCalls: calls}, result(calls[0], "A map.", picture), result(calls[1], "Rain.")}
}

func TestImagesReachTheModel(t *testing.T) {
	start := []string{"system: Be brief.", "user: Where is this?", "image", twoCalls[3], twoCalls[4]}
	within := []string{"result: A map.", "image", "result: Rain."}
	after := []string{"result: A map.\n\n[This result's images follow in the next message.]", "result: Rain.", "user: The images in the tool results above, in order:", "image"}
	forEach(t, func(t *testing.T, s subject) {
		srv, want := s.serve(t, s.playing(saying("Oslo."))), after
		if slices.Contains([]string{claude.name, gpt.name, google.name}, s.name) {
			want = within
		}
		generate(t, srv.client(t), withPictures()...)
		assert.Equal(t, slices.Concat(start, want), srv.heard(t))
	})

	srv := google.named("gemini-2.5-flash").serve(t, google.playing(saying("Oslo.")))
	generate(t, srv.client(t), withPictures()...)
	assert.Equal(t, pictureData, srv.last().body.Get("contents.3.parts.1.inlineData.data").Str)
	assert.NotContains(t, srv.last().body.Raw, "thoughtSignature", "Gemini 2.5 checks none")
}

func TestModelThatCannotSeeIsToldOfTheImage(t *testing.T) {
	told := func(srv *server) {
		assert.NotContains(t, srv.last().body.Raw, pictureData)
		assert.Equal(t, 2, strings.Count(srv.last().body.Raw, "An image was left out"))
	}
	listed := gpt.named("o3-mini").serve(t, gpt.playing(saying("Hi")))
	generate(t, listed.client(t), withPictures()...)
	told(listed)

	// Ollama would not complain, so it is asked first.
	asked := local.serve(t, local.playing(saying("Hi")))
	asked.shown = `{"capabilities":["completion","vision"]}`
	generate(t, asked.client(t), withPictures()...)
	assert.Contains(t, asked.last().body.Raw, pictureData)
	asked.shown = `{"capabilities":["completion","tools"]}`
	generate(t, asked.client(t), withPictures()...)
	told(asked)

	forEach(t, func(t *testing.T, s subject) {
		for _, refusal := range []http.HandlerFunc{
			complaining(500, "image input is not supported"), complaining(404, "No endpoints found that support image input"),
			complaining(400, "messages[1].content must be a string"), complaining(400, "image exceeds 5 MB maximum"),
		} {
			srv := s.serve(t, refusal, s.playing(saying("I cannot see it.")))
			generate(t, srv.client(t), withPictures()...)
			told(srv)
		}
		srv := s.serve(t, complaining(400, "bad image"))
		_, err := failure(t, srv.client(t), withPictures()...)
		require.ErrorContains(t, err, "bad image")
		assert.Equal(t, 2, srv.count(), "it gives in once")
	})
}

func TestRefusedSignaturesStayOutFromThenOn(t *testing.T) {
	const newer = "bmV3ZXI="
	for _, c := range []struct {
		subject
		complaint string
	}{
		{claude, "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."},
		{openRouter, "Invalid `signature` in `thinking` block"},
		{gpt, "The encrypted content for item rs_1 could not be verified."},
		{google, "Corrupted thought signature."},
	} {
		t.Run(c.name, func(t *testing.T) {
			next := script{reasoning: "Once more.", signature: newer, calls: []llm.ToolCall{call("third", "Bern")}}
			srv := c.serve(t, c.playing(calling), complaining(400, c.complaint), c.playing(next), c.playing(saying("Cold.")))
			history := afterCalls(t, srv.client(t))
			history = append(history, answered(generate(t, srv.client(t), history...))...)
			assert.Equal(t, twoCalls, srv.heard(t))
			assert.NotContains(t, srv.last().body.Raw, signature)

			generate(t, srv.client(t), history...)
			assert.NotContains(t, srv.last().body.Raw, signature)
			assert.Contains(t, srv.last().body.Raw, newer)
			assert.Equal(t, 4, srv.count())
		})
	}
}

func TestServerThatDemandsReasoningOrASignatureOnForeignCalls(t *testing.T) {
	history := append([]llm.Message{human("Weather?")}, answered(llm.Message{Role: llm.AI, ToolCalls: calling.calls})...)
	for complaint, want := range map[string][2]string{
		"The `reasoning_content` in the thinking mode must be passed back to the API.": {"messages.2.reasoning_content", " "},
		"Function call is missing a thought_signature in functionCall parts.":          {"messages.2.tool_calls.0.extra_content.google.thought_signature", provider.SkipSignature},
	} {
		srv := anyServer.serve(t, complaining(400, complaint), anyServer.playing(saying("Cold.")))
		model := srv.client(t)
		for range 2 {
			generate(t, model, history...)
			assert.Equal(t, want[1], srv.last().body.Get(want[0]).Str)
		}
		assert.Equal(t, 3, srv.count(), "the demand is remembered")
	}
}

func TestReasoningGoesBackUnlessSwitchedOff(t *testing.T) {
	for field, s := range map[string]subject{"reasoning_content": anyServer, "reasoning": groq, "thinking": local} {
		srv := s.serve(t, s.playing(calling))
		history := afterCalls(t, srv.client(t))
		generate(t, srv.client(t), history...)
		assert.Equal(t, calling.reasoning, srv.last().body.Get("messages.2."+field).Str)
		generate(t, s.at(t, srv.URL, config{OmitReasoning: true}), history...)
		assert.False(t, srv.last().body.Get("messages.2."+field).Exists())
	}
	_, err := failure(t, anyServer.serve(t, complaining(400, "property 'reasoning_content' is unsupported")).client(t), human("Hi"))
	assert.ErrorContains(t, err, "set resend_reasoning: false")
}
