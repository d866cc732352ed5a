package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"atelier/engine/llm"
)

// minShare is the least of a message that is worth showing, in tokens.
const minShare = 60

// fit shortens the longest messages until all have room, and reports whether
// they do. It spares a summary, which stands for all the rest, while it can.
func fit(messages []llm.Message, room int) (fitted []llm.Message, ok bool) {
	if sizeOf(messages...) <= room {
		return messages, true
	}
	within := func(share int) []llm.Message {
		shortened := slices.Clone(messages)
		for i, m := range messages {
			if m.Extra.Source != llm.FromSummary || sizeOf(m) > room/2 {
				shortened[i] = abridge(m, share)
			}
		}
		return shortened
	}
	fitted = within(minShare)
	if sizeOf(fitted...) > room {
		return fitted, false
	}
	for low, high := minShare, room; low < high; {
		share := (low + high + 1) / 2
		if attempt := within(share); sizeOf(attempt...) <= room {
			low, fitted = share, attempt
		} else {
			high = share - 1
		}
	}
	return fitted, true
}

// abridge brings a message down to about share tokens, and says in it what is missing.
func abridge(m llm.Message, share int) llm.Message {
	if sizeOf(m) <= share {
		return m
	}
	text := m.Text
	m.Text = ""
	// The text is sure of half of the share, if it needs as much.
	rest := share - min(tokens(len(text)), share/2)
	if sizeOf(m) > rest {
		m.ToolCalls = slices.Clone(m.ToolCalls)
		for i := range m.ToolCalls {
			c, limit := &m.ToolCalls[i], rest*bytesPerToken/(2*len(m.ToolCalls))
			if c.Args = shortenArgs(c.Args, limit); len(c.Args) > max(2*limit, 200) {
				c.Args = json.RawMessage(`{}`)
			}
		}
	}
	if sizeOf(m) > rest {
		// A signature holds only for the whole of its reasoning, so both go.
		m.Reasoning, m.Native, m.Usage.Reasoning = "", llm.Native{}, 0
	}
	var note string
	if shown := max(0, rest-framingTokens) / imageTokens; shown < len(m.Images) {
		note = fmt.Sprintf("\n[%d of %d images left out, to fit the context window]", len(m.Images)-shown, len(m.Images))
		m.Images = m.Images[:shown]
	}
	m.Text = excerpt(text, (share-sizeOf(m))*bytesPerToken-len(note)) + note
	return m
}

// excerpt keeps the start and the end of a text that has over limit bytes.
func excerpt(text string, limit int) string {
	const gap = "\n[… the middle of these %d bytes is left out, to fit the context window …]\n"
	note := fmt.Sprintf(gap, len(text))
	if len(text) <= max(limit, len(note)) {
		return text
	}
	kept := max(0, limit-len(note))
	return strings.ToValidUTF8(text[:kept-kept/3], "") + note + strings.ToValidUTF8(text[len(text)-kept/3:], "")
}

// shortenArgs leaves only the start of each argument that has over limit bytes.
func shortenArgs(args json.RawMessage, limit int) json.RawMessage {
	const start, marker = 20, "… [the rest is left out here; the call had it all]"
	if len(args) <= limit {
		return args
	}
	return mapMembers(args, func(_ string, value gjson.Result) string {
		text := value.String()
		if len(text) <= max(limit, start+len(marker)) {
			return value.Raw
		}
		quoted, _ := json.Marshal(strings.ToValidUTF8(text[:start], "") + marker) // a string cannot fail
		return string(quoted)
	})
}

// mapMembers rewrites an object's values in their order, and drops those for which change gives "".
func mapMembers(object json.RawMessage, change func(name string, value gjson.Result) string) json.RawMessage {
	var members [][]byte
	for name, value := range gjson.ParseBytes(object).ForEach {
		if changed := change(name.Str, value); changed != "" {
			members = append(members, []byte(name.Raw+":"+changed))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}
