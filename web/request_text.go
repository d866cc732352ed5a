package web

import (
	"cmp"
	"strings"

	"atelier/engine"
)

// RequestText says in plain text all that a request asks, for a terminal or a chat.
func RequestText(r engine.Request) string {
	asked := newRequest(r)
	text := cmp.Or(asked.action, htmlEscapes.Replace(string(r.Value)))
	if asked.args != nil {
		text = asked.tool + " " + htmlEscapes.Replace(string(asked.args))
	}
	return Revealed(text)
}

// Revealed spells out the characters that a screen would not draw, or would obey.
func Revealed(text string) string { return revealed(strings.ReplaceAll(text, "\r\n", "\n")) }
