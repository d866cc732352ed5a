package crashtest

import (
	"bufio"
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type frame struct {
	id          int
	event, data string
}

func (f frame) last() bool {
	return f.event == "end" || f.data == "[DONE]" || f.data == `{"event":"done"}`
}

// event is a frame of the Studio API.
type event struct {
	Event     string
	Timestamp time.Time
	Data      struct {
		Namespace, Content, Error string
		Output                    values
		MessageID                 string `json:"message_id"`
		ToolCallID                string `json:"tool_call_id"`
		ToolOutput                string `json:"tool_output"`
		Request                   string `json:"interrupt_id"`
	}
}

func (f frame) decode() (e event) {
	_ = json.Unmarshal([]byte(f.data), &e) // the last is no JSON, and says nothing
	return e
}

// reading is what one reader got of a run's stream.
type reading struct {
	address string
	frames  []frame
	rejoins int
}

func studioStream(r run) string { return "/studio/agents/" + r.Agent + "/runs/" + r.ID + "/stream" }

func protocolStream(r run) string {
	return "/threads/" + r.Thread + "/runs/" + r.ID + "/stream?stream_mode=messages-tuple&stream_mode=updates&stream_mode=values"
}

// follow has a reader stay with a run to its end, through kills and its own hanging up.
func (s *session) follow(r run) {
	read := &reading{address: studioStream(r)}
	if s.dice.IntN(3) == 0 {
		read.address = protocolStream(r)
	}
	s.readings = append(s.readings, read)
	dice := rand.New(rand.NewPCG(s.dice.Uint64(), 2))
	s.readers.Go(func() {
		for !s.read(read, 1+dice.IntN(40), s.checkListed) {
			read.rejoins++
		}
	})
}

// replay reads the stream of a run that has ended, in one piece.
func (s *session) replay(address string) []frame {
	for {
		if read := (&reading{address: address}); s.read(read, math.MaxInt, func(frame) {}) {
			return read.frames
		}
	}
}

// read takes up to limit more frames over one connection, and reports whether it got the last.
func (s *session) read(r *reading, limit int, each func(frame)) bool {
	after := -1
	if len(r.frames) > 0 {
		after = r.frames[len(r.frames)-1].id
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), patience+time.Minute) // a run that is stuck is the session's to report
	defer cancel()
	response, p := s.open(ctx, http.MethodGet, r.address, "", http.Header{"Last-Event-Id": {strconv.Itoa(after)}})
	if response == nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	var f frame
	for lines := bufio.NewReader(response.Body); limit > 0; {
		line, err := lines.ReadString('\n')
		if err != nil {
			if !p.killed() {
				s.giveUp(sameStream, "%s (%s) breaks off after frame %d: %v", r.address, response.Status, after, err)
			}
			return false
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "id":
			f.id, _ = strconv.Atoi(value) // a wrong one fails the comparison
		case field == "event":
			f.event = value
		case field == "data":
			f.data = value
		case line == "\n" && f.data != "":
			r.frames, after = append(r.frames, f), f.id
			if each(f); f.last() {
				return true
			}
			f, limit = frame{}, limit-1
		}
	}
	return false
}

// checkListed looks in the inbox as soon as a stream shows a request.
func (s *session) checkListed(f frame) {
	if id := f.decode().Data.Request; id != "" {
		s.expect(listed, slices.ContainsFunc(s.requests(), func(r request) bool { return r.ID == id }), "request %s is not listed under its root thread", id)
	}
}
