package crashtest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"time"
)

// The APIs' shapes, as far as the test reads them.
type (
	overview struct {
		Status   string
		Runs     []run
		Tasks    []task
		Requests []request
	}
	run struct {
		ID, Status, Error string
		Agent             string    `json:"agent_name"`
		Thread            string    `json:"thread_id"`
		Created           time.Time `json:"created_at"`
		Ended             time.Time `json:"completed_at"`
	}
	task struct {
		ID, Title, Status string
		Run               string `json:"run_id"`
	}
	request struct {
		ID, Type, Status string
		Thread           string `json:"thread_id"`
		Agents           []string
		Value            struct{ Args struct{ Key string } }
		Answer           json.RawMessage
	}
	state struct {
		Values     values
		Checkpoint checkpoint
		Tasks      []struct{ Checkpoint checkpoint }
	}
	checkpoint struct {
		ID string `json:"checkpoint_id"`
	}
	values  struct{ Messages []message }
	message struct {
		ID, Type, Content string
		ToolCallID        string `json:"tool_call_id"`
		Extra             struct {
			Notification notification `json:"deepagents_notification"`
		} `json:"additional_kwargs"`
		Response struct {
			Finish string `json:"finish_reason"`
		} `json:"response_metadata"`
	}
	notification struct {
		Task   string `json:"task_id"`
		Run    string `json:"run_id"`
		Status string
	}
)

func (r run) ended() bool { return !r.Ended.IsZero() }

func (m message) stopped() bool { return m.Response.Finish == "stopped" }

// reply has the status 0 if a kill cut it off.
type reply struct {
	status, process int
	header          http.Header
	body            []byte
}

// open sends a request once, to a process that is alive. If a kill cuts it off, there is no response.
func (s *session) open(ctx context.Context, method, address, body string, header http.Header) (*http.Response, *process) {
	for {
		p := s.fleet.pick(ctx)
		if p == nil {
			s.giveUp(carriedOn, "no server takes %s %s", method, address)
		}
		req, err := http.NewRequestWithContext(ctx, method, p.url+address, strings.NewReader(body))
		if err != nil {
			s.giveUp(carriedOn, "%v", err)
		}
		if req.Header.Set("Content-Type", "application/json"); header != nil {
			req.Header = header
		}
		response, err := p.client.Do(req)
		switch {
		case errors.Is(err, errUnsent):
		case err != nil && !p.killed():
			s.giveUp(carriedOn, "process %d was not killed, and yet: %v", p.number, err)
		default:
			return response, p
		}
	}
}

func (s *session) call(method, address, body string) reply {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	response, p := s.open(ctx, method, address, body, nil)
	if response == nil {
		return reply{process: p.number}
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusServiceUnavailable && p.paused.Load() { // the database ended its transaction
		return reply{process: p.number}
	}
	got := reply{status: response.StatusCode, process: p.number, header: response.Header}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return got // the run must outlive a client that leaves
	}
	var err error
	if got.body, err = io.ReadAll(response.Body); err != nil {
		return reply{process: p.number}
	}
	return got
}

// insist repeats a request that is safe to repeat until it gets a reply.
func (s *session) insist(method, address, body string) reply {
	for {
		if got := s.call(method, address, body); got.status != 0 {
			return got
		}
	}
}

// get reads something that a server has shown to exist.
func get[T any](s *session, address string) (value T) {
	got := s.insist(http.MethodGet, address, "")
	if got.status != http.StatusOK || json.Unmarshal(got.body, &value) != nil {
		s.giveUp(stillThere, "GET %s: %d %s", address, got.status, got.body)
	}
	return value
}

// submit makes a write once, and enters it before it is sent.
func (s *session) submit(w *write, address, body string) *write {
	s.ledger.locked(func() {
		w.sent, s.writes = s.ledger.stamp(s.pages, personWrites), append(s.writes, w)
	})
	got := s.call(http.MethodPost, address, body)
	if w.status, w.process, w.run = got.status, got.process, got.header.Get("X-Studio-Run-Id"); got.header.Get("Content-Location") != "" {
		w.run = path.Base(got.header.Get("Content-Location"))
	}
	if !w.possible() && (w.status != http.StatusConflict || w.kind == sends || w.kind == stops) {
		s.giveUp(carriedOn, "POST %s %s: %d %s", address, body, got.status, got.body)
	}
	return w
}

func (s *session) overview(thread string) overview {
	return get[overview](s, "/studio/threads/"+thread)
}

func (s *session) request(id string) request { return get[request](s, "/studio/requests/"+id) }

func (s *session) state(thread string) state { return get[state](s, "/threads/"+thread+"/state") }

// requests lists all that the inbox has had from the session's thread and from below it.
func (s *session) requests() []request {
	return get[[]request](s, "/studio/requests?status=all&limit=1000&thread_id="+s.thread)
}
