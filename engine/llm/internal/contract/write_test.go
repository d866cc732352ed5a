package contract

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"atelier/engine/llm"
)

// dialect is a server's side of one wire format.
type dialect interface {
	contentType() string
	// write returns a reply's events, and apart from them those from its terminal one on.
	write(reply script) (body, end []string)
	// fail is the event that reports a passing error within a stream.
	fail(message string) string
	// idle is an event that says nothing.
	idle() string
	read(tr *transcript, body gjson.Result)
}

// js fills each %s of a JSON text with a value as JSON.
func js(format string, values ...any) string {
	texts := make([]any, len(values))
	for i, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			panic(err)
		}
		texts[i] = text
	}
	return fmt.Sprintf(format, texts...)
}

func data(format string, values ...any) string { return "data: " + js(format, values...) + "\n\n" }

// typed is an event named after its type.
func typed(format string, values ...any) string {
	text := js(format, values...)
	return "event: " + gjson.Get(text, "type").Str + "\ndata: " + text + "\n\n"
}

func halves(args json.RawMessage) []string { return []string{string(args[:4]), string(args[4:])} }

type eventStream struct{}

func (eventStream) contentType() string { return "text/event-stream" }

type messagesAPI struct{ eventStream }

func (messagesAPI) idle() string { return typed(`{"type":"ping"}`) }

func (messagesAPI) fail(message string) string {
	return typed(`{"type":"error","error":{"type":"overloaded_error","message":%s}}`, message)
}

func (messagesAPI) write(reply script) (body, end []string) {
	body = []string{typed(`{"type":"message_start","message":{"role":"assistant","content":[],"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":1}}}`)}
	index := 0
	block := func(start string, deltas ...string) {
		body = append(body, typed(`{"type":"content_block_start","index":%s,"content_block":%s}`, index, json.RawMessage(start)))
		for _, delta := range deltas {
			body = append(body, typed(`{"type":"content_block_delta","index":%s,"delta":%s}`, index, json.RawMessage(delta)))
		}
		body = append(body, typed(`{"type":"content_block_stop","index":%s}`, index))
		index++
	}
	each := func(format string, pieces ...string) (deltas []string) {
		for _, piece := range pieces {
			if piece != "" {
				deltas = append(deltas, js(format, piece))
			}
		}
		return deltas
	}
	if reply.signature != "" {
		block(`{"type":"thinking","thinking":"","signature":""}`, append(
			each(`{"type":"thinking_delta","thinking":%s}`, reply.reasoning), js(`{"type":"signature_delta","signature":%s}`, reply.signature))...)
	}
	block(`{"type":"text","text":""}`, each(`{"type":"text_delta","text":%s}`, reply.text...)...)
	for _, c := range reply.calls {
		block(js(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, c.ID, c.Name), each(`{"type":"input_json_delta","partial_json":%s}`, halves(c.Args)...)...)
	}
	reason := map[llm.Ending]string{"": "end_turn", llm.CutOff: "max_tokens", llm.Refused: "refusal"}[reply.ending]
	body = append(body, typed(`{"type":"message_delta","delta":{"stop_reason":%s},"usage":{"output_tokens":30,"output_tokens_details":{"thinking_tokens":10}}}`, reason))
	return body, []string{typed(`{"type":"message_stop"}`)}
}

type responsesAPI struct{ eventStream }

func (responsesAPI) idle() string { return typed(`{"type":"response.in_progress"}`) }

func (responsesAPI) fail(message string) string {
	return typed(`{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":%s}}}`, message)
}

func (responsesAPI) write(reply script) (body, end []string) {
	index := 0
	item := func(added, done, kind string, pieces ...string) {
		body = append(body, typed(`{"type":"response.output_item.added","output_index":%s,"item":%s}`, index, json.RawMessage(added)))
		for _, piece := range pieces {
			body = append(body, typed(`{"type":%s,"output_index":%s,"delta":%s}`, "response."+kind+".delta", index, piece))
		}
		body = append(body, typed(`{"type":"response.output_item.done","output_index":%s,"item":%s}`, index, json.RawMessage(done)))
		index++
	}
	if reply.signature != "" {
		item(`{"type":"reasoning","id":"rs_1","encrypted_content":"unfinished","summary":[]}`,
			js(`{"type":"reasoning","id":"rs_1","encrypted_content":%s,"summary":[{"type":"summary_text","text":%s}]}`, reply.signature, reply.reasoning),
			"reasoning_summary_text", reply.reasoning)
	}
	item(`{"type":"message"}`, `{"type":"message","phase":"commentary"}`, "output_text", reply.text...)
	for _, c := range reply.calls {
		item(js(`{"type":"function_call","call_id":%s,"name":%s}`, c.ID, c.Name),
			js(`{"type":"function_call","call_id":%s,"name":%s,"arguments":%s}`, c.ID, c.Name, string(c.Args)), "function_call_arguments", halves(c.Args)...)
	}
	status, reason := "completed", map[llm.Ending]string{llm.CutOff: "max_output_tokens", llm.Refused: "content_filter"}[reply.ending]
	if reason != "" {
		status = "incomplete"
	}
	return body, []string{typed(`{"type":%s,"response":{"status":%s,"incomplete_details":{"reason":%s},"usage":{"input_tokens":100,`+
		`"input_tokens_details":{"cached_tokens":60},"output_tokens":30,"output_tokens_details":{"reasoning_tokens":10}}}}`, "response."+status, status, reason)}
}

