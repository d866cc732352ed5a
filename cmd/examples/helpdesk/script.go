package main

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

// script stands in for a model: it makes calls for a message, and then repeats their results.
func script(calls func(message string) []llm.ToolCall) llm.Model {
	return scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		var results string
		last := len(req.Messages) - 1
		for ; req.Messages[last].Role == llm.Tool; last-- {
			results = req.Messages[last].Text + " " + results
		}
		if results != "" {
			return scripted.Say(strings.TrimSpace(results)), nil
		}
		if made := calls(req.Messages[last].Text); len(made) > 0 {
			return llm.Message{ToolCalls: made}, nil
		}
		return scripted.Say(`That is beyond my script. Ask a question, or write "Refund order A-17".`), nil
	})
}

func call[Args any](name string, args Args) llm.ToolCall {
	data, _ := json.Marshal(args) // strings cannot fail
	return llm.ToolCall{Name: name, Args: data}
}

var orderID = regexp.MustCompile(`\b[A-Z]-\d+\b`)

func delegate(message string) (calls []llm.ToolCall) {
	if strings.Contains(message, "?") {
		calls = append(calls, call("research_expert", query{message}))
	}
	if strings.Contains(strings.ToLower(message), "refund") && orderID.MatchString(message) {
		calls = append(calls, call("billing_expert", query{message}))
	}
	return calls
}

func lookUp(message string) []llm.ToolCall { return []llm.ToolCall{call("lookup", query{message})} }

func refundEach(message string) (calls []llm.ToolCall) {
	for _, id := range orderID.FindAllString(message, -1) {
		calls = append(calls, call("refund", order{id}))
	}
	return calls
}
