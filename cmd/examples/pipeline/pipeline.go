package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

var (
	topics   = graph.NewValue[[]string]("topics")
	sections = graph.NewMap[string]("sections") // by topic
	title    = graph.NewValue[string]("title")
	letter   = graph.NewValue[string]("letter")
)

func newPipeline(send func(text string) (int, error)) (*agent.Agent, error) {
	writer, err := agent.New(agent.Config{
		Name: "writer", Prompt: "Write one sentence of news about the topic.",
		Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			return scripted.Say("There is news about " + req.Messages[0].Text + "."), nil
		}),
	})
	if err != nil {
		return nil, err
	}
	publish := func(ctx context.Context, call *graph.Call) (graph.Update, error) {
		text, err := letter.Get(call.State)
		if err != nil {
			return nil, err
		}
		_, err = graph.Once(ctx, "send", func() (int, error) { return send(text) })
		return graph.Update{agent.Messages.Add(scripted.Say("Published."))}, err
	}
	g, err := graph.New(graph.Config{
		Name: "newsletter",
		Keys: []graph.Key{agent.Messages, topics, sections, title, letter},
		Nodes: []graph.Node{
			{Name: "plan", Run: plan, Goto: []string{"writer", "name"}, Labels: map[string]string{"writer": "each topic", "name": "once"}},
			writer.AsNode(agent.NodeConfig{Input: topicOf, Output: keepSection}),
			{Name: "name", Run: name},
			{Name: "review", Run: review, Goto: []string{"publish", graph.End}, Labels: map[string]string{"publish": "approved", graph.End: "rejected"}},
			{Name: "publish", Run: publish, Retry: &graph.Retry{}},
		},
		Edges: []graph.Edge{{From: graph.Start, To: "plan"}},
		Joins: []graph.Join{{From: []string{"writer", "name"}, To: "review"}},
	})
	if err != nil {
		return nil, err
	}
	return agent.FromGraph(g, `Makes a newsletter. Send topics with commas between them, as in "tides, bees, trams".`), nil
}

func plan(_ context.Context, call *graph.Call) (graph.Update, error) {
	message, err := agent.Messages.At(call.State, agent.Messages.Len(call.State)-1)
	if err != nil {
		return nil, err
	}
	var list []string
	var writers []graph.Target
	for topic := range strings.SplitSeq(message.Text, ",") {
		if topic = strings.TrimSpace(topic); topic != "" {
			list, writers = append(list, topic), append(writers, graph.Send("writer", topic))
		}
	}
	if len(list) == 0 {
		return nil, errors.New("there is no topic: send some, with commas between them")
	}
	return graph.Update{topics.Write(list), graph.FanOut(writers...), graph.Goto("name")}, nil
}

func topicOf(call *graph.Call) (topic string, err error) {
	err = json.Unmarshal(call.Input, &topic)
	return topic, err
}

func keepSection(call *graph.Call, final graph.State) (graph.Update, error) {
	topic, topicErr := topicOf(call)
	section, err := agent.FinalAnswer(final)
	return graph.Update{sections.Put(topic, section)}, errors.Join(topicErr, err)
}

func name(_ context.Context, call *graph.Call) (graph.Update, error) {
	list, err := topics.Get(call.State)
	return graph.Update{title.Write("This week: " + strings.Join(list, ", "))}, err
}

func review(ctx context.Context, call *graph.Call) (graph.Update, error) {
	text, titleErr := title.Get(call.State)
	list, topicsErr := topics.Get(call.State)
	written, err := sections.Get(call.State)
	if err := errors.Join(titleErr, topicsErr, err); err != nil {
		return nil, err
	}
	for _, topic := range list {
		text += "\n" + written[topic]
	}
	// A value of this shape gets the Studio's Approve and Reject buttons.
	answer, err := graph.Pause[agent.Approval](ctx, agent.ApprovalRequest{Type: agent.ApprovalType, Action: "Publish this?\n\n" + text})
	if err != nil {
		return nil, err
	}
	if !answer.Approved {
		return graph.Update{agent.Messages.Add(scripted.Say(fmt.Sprint("Not published. ", answer.Reason))), graph.Goto(graph.End)}, nil
	}
	return graph.Update{letter.Write(text), graph.Goto("publish")}, nil
}
