package web

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
)

func TestACardShowsEveryArgumentThatAToolMightRead(t *testing.T) {
	for args, shown := range map[string][]string{
		`{"command":"ls","timeout":600}`:    {"ls", "timeout", "600"},
		`{"command":"pwd","command":"ls"}`:  {"pwd", "ls"},
		`{"command":"pwd","Command":"ls"}`:  {"pwd", "ls"},
		`{"command":["pwd"]}`:               {"pwd"},
		`{"command":"ls\r\u001b[2K\u200b"}`: {"U+000D", "U+001B", "U+200B"},
	} {
		var html strings.Builder
		require.NoError(t, requestSubject(request{Request: engine.Request{Type: agent.ReviewType}, tool: "execute", args: json.RawMessage(args)}).Render(t.Context(), &html))
		for _, text := range shown {
			assert.Contains(t, html.String(), text, args)
		}
	}
}

func TestOrdinaryWritingIsNotSpelledOut(t *testing.T) {
	const text = "naïve\t日本語 \U0001F469\u200D\U0001F4BB می\u200Cروم\n"
	assert.Equal(t, text, revealed(text))
}
