package contract

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

type config = provider.Config

func TestSettingsTakeEachVendorsForm(t *testing.T) {
	limits := config{MaxTokens: 3000, Temperature: new(0.0)}
	effort := func(e llm.Effort) config { return config{Reasoning: e} }
	for _, c := range []struct {
		subject
		config
		path, want string
	}{
		{claude, limits, "[max_tokens,temperature]", `[3000,0]`},
		{claude, config{}, "[max_tokens,thinking,temperature]", `[32000]`},
		{claude, effort("none"), "[thinking,output_config]", `[{"type":"disabled"}]`},
		{claude, effort("minimal"), "[thinking,output_config]", `[{"type":"adaptive","display":"summarized"},{"effort":"low"}]`},
		{claude.named("claude-opus-4-6"), effort("xhigh"), "[thinking.type,output_config.effort]", `["adaptive","high"]`},
		{claude.named("claude-opus-9-4"), effort("max"), "[thinking.type,output_config.effort]", `["adaptive","max"]`},
		{claude.named("claude-haiku-4-5"), effort("medium"), "[thinking,output_config]", `[{"type":"enabled","budget_tokens":8192}]`},
		{claude.named("claude-sonnet-4-20250514"), config{Reasoning: "high", MaxTokens: 4000}, "thinking.budget_tokens", `3000`},

		{gpt, limits, "[max_output_tokens,temperature,reasoning,store,include,tools.0.strict]", `[3000,0,false,["reasoning.encrypted_content"],false]`},
		{gpt, effort("xhigh"), "reasoning", `{"effort":"xhigh","summary":"auto"}`},
		{gpt, effort("none"), "reasoning", `{"effort":"none"}`},
		{gpt.named("gpt-4.1"), effort("none"), "[reasoning,include]", `[]`},

		{google, limits, "generationConfig", `{"maxOutputTokens":3000,"temperature":0}`},
		{google, effort("max"), "generationConfig.thinkingConfig", `{"includeThoughts":true,"thinkingLevel":"HIGH"}`},
		{google.named("gemini-3.5-flash"), effort("none"), "generationConfig.thinkingConfig", `{"thinkingLevel":"MINIMAL"}`},
		{google.named("gemini-2.5-flash"), effort("none"), "generationConfig.thinkingConfig", `{"thinkingBudget":0}`},
		{google.named("gemini-2.5-pro"), effort("none"), "generationConfig.thinkingConfig", `{"thinkingBudget":128}`},
		{google.named("models/gemini-2.5-pro"), effort("low"), "generationConfig.thinkingConfig", `{"includeThoughts":true,"thinkingBudget":2048}`},

		{anyServer, limits, "[max_tokens,temperature,reasoning_effort,stream_options]", `[3000,0,{"include_usage":true}]`},
		{groq, effort("low"), "[reasoning_effort,reasoning]", `["low"]`},
		{openRouter, effort("low"), "[reasoning_effort,reasoning]", `[{"effort":"low"}]`},
		{openRouter, config{}, "messages.#.content.0.cache_control.type", `["ephemeral","ephemeral"]`},
		{openRouter.named("openai/o3"), config{}, "messages.#.content", `["Be brief.","Hi"]`},

		{local, limits, "[options,think]", `[{"num_predict":3000,"temperature":0}]`},
		{local, effort("none"), "think", `false`},
		{local, effort("max"), "think", `"high"`},
	} {
		srv := c.serve(t, c.playing(saying("Hi")))
		generate(t, c.at(t, srv.URL, c.config), human("Hi"))
		assert.JSONEq(t, c.want, srv.last().body.Get(c.path).Raw, "%s:%s %+v", c.name, c.model, c.config)
	}
}

func TestOllamaLoadsTheContextSizeAndNeverClips(t *testing.T) {
	srv := local.serve(t, local.playing(saying("Read.")))
	model := local.at(t, srv.URL, config{ContextWindow: 32000})
	long := strings.Repeat("word ", 10000)
	generate(t, model, human(long))
	assert.JSONEq(t, `[32000,false,false]`, srv.last().body.Get("[options.num_ctx,truncate,shift]").Raw)
	assert.Equal(t, long, srv.last().body.Get("messages.1.content").Str)
	assert.Equal(t, 32000, llm.SettingsOf(model).ContextWindow)
}

