package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/schema"
	"atelier/engine/llm"
)

// AnswerTool is the tool through which an agent with a ResponseFormat answers.
const AnswerTool = "final_answer"

// maxAnswers is how often a model may try to fit its answer to the schema.
const maxAnswers = 4

// maxFault bounds, in bytes, what is said of a mismatch.
const maxFault = 2000

// StructuredResponse is the state key that holds an answer which fits the
// agent's ResponseFormat. New input clears it.
var StructuredResponse = graph.NewValue[json.RawMessage]("structured_response")

// ErrNoResponse says that the agent has given no structured answer since its last input.
var ErrNoResponse = errors.New("the agent has given no structured response since its last input")

// SchemaOf returns the JSON Schema of a type, for a ResponseFormat. It reads
// struct tags as tool.New does, and panics if the type has no schema.
func SchemaOf[T any]() json.RawMessage {
	s, err := schema.For[T]()
	if err != nil {
		panic(fmt.Sprintf("agent.SchemaOf: %v", err))
	}
	return s
}

// ResponseOf decodes a state's StructuredResponse, or returns ErrNoResponse.
func ResponseOf[T any](s graph.State) (value T, _ error) {
	data, err := StructuredResponse.Get(s)
	if err != nil || data == nil {
		return value, cmp.Or(err, ErrNoResponse)
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("the structured response: %w", err)
	}
	return value, nil
}

// conclude turns a reply into the step's update. Under a ResponseFormat it also
// takes the answer, or tells the model what was wrong with it.
func (t *turn) conclude(ctx context.Context, reply llm.Message) (graph.Update, error) {
	format := t.agent.format
	answers := slices.DeleteFunc(slices.Clone(reply.ToolCalls), func(c llm.ToolCall) bool { return c.Name != AnswerTool })
	if format == nil || (len(answers) == 0 && len(reply.ToolCalls) > 0) {
		return graph.Update{Messages.Add(reply)}, nil
	}
	value, fault := format.read(reply)
	if fault == nil {
		reply.Extra.Response = value
		update := graph.Update{Messages.Add(reply), StructuredResponse.Write(value)}
		for _, c := range answers {
			update = append(update, Messages.Add(success(c, "The answer was accepted.")))
		}
		return update, nil
	}
	// A supervisor may end its turn to wait. Only a thread's own agent is woken.
	if len(answers) == 0 && t.call.Namespace == "" {
		if tasks, err := t.unfinishedTasks(ctx); err != nil || len(tasks) > 0 {
			return graph.Update{Messages.Add(reply)}, err
		}
	}
	reason := excerpt(fault.Error(), maxFault)
	misses, err := missedAnswers(t.call.State)
	switch {
	case err != nil:
		return nil, err
	case reply.Ending == llm.Refused:
		return nil, fmt.Errorf("agent %s has no answer for its response_format, because the model refused: %s", t.agent.Name(), excerpt(reply.Text, maxFault))
	case misses+1 >= maxAnswers:
		return nil, fmt.Errorf("agent %s gave no answer that fits its response_format in %d attempts. In the last, %s", t.agent.Name(), misses+1, reason)
	}
	advice := fmt.Sprintf("the answer was not accepted: %s. Call %s, and no other tool, with an answer that fits its parameters.", reason, AnswerTool)
	update := graph.Update{Messages.Add(reply)}
	if len(answers) == 0 {
		update = append(update, Messages.Add(llm.Message{
			ID: uuid.NewString(), Role: llm.Human, Text: "Automatic notice: " + advice, Extra: llm.Extra{Source: llm.FromResponseFormat},
		}))
	}
	for _, c := range answers {
		result := failure(c, errors.New(advice))
		result.Extra.Source = llm.FromResponseFormat
		update = append(update, Messages.Add(result))
	}
	return update, nil
}

// missedAnswers counts the replies that were sent back since the agent's last input.
func missedAnswers(s graph.State) (misses int, _ error) {
	missed := false
	for i := Messages.Len(s) - 1; i >= 0; i-- {
		m, err := Messages.At(s, i)
		switch {
		case err != nil || m.Spoken() || m.Extra.Notification != nil || m.Extra.Response != nil:
			return misses, err
		case m.Extra.Source == llm.FromResponseFormat:
			missed = true
		case m.Role == llm.AI && missed:
			misses, missed = misses+1, false
		}
	}
	return misses, nil
}

// sentBack reports whether the last reply's answer was not accepted.
func sentBack(s graph.State) (bool, error) {
	_, later, err := lastReply(s)
	return slices.ContainsFunc(later, func(m llm.Message) bool { return m.Extra.Source == llm.FromResponseFormat }), err
}

var fenced = regexp.MustCompile("(?is)^```(?:json)?\\s(.*)```$")

// read returns a reply's answer: the arguments of its one call, or else its text, if that is JSON.
func (f *responseFormat) read(reply llm.Message) (json.RawMessage, error) {
	var value json.RawMessage
	switch calls := reply.ToolCalls; {
	case reply.Ending == llm.Refused:
		return nil, errors.New("the model refused")
	case reply.Ending == llm.CutOff:
		return nil, errors.New("the reply reached its token limit, so the answer must be shorter")
	case len(calls) > 1:
		return nil, errors.New("it came with other calls, and must come alone, after their results")
	case len(calls) == 0:
		if value = []byte(fenced.ReplaceAllString(strings.TrimSpace(reply.Text), "$1")); !json.Valid(value) {
			return nil, errors.New("the reply was plain text, not a call of " + AnswerTool)
		}
	case calls[0].Malformed != "":
		return nil, errors.New("the arguments were not one JSON object")
	case f.wrapped:
		var args map[string]json.RawMessage
		if _ = json.Unmarshal(calls[0].Args, &args); args[wrapper] == nil { // tidyCalls has made it an object
			return nil, fmt.Errorf("the arguments lack %q, which holds the answer", wrapper)
		}
		value = args[wrapper]
	default:
		value = calls[0].Args
	}
	if err := f.schema.Check(value); err != nil {
		return nil, fmt.Errorf("it misses the schema: %w", err)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, value)
	return compact.Bytes(), err
}
