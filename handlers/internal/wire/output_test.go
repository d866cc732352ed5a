package wire

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine/llm"
)

func TestAReplyKeepsItsStructuredResponse(t *testing.T) {
	reply := llm.Message{Role: llm.AI, Extra: llm.Extra{Response: json.RawMessage(`{"winner":"Cedar"}`), Estimate: 9}}
	assert.JSONEq(t, `{"structured_response":{"winner":"Cedar"}}`, string(JSON(MessageOf(reply).AdditionalKwargs)))
}