// sentBack plays a stream, and returns its reply and the request that follows it.
func sentBack(t *testing.T, s subject, events ...string) (llm.Message, gjson.Result) {
	t.Helper()
	_, end := s.write(script{})
	srv := s.serve(t, s.sending(append(events, end...)...))
	history := afterCalls(t, srv.client(t))
	generate(t, srv.client(t), append(history, human("Thanks."))...)
	return history[1], srv.last().body
}

func TestClaudesBlocksGoBackAsTheyCame(t *testing.T) {
	const blocks = `[{"type":"thinking","thinking":"","signature":"only"},{"type":"text","text":"First."},
		{"type":"redacted_thinking","data":"hidden"},{"type":"thinking","thinking":"So é","signature":"two"},
		{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo"}},
		{"type":"thinking","thinking":"And","signature":"three"},{"type":"text","text":"Second."}]`
	var events []string
	for i, block := range gjson.Parse(blocks).Array() {
		events = append(events, typed(`{"type":"content_block_start","index":%s,"content_block":%s}`, i, json.RawMessage(block.Raw)),
			typed(`{"type":"content_block_stop","index":%s}`, i))
	}
	reply, next := sentBack(t, claude, events...)
	assert.Equal(t, "First.\n\nSecond.", reply.Text)
	assert.Equal(t, "So é\n\nAnd", reply.Reasoning)
	assert.JSONEq(t, blocks, next.Get("messages.1.content").Raw)
}

func TestThinkingBlockWithOnlyASignatureKeepsItsEmptyText(t *testing.T) {
	body, _ := claude.write(script{signature: signature, calls: calling.calls})
	_, next := sentBack(t, claude, body...)
	assert.JSONEq(t, js(`{"type":"thinking","thinking":"","signature":%s}`, signature), next.Get("messages.1.content.0").Raw)
}

func TestGeminisPartsGoBackAsTheyCame(t *testing.T) {
	const parts = `[{"text":"Hm.","thought":true,"thoughtSignature":"b25l"},{"text":"It is"},{"text":" cold.","thoughtSignature":"dHdv"},
		{"text":"","thoughtSignature":"/v8A"}]`
	reply, next := sentBack(t, google, data(`{"candidates":[{"content":{"parts":%s}}]}`, json.RawMessage(parts)))
	assert.Equal(t, "It is cold.", reply.Text)
	assert.JSONEq(t, parts, next.Get("contents.1.parts").Raw)
}

func TestOpenAIsItemsGoBackAsTheyCame(t *testing.T) {
	const (
		first  = `{"type":"reasoning","id":"rs_1","encrypted_content":"one","summary":[{"type":"summary_text","text":"A"},{"type":"summary_text","text":"B"}]}`
		second = `{"type":"reasoning","id":"rs_2","encrypted_content":"two","summary":[]}`
		call   = `{"type":"function_call","call_id":"a","name":"weather","arguments":"{}"}`
	)
	var events []string
	for i, item := range []string{
		first, `{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}`,
		`{"type":"reasoning","id":"rs_stored_nowhere","summary":[]}`, second, call,
		`{"type":"reasoning","id":"rs_followed_by_nothing","encrypted_content":"three","summary":[]}`,
	} {
		events = append(events, typed(`{"type":"response.output_item.done","output_index":%s,"item":%s}`, i, json.RawMessage(item)))
	}
	reply, next := sentBack(t, gpt, events...)
	assert.Equal(t, "A\n\nB", reply.Reasoning)
	assert.JSONEq(t, `[`+first+`,{"role":"assistant","phase":"commentary","content":"Looking."},`+second+`,`+call+
		`,{"type":"function_call_output","call_id":"a","output":"3 degrees"}]`, next.Get("[input.1,input.2,input.3,input.4,input.5]").Raw)
}

func TestOpenRoutersDetailsGoBackAsTheyCame(t *testing.T) {
	const details = `[{"type":"reasoning.summary","summary":"A","index":0},{"type":"reasoning.encrypted","data":"sealed","id":"rs_1","index":0},
		{"type":"reasoning.text","text":"B","signature":"one","index":0},{"type":"reasoning.text","text":"","signature":"two","index":0}]`
	_, next := sentBack(t, openRouter, data(`{"choices":[{"delta":{"content":"Hi","reasoning":"AB","reasoning_details":%s}}]}`, json.RawMessage(details)))
	assert.JSONEq(t, details, next.Get("messages.2.reasoning_details").Raw)
}

