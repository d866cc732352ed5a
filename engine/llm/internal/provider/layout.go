package provider

import (
	"encoding/json"
	"hash/crc32"
	"slices"

	"atelier/engine/llm"
)

// layout is a message's Native.Data: the order of its parts, and what is opaque
// in each. It points into the message, which may have been changed since.
type layout struct {
	Slots []slot `json:"parts,omitempty"`
	// The sums say whether the slots still fit the message's Text and Reasoning.
	TextSum      uint32 `json:"text_sum,omitempty"`
	ReasoningSum uint32 `json:"reasoning_sum,omitempty"`
	// Afresh says that the server had refused the signatures before this reply.
	// This reply's own were made without them, so they stay out.
	Afresh bool `json:"afresh,omitempty"`
}

type slot struct {
	Kind Kind `json:"kind"`
	// From and To are byte offsets into Text or Reasoning.
	From int `json:"from,omitempty"`
	To   int `json:"to,omitempty"`
	// ID and Name tell which call the slot was made for.
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name,omitempty"`
	Data json.RawMessage `json:"data,omitempty"`
}

func sum(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

// Part is a piece of an earlier reply. Only the provider that wrote the reply
// is given Reasoning parts, Opaque parts or Data.
type Part struct {
	Kind Kind
	// Text is that of a Text or Reasoning part. It is empty only if there is Data.
	Text string
	// Call has an id and a name that any provider takes, and an object as its arguments.
	Call llm.ToolCall
	Data json.RawMessage
}

// Kept reads a part's Data. It is the zero value if there is none.
func Kept[T any](p Part) T {
	var value T
	_ = json.Unmarshal(p.Data, &value)
	return value
}

// layoutOf returns the layout of a message, and whether it is this origin's.
func layoutOf(m llm.Message, origin string) (layout, bool) {
	var l layout
	if m.Native.Origin != origin || json.Unmarshal(m.Native.Data, &l) != nil {
		return layout{}, false
	}
	return l, true
}

// parts lays the message out. The zero layout gives its text and then its calls.
func (l layout) parts(m llm.Message) []Part {
	var parts []Part
	textFits, reasoningFits := l.fits(Text, m.Text, l.TextSum), l.fits(Reasoning, m.Reasoning, l.ReasoningSum)
	// Changed text goes whole where the first text or call stood.
	placed := textFits
	placeText := func() {
		if !placed {
			parts, placed = append(parts, Part{Kind: Text, Text: m.Text}), true
		}
	}
	calls := l.calls(m.ToolCalls)
	for _, s := range l.Slots {
		switch {
		case s.Kind == Opaque:
			parts = append(parts, Part{Kind: Opaque, Data: s.Data})
		case s.Kind == Reasoning && reasoningFits:
			parts = append(parts, Part{Kind: Reasoning, Text: m.Reasoning[s.From:s.To], Data: s.Data})
		case s.Kind == Text && textFits:
			parts = append(parts, Part{Kind: Text, Text: m.Text[s.From:s.To], Data: s.Data})
		case s.Kind == Text:
			placeText()
		case s.Kind == Call && len(calls) > 0:
			placeText()
			parts, calls = append(parts, calls[0]), calls[1:]
		}
	}
	placeText()
	return slices.DeleteFunc(append(parts, calls...), func(p Part) bool { return p.Kind != Call && p.Text == "" && p.Data == nil })
}

func (l layout) fits(kind Kind, text string, recorded uint32) bool {
	return sum(text) == recorded && !slices.ContainsFunc(l.Slots, func(s slot) bool {
		return s.Kind == kind && (s.From < 0 || s.From > s.To || s.To > len(text))
	})
}

// calls gives each call the Data of its slot: the one with its id, or else the
// next with its name whose id the agent had to make up.
func (l layout) calls(calls []llm.ToolCall) []Part {
	free := slices.DeleteFunc(slices.Clone(l.Slots), func(s slot) bool { return s.Kind != Call })
	parts := make([]Part, len(calls))
	for i, call := range calls {
		parts[i] = Part{Kind: Call, Call: call}
		for _, id := range []string{call.ID, ""} {
			if at := slices.IndexFunc(free, func(s slot) bool { return s.ID == id && s.Name == call.Name }); at >= 0 {
				parts[i].Data = free[at].Data
				free = slices.Delete(free, at, at+1)
				break
			}
		}
	}
	return parts
}