type geminiAPI struct{ eventStream }

func (geminiAPI) idle() string { return data(`{}`) }

func (geminiAPI) fail(message string) string {
	return js(`{"error":{"code":503,"status":"UNAVAILABLE","message":%s}}`, message) + "\n\n"
}

func (geminiAPI) write(reply script) (body, end []string) {
	chunk := func(part, reason string) string {
		return data(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":%s}],`+
			`"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,"candidatesTokenCount":20,"thoughtsTokenCount":10}}`, json.RawMessage(part), reason)
	}
	if reply.reasoning != "" {
		body = append(body, chunk(js(`{"text":%s,"thought":true}`, reply.reasoning), ""))
	}
	for _, piece := range reply.text {
		body = append(body, chunk(js(`{"text":%s}`, piece), ""))
	}
	// The signature is on the first call, or else on an empty part at the end.
	unused := reply.signature
	for _, c := range reply.calls {
		body = append(body, chunk(js(`{"functionCall":{"id":%s,"name":%s,"args":%s},"thoughtSignature":%s}`, c.ID, c.Name, c.Args, unused), ""))
		unused = ""
	}
	reason := map[llm.Ending]string{"": "STOP", llm.CutOff: "MAX_TOKENS", llm.Refused: "SAFETY"}[reply.ending]
	return body, []string{chunk(js(`{"text":"","thoughtSignature":%s}`, unused), reason)}
}

// chatAPI gives reasoning in one field. With reasoning_content it signs the
// first call too, as Gemini does behind this API.
type chatAPI struct{ field string }

func (chatAPI) contentType() string        { return "text/event-stream" }
func (chatAPI) idle() string               { return ": still here\n\n" }
func (chatAPI) fail(message string) string { return data(`{"error":{"message":%s}}`, message) }

func (d chatAPI) write(reply script) (body, end []string) {
	delta := func(format string, values ...any) {
		body = append(body, data(`{"choices":[{"delta":%s}]}`, json.RawMessage(js(format, values...))))
	}
	switch {
	case reply.reasoning == "":
	case d.field == "reasoning_details":
		for _, piece := range halves([]byte(reply.reasoning)) {
			delta(`{"reasoning":%s,"reasoning_details":[{"type":"reasoning.text","index":0,"text":%[1]s,"signature":""}]}`, piece)
		}
		delta(`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":%s}]}`, reply.signature)
	default:
		delta(`{%s:%s}`, d.field, reply.reasoning)
	}
	for _, piece := range reply.text {
		delta(`{"content":%s}`, piece)
	}
	for i, c := range reply.calls {
		extra := "null"
		if i == 0 && d.field == "reasoning_content" && reply.signature != "" {
			extra = js(`{"google":{"thought_signature":%s}}`, reply.signature)
		}
		delta(`{"tool_calls":[{"index":%s,"id":%s,"function":{"name":%s},"extra_content":%s}]}`, i, c.ID, c.Name, json.RawMessage(extra))
		for _, piece := range halves(c.Args) {
			delta(`{"tool_calls":[{"index":%s,"function":{"arguments":%s}}]}`, i, piece)
		}
	}
	return body, []string{
		data(`{"choices":[{"delta":{},"finish_reason":%s}]}`, map[llm.Ending]string{"": "stop", llm.CutOff: "length", llm.Refused: "content_filter"}[reply.ending]),
		data(`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":30,"total_tokens":130,` +
			`"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":10}}}`),
		"data: [DONE]\n\n",
	}
}

type ollamaAPI struct{}

func (ollamaAPI) contentType() string        { return "application/x-ndjson" }
func (ollamaAPI) idle() string               { return `{"message":{"role":"assistant","content":""}}` + "\n" }
func (ollamaAPI) fail(message string) string { return js(`{"error":%s}`, message) + "\n" }

func (ollamaAPI) write(reply script) (body, end []string) {
	body = []string{js(`{"message":{"thinking":%s}}`, reply.reasoning) + "\n"}
	for _, piece := range reply.text {
		body = append(body, js(`{"message":{"content":%s}}`, piece)+"\n")
	}
	for _, c := range reply.calls {
		body = append(body, js(`{"message":{"tool_calls":[{"id":%s,"function":{"name":%s,"arguments":%s}}]}}`, c.ID, c.Name, c.Args)+"\n")
	}
	return body, []string{js(`{"done":true,"done_reason":%s,"prompt_eval_count":100,"prompt_eval_cached_count":60,"eval_count":30}`, cmp.Or(string(reply.ending), "stop")) + "\n"}
}
