package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
)

// What stands in where an API accepts nothing less.
const (
	noText    = "(empty)"
	noted     = "Noted."
	goOn      = "Continue."
	unseen    = "[An image was left out here, because you cannot be shown it.]"
	seeBelow  = "[This result's images follow in the next message.]"
	fromTools = "The images in the tool results above, in order:"

	// SkipSignature is Google's documented signature for a call that Gemini did not make.
	SkipSignature = "skip_thought_signature_validator"
)

// Request is an llm.Request that any provider accepts, whoever wrote its history.
type Request struct {
	System string
	// Turns starts with a Human and does not end with an AI. No two neighbours
	// are both Human or both AI, and none is empty.
	Turns []Turn
	Tools []llm.ToolSpec
	// The server wants a stand-in on tool calls that have no reasoning, or no signature.
	DemandsReasoning, DemandsSignature bool
}

// HasImages reports whether any turn holds one.
func (r Request) HasImages() bool {
	return slices.ContainsFunc(r.Turns, func(t Turn) bool { return len(t.Images) > 0 })
}

// Turn is a message of a Request.
type Turn struct {
	Role llm.Role
	// Text and Images are those of a Human or a Tool. Text is blank only beside an image.
	Text   string
	Images []llm.Image
	// Parts are those of an AI.
	Parts []Part
	// Call is what a Tool answers.
	Call   llm.ToolCall
	Failed bool
}

func (t Turn) signed() bool {
	return slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Data != nil })
}

// Joined returns an AI's parts of one kind as one text.
func (t Turn) Joined(kind Kind) string {
	var all strings.Builder
	for _, part := range t.Parts {
		if part.Kind == kind {
			all.WriteString(part.Text)
		}
	}
	return all.String()
}

// DataURL returns the image as OpenAI's APIs take it.
func DataURL(image llm.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// Blank reports whether text is only white space, which some APIs refuse.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// history builds a Request's turns.
type history struct {
	turns []Turn
	// calls are the last reply's, as they are sent, by the id that their results carry.
	calls map[string]llm.ToolCall
	ids   map[string]bool
	// held are the images of results that cannot hold them.
	held    []llm.Image
	bridged bool
}

func (m *Base) request(req llm.Request, t terms) (Request, error) {
	layouts, own := make([]layout, len(req.Messages)), make([]bool, len(req.Messages))
	signedFrom := 0
	for i, message := range req.Messages {
		if layouts[i], own[i] = layoutOf(message, m.origin); layouts[i].Afresh || t.afresh {
			signedFrom = i
		}
	}
	h := history{ids: map[string]bool{}, bridged: t.bridged}
	for i, message := range req.Messages {
		if message.Role != llm.Tool {
			h.release()
		}
		if t.blind && len(message.Images) > 0 {
			message.Text, message.Images = paragraphs(message.Text, unseen), nil
		}
		switch message.Role {
		case llm.Human:
			h.human(message.Text, message.Images)
		case llm.Tool:
			h.result(message, m.vendor.ImagesInResults)
		case llm.AI:
			parts := layouts[i].parts(message)
			if t.afresh || i < signedFrom {
				parts = unsigned(parts)
			}
			h.reply(parts, own[i])
		default:
			return Request{}, fmt.Errorf("message %s has the unknown role %q", message.ID, message.Role)
		}
	}
	h.release()
	h.prompt()
	request := Request{Turns: h.turns, DemandsReasoning: t.reasoning, DemandsSignature: t.signature}
	if !Blank(req.System) {
		request.System = req.System
	}
	for _, spec := range req.Tools {
		spec.Parameters = withProperties(spec.Parameters)
		if t.plain {
			spec = plain(spec)
		}
		request.Tools = append(request.Tools, spec)
	}
	return request, nil
}

func paragraphs(first, second string) string {
	if Blank(first) || Blank(second) {
		return first + second
	}
	return first + gap + second
}

func unsigned(parts []Part) []Part {
	for i := range parts {
		parts[i].Data = nil
	}
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Kind != Call && (p.Kind != Text || p.Text == "") })
}

func (h *history) lastIs(role llm.Role) bool {
	return len(h.turns) > 0 && h.turns[len(h.turns)-1].Role == role
}

// human joins neighbouring messages, since many chat templates insist on turns that alternate.
func (h *history) human(text string, images []llm.Image) {
	if h.lastIs(llm.Human) {
		last := &h.turns[len(h.turns)-1]
		last.Text, last.Images = paragraphs(last.Text, text), slices.Concat(last.Images, images)
		return
	}
	if Blank(text) && len(images) == 0 {
		text = noText
	}
	if h.bridged && h.lastIs(llm.Tool) {
		h.turns = append(h.turns, Turn{Role: llm.AI, Parts: []Part{{Kind: Text, Text: noted}}})
	}
	h.turns = append(h.turns, Turn{Role: llm.Human, Text: text, Images: images})
}

// prompt makes it the model's turn to speak.
func (h *history) prompt() {
	if len(h.turns) == 0 || h.lastIs(llm.AI) {
		h.human(goOn, nil)
	}
}

func (h *history) result(m llm.Message, holdsImages bool) {
	turn := Turn{Role: llm.Tool, Text: m.Text, Images: m.Images, Call: h.calls[m.ToolCallID], Failed: m.Failed}
	if !holdsImages && len(m.Images) > 0 {
		turn.Text, turn.Images, h.held = paragraphs(m.Text, seeBelow), nil, append(h.held, m.Images...)
	}
	if Blank(turn.Text) && len(turn.Images) == 0 {
		turn.Text = noText
	}
	h.turns = append(h.turns, turn)
}

// release shows the held images, once no result can follow.
func (h *history) release() {
	if len(h.held) > 0 {
		h.human(fromTools, h.held)
		h.held = nil
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func (h *history) reply(parts []Part, own bool) {
	if !slices.ContainsFunc(parts, func(p Part) bool { return p.Kind == Call || (p.Kind == Text && !Blank(p.Text)) }) {
		return
	}
	h.prompt()
	h.calls = map[string]llm.ToolCall{}
	for i := range parts {
		if parts[i].Kind != Call {
			continue
		}
		call, stored := &parts[i].Call, parts[i].Call.ID
		if !own || call.ID == "" {
			call.ID = h.newID(stored)
		}
		h.ids[call.ID] = true
		// A made-up name or malformed arguments would otherwise fail every later turn.
		call.Name = cmp.Or(notInName.ReplaceAllString(call.Name, "_"), "unnamed")
		call.Name = call.Name[:min(len(call.Name), 64)]
		if !json.Valid(call.Args) || !gjson.ParseBytes(call.Args).IsObject() {
			call.Args = json.RawMessage(`{}`)
		}
		call.Args = json.RawMessage(jsontext.Plain(call.Args))
		h.calls[stored] = *call
	}
	h.turns = append(h.turns, Turn{Role: llm.AI, Parts: parts})
}

// newID replaces another provider's id with nine letters and digits, the one form
// that all accept. It is unique in the request, and the same in the next one, so
// that the prompt stays cached.
func (h *history) newID(id string) string {
	for n := 0; ; n++ {
		digest := sha256.Sum256(fmt.Appendf(nil, "%d %s", n, id))
		if made := fmt.Sprintf("c%x", digest[:4]); !h.ids[made] {
			return made
		}
	}
}
