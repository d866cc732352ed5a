package provider

import (
	"cmp"
	"encoding/json"
	"strings"

	"atelier/engine/llm"
)

// Kind is what a part of a reply holds.
type Kind string

// The kinds of part. Their names are stored.
const (
	Text      Kind = "text"
	Reasoning Kind = "reasoning"
	Call      Kind = "call"
	Opaque    Kind = "opaque" // it has Data and nothing else
)

// Reply gathers a reply's parts in the order that they come.
type Reply struct {
	Ending llm.Ending
	Usage  llm.Usage

	emit  func(llm.Chunk)
	parts []*Draft
	// begun holds the kinds of which something has been shown.
	begun map[Kind]bool
}

// Draft is a part that is still arriving.
type Draft struct {
	// ID and Name are those of a Call, whose content is its arguments.
	ID, Name string
	// Data is JSON that the provider wants back with this part, and that the
	// message has no other place for.
	Data json.RawMessage

	reply   *Reply
	kind    Kind
	content strings.Builder
	// joined says that the part goes on from the last of its kind, with no gap.
	joined bool
}

const gap = "\n\n"

// Open starts a part. Text and reasoning start a paragraph.
func (r *Reply) Open(kind Kind) *Draft {
	draft := &Draft{reply: r, kind: kind}
	r.parts = append(r.parts, draft)
	return draft
}

// Join starts a part that goes on from the last of its kind in mid-sentence.
func (r *Reply) Join(kind Kind) *Draft {
	draft := r.Open(kind)
	draft.joined = true
	return draft
}

// Write adds to the last part if that is of this kind and has no Data, and else to a joined one.
func (r *Reply) Write(kind Kind, piece string) {
	switch n := len(r.parts); {
	case piece == "":
	case n > 0 && r.parts[n-1].kind == kind && r.parts[n-1].Data == nil:
		r.parts[n-1].Write(piece)
	default:
		r.Join(kind).Write(piece)
	}
}

// Empty reports whether nothing has been written to the part.
func (d *Draft) Empty() bool { return d.content.Len() == 0 }

// Write adds to the part, and shows text and reasoning.
func (d *Draft) Write(piece string) {
	if piece == "" {
		return
	}
	shown, r := piece, d.reply
	if d.Empty() && !d.joined && r.begun[d.kind] {
		shown = gap + piece
	}
	d.content.WriteString(piece)
	if r.begun == nil {
		r.begun = map[Kind]bool{}
	}
	r.begun[d.kind] = true
	switch d.kind {
	case Text:
		r.emit(llm.Chunk{Text: shown})
	case Reasoning:
		r.emit(llm.Chunk{Reasoning: shown})
	default:
	}
}

// Keep sets Data to a value that always marshals, such as a string or a struct of strings.
func (d *Draft) Keep(value any) { d.Data, _ = json.Marshal(value) }

func (r *Reply) message(origin string, afresh bool) (llm.Message, error) {
	message := llm.Message{Role: llm.AI, Ending: r.Ending, Usage: r.Usage}
	kept := layout{Afresh: afresh}
	var text, reasoning strings.Builder
	plain, ids := !afresh, map[string]bool{}
	for _, draft := range r.parts {
		s := slot{Kind: draft.kind, Data: draft.Data}
		switch draft.kind {
		case Text:
			s.From, s.To = draft.addTo(&text)
		case Reasoning:
			s.From, s.To = draft.addTo(&reasoning)
		case Call:
			arguments := cmp.Or(strings.TrimSpace(draft.content.String()), "{}")
			message.ToolCalls = append(message.ToolCalls, llm.ToolCall{ID: draft.ID, Name: draft.Name, Args: json.RawMessage(arguments)})
			// The agent replaces an id that is missing or repeated.
			if s.Name = draft.Name; !ids[draft.ID] {
				s.ID, ids[draft.ID] = draft.ID, true
			}
		case Opaque:
		}
		plain = plain && s.Kind == Text && s.Data == nil
		kept.Slots = append(kept.Slots, s)
	}
	message.Text, message.Reasoning = text.String(), reasoning.String()
	if plain {
		return message, nil
	}
	kept.TextSum, kept.ReasoningSum = sum(message.Text), sum(message.Reasoning)
	data, err := json.Marshal(kept)
	message.Native = llm.Native{Origin: origin, Data: data}
	return message, err
}

// addTo appends the part's content to all of its kind, and returns where it lies.
func (d *Draft) addTo(all *strings.Builder) (from, to int) {
	if all.Len() > 0 && !d.joined && !d.Empty() {
		all.WriteString(gap)
	}
	from = all.Len()
	all.WriteString(d.content.String())
	return from, all.Len()
}
