package gemini

import (
	"encoding/json"

	"google.golang.org/genai"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// read takes in a chunk, and reports whether it ends the reply.
func read(chunk *genai.GenerateContentResponse, reply *provider.Reply) (last bool, err error) {
	// Each chunk has the totals so far.
	if u := chunk.UsageMetadata; u != nil && u.PromptTokenCount > 0 {
		reply.Usage = llm.Usage{
			Input: int(u.PromptTokenCount + u.ToolUsePromptTokenCount), CacheRead: int(u.CachedContentTokenCount),
			Output: int(u.CandidatesTokenCount + u.ThoughtsTokenCount), Reasoning: int(u.ThoughtsTokenCount),
		}
	}
	if chunk.PromptFeedback != nil && chunk.PromptFeedback.BlockReason != "" {
		reply.Ending = llm.Refused
		return true, nil
	}
	if len(chunk.Candidates) == 0 || chunk.Candidates[0] == nil {
		return false, nil
	}
	candidate := chunk.Candidates[0]
	if candidate.Content != nil {
		for _, part := range candidate.Content.Parts {
			if part != nil {
				readPart(part, reply)
			}
		}
	}
	switch reason := candidate.FinishReason; reason {
	case "", genai.FinishReasonUnspecified:
		return false, nil
	case genai.FinishReasonStop:
	case genai.FinishReasonMaxTokens, genai.FinishReasonContinuation:
		reply.Ending = llm.CutOff
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonUnexpectedToolCall, genai.FinishReasonTooManyToolCalls:
		return true, provider.Complain("the model wrote a tool call that Gemini did not accept (" + string(reason) + ")")
	case genai.FinishReasonOther, genai.FinishReasonMalformedResponse, genai.FinishReasonMissingThoughtSignature:
		return true, provider.Complain("it gave up with the reason " + string(reason))
	default: // one of many filters
		reply.Ending = llm.Refused
	}
	return true, nil
}

// readPart keeps a signed part apart from its neighbours, since the signature
// must return on the part that it came on, even an empty one.
func readPart(part *genai.Part, reply *provider.Reply) {
	kind, content := provider.Text, part.Text
	if part.Thought {
		kind = provider.Reasoning
	}
	var draft *provider.Draft
	switch call := part.FunctionCall; {
	case call != nil:
		draft = reply.Open(provider.Call)
		draft.ID, draft.Name = call.ID, call.Name
		if call.Args != nil {
			arguments, _ := json.Marshal(call.Args) // they were JSON a moment ago
			content = string(arguments)
		}
	case len(part.ThoughtSignature) > 0:
		draft = reply.Join(kind)
	default:
		reply.Write(kind, content)
		return
	}
	draft.Write(content)
	if len(part.ThoughtSignature) > 0 {
		draft.Keep(part.ThoughtSignature)
	}
}

func serverError(reported genai.APIError) error {
	body, _ := json.Marshal(map[string]genai.APIError{"error": reported}) // it too was JSON
	return &provider.ServerError{Body: body}
}
