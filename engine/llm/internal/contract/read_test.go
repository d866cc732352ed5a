package contract

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// transcript is a request's conversation in no wire format. It fails the test
// on whatever one of the APIs is known to refuse.
type transcript struct {
	t     *testing.T
	lines []string
	// open are the ids of calls that await a result, and ids all so far.
	open, ids []string
}

func (tr *transcript) say(who, text string) {
	assert.NotEmpty(tr.t, strings.TrimSpace(text), "blank text from %s", who)
	assert.Empty(tr.t, tr.open, "%s speaks between a call and its result", who)
	tr.lines = append(tr.lines, who+": "+text)
}

func (tr *transcript) image(data string) {
	assert.Equal(tr.t, pictureData, strings.TrimPrefix(data, "data:image/png;base64,"))
	tr.lines = append(tr.lines, "image")
}

func (tr *transcript) call(id, name, args string) {
	assert.Regexp(tr.t, `^[\w-]{1,40}$`, id)
	assert.Regexp(tr.t, `^[\w-]{1,64}$`, name)
	assert.NotContains(tr.t, tr.ids, id)
	assert.True(tr.t, gjson.Valid(args) && gjson.Parse(args).IsObject(), "arguments %s", args)
	tr.open, tr.ids = append(tr.open, id), append(tr.ids, id)
	tr.lines = append(tr.lines, "call: "+name+args)
}

func (tr *transcript) result(id, text string) {
	assert.NotEmpty(tr.t, strings.TrimSpace(text))
	if assert.NotEmpty(tr.t, tr.open, "a result without a call") {
		assert.Equal(tr.t, tr.open[0], id)
		tr.open = tr.open[1:]
	}
	tr.lines = append(tr.lines, "result: "+text)
}

// alternating checks that the user speaks first and last, and that no role speaks twice running.
func (tr *transcript) alternating(roles gjson.Result, mayRepeat ...string) {
	previous := ""
	for _, role := range roles.Array() {
		assert.True(tr.t, role.Str != previous || slices.Contains(mayRepeat, role.Str), "%s speaks twice in %s", role, roles)
		assert.True(tr.t, role.Str == "user" || role.Str == "system" || (previous != "" && previous != "system"), "%s speaks first", role)
		previous = role.Str
	}
	assert.Contains(tr.t, []string{"user", "tool"}, previous)
}

func (messagesAPI) read(tr *transcript, body gjson.Result) {
	tr.say("system", body.Get("system.0.text").Str)
	tr.alternating(body.Get("messages.#.role"))
	for _, message := range body.Get("messages").Array() {
		assert.NotEmpty(tr.t, message.Get("content").Array())
		for _, block := range message.Get("content").Array() {
			switch block.Get("type").Str {
			case "text":
				tr.say(message.Get("role").Str, block.Get("text").Str)
			case "image":
				tr.image(block.Get("source.data").Str)
			case "tool_use":
				tr.call(block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
			case "tool_result":
				tr.result(block.Get("tool_use_id").Str, block.Get("content.0.text").Str)
				for _, data := range block.Get("content.#.source.data").Array() {
					tr.image(data.Str)
				}
			case "thinking":
				assert.NotEmpty(tr.t, block.Get("signature").Str)
				assert.True(tr.t, block.Get("thinking").Exists())
			}
		}
	}
}

// content reads what OpenAI's two APIs allow: a text, or a list of texts and images.
func (tr *transcript) content(content gjson.Result, text func(string)) {
	for _, part := range content.Array() {
		switch image := part.Get("image_url"); {
		case part.Type == gjson.String:
			text(part.Str)
		case image.Exists():
			tr.image(image.Str + image.Get("url").Str)
		default:
			text(part.Get("text").Str)
		}
	}
}

func (responsesAPI) read(tr *transcript, body gjson.Result) {
	assert.Equal(tr.t, "false", body.Get("store").Raw)
	tr.say("system", body.Get("instructions").Str)
	for _, item := range body.Get("input").Array() {
		switch kind := item.Get("type").Str; kind {
		case "reasoning":
			assert.NotEmpty(tr.t, item.Get("encrypted_content").Str)
			assert.True(tr.t, item.Get("summary").IsArray())
			continue
		case "function_call":
			tr.call(item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str)
		case "function_call_output":
			tr.content(item.Get("output"), func(text string) { tr.result(item.Get("call_id").Str, text) })
		default:
			tr.content(item.Get("content"), func(text string) { tr.say(item.Get("role").Str, text) })
		}
		assert.False(tr.t, item.Get("id").Exists(), "an id refers to a stored item")
	}
}

func (geminiAPI) read(tr *transcript, body gjson.Result) {
	tr.say("system", body.Get("systemInstruction.parts.0.text").Str)
	tr.alternating(body.Get("contents.#.role"), "user")
	for _, content := range body.Get("contents").Array() {
		if results := content.Get("parts.#.functionResponse").Array(); len(results) > 0 {
			assert.Len(tr.t, results, len(tr.open), "all results share one content")
		}
		for _, part := range content.Get("parts").Array() {
			switch call, result := part.Get("functionCall"), part.Get("functionResponse"); {
			case call.Exists():
				assert.True(tr.t, len(tr.open) > 0 || part.Get("thoughtSignature").Str != "", "the first call is unsigned")
				tr.call(call.Get("id").Str, call.Get("name").Str, call.Get("args").Raw)
			case result.Exists():
				assert.NotEmpty(tr.t, result.Get("name").Str)
				tr.result(result.Get("id").Str, result.Get("response.output").Str+result.Get("response.error").Str)
				for _, data := range result.Get("parts.#.inlineData.data").Array() {
					tr.image(data.Str)
				}
			case part.Get("inlineData").Exists():
				tr.image(part.Get("inlineData.data").Str)
			case part.Get("text").Raw != `""` || !part.Get("thoughtSignature").Exists():
				tr.say(strings.Replace(content.Get("role").Str, "model", "assistant", 1), part.Get("text").Str)
			}
		}
	}
}

func (chatAPI) read(tr *transcript, body gjson.Result) {
	tr.alternating(body.Get("messages.#.role"), "tool")
	for _, message := range body.Get("messages").Array() {
		role := message.Get("role").Str
		if role != "user" {
			assert.NotContains(tr.t, message.Raw, pictureData, "only the user's message holds an image")
		}
		if content := message.Get("content"); role == "tool" {
			tr.content(content, func(text string) { tr.result(message.Get("tool_call_id").Str, text) })
		} else if content.Raw != `""` || !message.Get("tool_calls").Exists() {
			tr.content(content, func(text string) { tr.say(role, text) })
		}
		for _, data := range message.Get("images").Array() {
			tr.image(data.Str)
		}
		for _, call := range message.Get("tool_calls").Array() {
			tr.call(call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").String())
		}
	}
}

// Ollama's messages differ from those of Chat Completions only in their images and arguments.
func (ollamaAPI) read(tr *transcript, body gjson.Result) { chatAPI{}.read(tr, body) }
