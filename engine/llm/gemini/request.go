package gemini

import (
	"encoding/json"
	"math"
	"strings"

	"google.golang.org/genai"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// The SDK passes a request through maps, which would reorder a schema's
// properties and round a call's numbers, and it drops an empty text even if that
// is signed. So the contents and tools take these types, and join the body last.
type (
	content struct {
		Role  string `json:"role"`
		Parts []part `json:"parts"`
	}
	part struct {
		Text             *string                 `json:"text,omitempty"`
		Thought          bool                    `json:"thought,omitempty"`
		InlineData       *genai.Blob             `json:"inlineData,omitempty"`
		FunctionCall     *functionCall           `json:"functionCall,omitempty"`
		FunctionResponse *genai.FunctionResponse `json:"functionResponse,omitempty"`
		ThoughtSignature string                  `json:"thoughtSignature,omitempty"`
	}
	functionCall struct {
		ID   string          `json:"id,omitempty"`
		Name string          `json:"name"`
		Args json.RawMessage `json:"args"`
	}
)

var budgets = map[llm.Effort]int32{
	llm.EffortMinimal: 512, llm.EffortLow: 2048, llm.EffortMedium: 8192,
	llm.EffortHigh: 16384, llm.EffortXHigh: 24576, llm.EffortMax: 24576,
}

func (m *model) config(req provider.Request) *genai.GenerateContentConfig {
	config := &genai.GenerateContentConfig{
		MaxOutputTokens: int32(min(m.MaxTokens, math.MaxInt32)),
		ThinkingConfig:  m.thinking(),
		// Continuing would have the SDK reconnect on its own, unseen.
		AutomaticContinuation: new(false),
	}
	if m.Temperature != nil {
		config.Temperature = new(float32(*m.Temperature))
	}
	if req.System != "" {
		config.SystemInstruction = genai.NewContentFromText(req.System, genai.RoleUser)
	}
	var tool genai.Tool
	for _, spec := range req.Tools {
		tool.FunctionDeclarations = append(tool.FunctionDeclarations,
			&genai.FunctionDeclaration{Name: spec.Name, Description: spec.Description, ParametersJsonSchema: spec.Parameters})
	}
	config.HTTPOptions = &genai.HTTPOptions{ExtrasRequestProvider: func(body map[string]any) map[string]any {
		body["contents"] = m.contents(req)
		if len(req.Tools) > 0 {
			body["tools"] = []*genai.Tool{&tool}
		}
		return body
	}}
	return config
}

func (m *model) thinking() *genai.ThinkingConfig {
	if m.Reasoning == "" {
		return nil
	}
	thinking := &genai.ThinkingConfig{IncludeThoughts: m.Reasoning != llm.EffortNone}
	switch {
	case !m.early:
		thinking.ThinkingLevel = genai.ThinkingLevel(strings.ToUpper(m.Level("low", "medium", "high")))
	case m.Reasoning == llm.EffortNone && strings.Contains(m.Model, "-pro"):
		thinking.ThinkingBudget = new(int32(128)) // the least that it takes
	default:
		thinking.ThinkingBudget = new(budgets[m.Reasoning])
	}
	return thinking
}

// contents gives a reply's results one content together, as the API requires.
func (m *model) contents(req provider.Request) []content {
	var all []content
	for i, turn := range req.Turns {
		switch turn.Role {
		case llm.AI:
			all = append(all, content{genai.RoleModel, replyParts(turn.Parts, !m.early || req.DemandsSignature)})
		case llm.Human:
			all = append(all, content{genai.RoleUser, userParts(turn)})
		case llm.Tool:
			if i == 0 || req.Turns[i-1].Role != llm.Tool {
				all = append(all, content{Role: genai.RoleUser})
			}
			last := &all[len(all)-1]
			last.Parts = append(last.Parts, resultPart(turn))
		}
	}
	return all
}

func userParts(turn provider.Turn) []part {
	var parts []part
	if !provider.Blank(turn.Text) {
		parts = append(parts, part{Text: &turn.Text})
	}
	for _, image := range turn.Images {
		parts = append(parts, part{InlineData: &genai.Blob{MIMEType: image.MediaType, Data: image.Data}})
	}
	return parts
}

func resultPart(turn provider.Turn) part {
	key := "output"
	if turn.Failed {
		key = "error"
	}
	response := genai.FunctionResponse{ID: turn.Call.ID, Name: turn.Call.Name, Response: map[string]any{key: turn.Text}}
	for _, image := range turn.Images {
		response.Parts = append(response.Parts, genai.NewFunctionResponsePartFromBytes(image.Data, image.MediaType))
	}
	return part{FunctionResponse: &response}
}

// replyParts makes sure, if asked to, that the first call is signed, which is the one that Gemini checks.
func replyParts(kept []provider.Part, sign bool) []part {
	var parts []part
	for _, p := range kept {
		next := part{ThoughtSignature: provider.Kept[string](p)}
		switch {
		case p.Kind == provider.Call:
			next.FunctionCall = &functionCall{p.Call.ID, p.Call.Name, p.Call.Args}
			if sign && next.ThoughtSignature == "" {
				next.ThoughtSignature = provider.SkipSignature
			}
			sign = false
		case p.Kind == provider.Reasoning && next.ThoughtSignature == "":
			continue // a summary for people
		default:
			next.Text, next.Thought = &p.Text, p.Kind == provider.Reasoning
		}
		parts = append(parts, next)
	}
	return parts
}