func TestClaudeThinksOnlyInALoopThatBeganWithThinking(t *testing.T) {
	budgeted := claude.named("claude-haiku-4-5")
	srv := budgeted.serve(t, claude.playing(calling))
	model := budgeted.at(t, srv.URL, config{Reasoning: llm.EffortLow})
	thinks := func(history ...llm.Message) bool {
		generate(t, model, history...)
		return srv.last().body.Get("thinking").Exists()
	}
	own := afterCalls(t, model)
	foreign := answered(llm.Message{Role: llm.AI, ToolCalls: calling.calls})
	begun := append([]llm.Message{human("Weather?")}, foreign...)

	assert.True(t, thinks(own...))
	assert.True(t, thinks(append(own, foreign...)...), "only the first reply needs a block")
	assert.False(t, thinks(begun...))
	assert.False(t, thinks(append(begun, human("A task has ended."))...), "the loop goes on")
	assert.True(t, thinks(append(begun, llm.Message{Role: llm.AI, Text: "Cold."}, human("Thanks."))...))
}

func TestClaudesPromptIsMarkedForTheCache(t *testing.T) {
	body, end := claude.write(calling)
	body[0] = strings.Replace(body[0], `"input_tokens":40`, `"input_tokens":15,"cache_creation_input_tokens":25`, 1)
	srv := claude.serve(t, claude.sending(append(body, end...)...))
	history := append([]llm.Message{human("Hi"), {Role: llm.AI, Text: "Hello."}}, afterCalls(t, srv.client(t))...)
	reply := generate(t, srv.client(t), history...)

	assert.JSONEq(t, `["ephemeral","ephemeral","ephemeral"]`,
		srv.last().body.Get("[system.0.cache_control.type,messages.2.content.0.cache_control.type,messages.4.content.1.cache_control.type]").Raw)
	assert.Equal(t, 3, strings.Count(srv.last().body.Raw, "cache_control"))
	assert.Equal(t, llm.Usage{Input: 100, CacheRead: 60, CacheWrite: 25, Output: 30, Reasoning: 10}, reply.Usage)
}

// No model here is called.
func TestWindowsAndPricesComeFromTheCatalogue(t *testing.T) {
	for _, c := range []struct {
		subject
		address string
		window  int
		price   *llm.Price
	}{
		{claude, "", 1000000, &llm.Price{Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 2.5}},
		{claude.named("claude-haiku-4-5"), "https://gateway.example", 200000, &llm.Price{Input: 1, Output: 5, CacheRead: 0.1, CacheWrite: 1.25}},
		{gpt, "", 1050000, &llm.Price{Input: 5, Output: 30, CacheRead: 0.5, CacheWrite: 5}},
		{gpt.named("o3-2025-04-16"), "", 200000, &llm.Price{Input: 2, Output: 8, CacheRead: 0.5, CacheWrite: 2}},
		{gpt.named("gpt-5.5-pro"), "", 1050000, &llm.Price{Input: 30, Output: 180, CacheRead: 30, CacheWrite: 30}},
		{google.named("gemini-3.7-flash"), "", 1048576, &llm.Price{Input: 0.75, Output: 3.75, CacheRead: 0.075, CacheWrite: 0.75}},
		{groq.named("qwen/qwen3-32b"), "", 131072, &llm.Price{Input: 0.29, Output: 0.59, CacheRead: 0.29, CacheWrite: 0.29}},
		{openRouter.named("cohere/north-mini-code:free"), "", 256000, &llm.Price{}},
		{anyServer.named("qwen/qwen3-32b"), "https://api.groq.com/openai/v1/", 131072, &llm.Price{Input: 0.29, Output: 0.59, CacheRead: 0.29, CacheWrite: 0.29}},
		{anyServer.named("gpt-5.5"), "https://own.example/v1", 0, nil},
		{claude.named("claude-unheard-of"), "", 0, nil},
		{local, "", 0, &llm.Price{}},
	} {
		model, err := c.create(config{Model: c.model, BaseURL: c.address, APIKey: key})
		if assert.NoError(t, err) {
			want := llm.Settings{ContextWindow: c.window, Price: c.price, MaxRetries: llm.DefaultMaxRetries, IdleTimeout: llm.DefaultIdleTimeout}
			if c.name == claude.name {
				want.MaxTokens = 32_000
			}
			assert.Equal(t, want, llm.SettingsOf(model), model.Name())
		}
	}
}
