package agent

import (
	"encoding/json"
	"reflect"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// maxKept bounds, in tokens, what one request keeps of middleware's own
// messages. One that rewrites them all would else store the conversation at every call.
const maxKept = 1000

// SentMessage is a message of a rebuilt request.
type SentMessage struct {
	llm.Message
	// Changed marks a message that middleware wrote or changed.
	Changed bool `json:"from_middleware,omitempty"`
	// Lost, if above 0, counts such messages that were too long to keep. The Message is then empty.
	Lost int `json:"messages_not_kept,omitempty"`
}

// Rebuild gives an engine a request's messages, from the state at the start of its step. It needs no agent.
func Rebuild(s host.Sent, state graph.State) ([]SentMessage, error) {
	v, err := viewOf(state)
	if err != nil {
		return nil, err
	}
	v.nameShelves(s.Shelved)
	var own []llm.Message
	if s.Summary != nil {
		_, material := v.material(*s.Summary)
		own = summaryMessages(material)
	} else {
		room := s.Room
		if room == 0 {
			room = unbounded
		}
		own, _ = fit(wellFormed(v.messages(room)), room)
	}
	if sizeOf(own...) != s.Size {
		return nil, host.ErrNotRebuilt
	}
	parts := s.Parts
	if !s.Edited {
		parts = []host.Part{{Count: len(own)}}
	}
	messages := make([]SentMessage, 0, len(own))
	for _, p := range parts {
		switch {
		case p.Message != nil:
			messages = append(messages, SentMessage{Message: *p.Message, Changed: true})
		case p.Lost > 0:
			messages = append(messages, SentMessage{Changed: true, Lost: p.Lost})
		case p.From+p.Count > len(own):
			return nil, host.ErrNotRebuilt
		}
		for _, m := range own[p.From : p.From+p.Count] {
			messages = append(messages, SentMessage{Message: m})
		}
	}
	return messages, nil
}

// sent describes a request that the turn has made of its view.
func (t *turn) sent(req llm.Request, summary *host.Excerption) host.Sent {
	s := host.Sent{Size: sizeOf(req.Messages...), Shelved: t.shelved, Summary: summary}
	if t.room != unbounded {
		s.Room = t.room
	}
	return s
}

// withEdits returns s with the parts that make the agent's own messages into those that were sent.
func withEdits(s host.Sent, own, sent []llm.Message) host.Sent {
	index := make(map[string]int, len(own))
	for i := range own {
		index[own[i].ID] = i
	}
	room := maxKept
	s.Edited, s.Parts = true, nil
	for _, m := range slices.Backward(sent) { // the newest are the ones worth keeping
		var next *host.Part
		if n := len(s.Parts); n > 0 {
			next = &s.Parts[n-1]
		}
		at, found := index[m.ID]
		switch same := found && reflect.DeepEqual(own[at], m); {
		case same && next != nil && next.Count > 0 && next.From == at+1:
			next.From, next.Count = at, next.Count+1
		case same:
			s.Parts = append(s.Parts, host.Part{From: at, Count: 1})
		case keepable(m, &room):
			s.Parts = append(s.Parts, host.Part{Message: &m})
		case next != nil && next.Lost > 0:
			next.Lost++
		default:
			s.Parts = append(s.Parts, host.Part{Lost: 1})
		}
	}
	slices.Reverse(s.Parts)
	return s
}

// keepable reports whether a message can be stored in the room that is left, and takes that room.
func keepable(m llm.Message, room *int) bool {
	if sizeOf(m) > *room {
		return false
	}
	data, err := json.Marshal(m)
	if err != nil || tokens(len(data)) > *room {
		return false
	}
	*room -= tokens(len(data))
	return true
}
