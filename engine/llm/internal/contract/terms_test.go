package contract

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"atelier/engine/llm"
	"atelier/engine/llm/anthropic"
	"atelier/engine/llm/compatible"
)

const plainReply = "data: {\"choices\":[{\"delta\":{\"content\":\"ok\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n"

// refusing refuses a body for which refuse gives a status.
func refusing(t *testing.T, refuse func(body []byte) (int, string)) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if status, said := refuse(body); status != 0 {
			http.Error(w, said, status)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, plainReply)
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestASchemaThatIsRefusedIsSentPlainly(t *testing.T) {
	var last []byte
	model, err := anthropic.New(anthropic.Config{Model: "claude-sonnet-5", APIKey: "key-1234", BaseURL: refusing(t, func(body []byte) (int, string) {
		last = body
		return 400, `{"type":"error","error":{"type":"invalid_request_error","message":"tools.0.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"}}`
	})})
	require.NoError(t, err)
	_, err = model.Generate(t.Context(), llm.Request{Messages: []llm.Message{human("Hi")}, Tools: []llm.ToolSpec{{Name: "find", Description: "Finds.",
		Parameters: json.RawMessage(`{"type":"object","anyOf":[{"properties":{"id":{"type":"array"}},"required":["id"]},{"required":["name"]}]}`)}}}, func(llm.Chunk) {})
	require.Error(t, err, "this server refuses both")
	assert.JSONEq(t, `{"type":"object","properties":{"id":{"type":"array","items":{}}}}`, gjson.GetBytes(last, "tools.0.input_schema").Raw)
	assert.Contains(t, gjson.GetBytes(last, "tools.0.description").Str, `{"required":["name"]}`)
}

func TestAServerThatTakesNoMessageAfterAResultGetsAReplyBetween(t *testing.T) {
	model, err := compatible.New(compatible.Config{Model: "mistral-small", BaseURL: refusing(t, func(body []byte) (int, string) {
		roles := gjson.GetBytes(body, "messages.#.role").Array()
		for i := 1; i < len(roles); i++ {
			if roles[i].Str == "user" && roles[i-1].Str == "tool" {
				return 400, `{"object":"error","message":"Unexpected role 'user' after role 'tool'","type":"invalid_request_message_order"}`
			}
		}
		return 0, ""
	})})
	require.NoError(t, err)
	c := call("a", "Oslo")
	_, err = model.Generate(t.Context(), request(human("Go"), llm.Message{Role: llm.AI, ToolCalls: []llm.ToolCall{c}}, result(c, "Error: not run"), human("No, do this instead")), func(llm.Chunk) {})
	require.NoError(t, err)
}

func TestAPassingFailureKeepsTheImages(t *testing.T) {
	var bodies [][]byte
	model, err := compatible.New(compatible.Config{Model: "llama3.2-vision", BaseURL: refusing(t, func(body []byte) (int, string) {
		if bodies = append(bodies, body); len(bodies) == 1 {
			return 500, `{"error":{"message":"the runner for llama3.2-vision stopped unexpectedly"}}`
		}
		return 0, ""
	})})
	require.NoError(t, err)
	_, err = model.Generate(t.Context(), request(human("What is this?", llm.Image{MediaType: "image/png", Data: []byte("png")})), func(llm.Chunk) {})
	require.ErrorAs(t, err, new(*llm.TransientError))
	assert.Len(t, bodies, 1)
}
