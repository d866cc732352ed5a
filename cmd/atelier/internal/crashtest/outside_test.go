package crashtest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// chatMessage is a message of the Chat Completions API, or a piece of one.
type chatMessage struct {
	Role       string     `json:"role,omitempty"`
	Content    string     `json:"content,omitempty"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

const plannedFailure = "planned failure of "

var (
	jobLine     = regexp.MustCompile(`(?m)^job (\S+)$`)
	startedTask = regexp.MustCompile(`^Started task (\S+)`)
)

// serveModel streams the next step of the conversation's newest job.
func (l *ledger) serveModel(w http.ResponseWriter, r *http.Request) {
	var body struct{ Messages []chatMessage }
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		return // its sender was killed
	}
	var p *pages
	var call *modelCall
	var calls []chatCall
	l.locked(func() { p, call, calls = l.enterModelCall(processOf(r), body.Messages) })
	if call == nil {
		http.Error(w, "this conversation has no job", http.StatusBadRequest)
		return
	}
	defer l.end(p, &call.entry, r, modelEnds)
	if call.fails {
		http.Error(w, `{"error":{"message":"`+plannedFailure+call.job.name+`"}}`, http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta chatMessage, finish string) {
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s,\"finish_reason\":%q}]}\n\n", encode(delta), finish)
	}
	send(chatMessage{Role: "assistant", Content: call.name + " "}, "")
	_ = http.NewResponseController(w).Flush() // the request's context tells of a failure
	if l.work(p, call.job, true, r) {
		send(chatMessage{Content: "says "}, "")
		send(chatMessage{Content: "this.", ToolCalls: calls}, "stop")
		_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

func (l *ledger) enterModelCall(process int, conversation []chatMessage) (p *pages, call *modelCall, calls []chatCall) {
	call = &modelCall{results: map[string]string{}, flaw: flawOf(conversation)}
	var name string
	var tasks []string
	replies := 0
	for _, m := range conversation {
		switch m.Role {
		case "user":
			for _, match := range jobLine.FindAllStringSubmatch(m.Content, -1) {
				name, replies = match[1], 0
			}
		case "assistant":
			call.after, replies = replyName(m.Content), replies+1
		case "tool":
			call.results[m.ToolCallID] = m.Content
			if match := startedTask.FindStringSubmatch(m.Content); match != nil {
				tasks = append(tasks, match[1])
			}
		}
	}
	if p = l.pagesOf(name); p == nil {
		return nil, nil, nil
	}
	call.entry, call.name, call.job = l.enter(p, process, modelBegins), p.nameNext("r", len(p.models)), p.jobs[name]
	p.models = append(p.models, call)
	if replies < len(call.job.steps) {
		call.fails = call.job.steps[replies].fails
		for i, a := range call.job.steps[replies].actions {
			calls = append(calls, p.propose(call, i, a, tasks))
		}
	}
	return p, call, calls
}

func replyName(text string) string {
	name, _, _ := strings.Cut(text, " ")
	return name
}

func (p *pages) propose(call *modelCall, index int, a action, tasks []string) chatCall {
	made := &proposal{id: fmt.Sprintf("%s-c%d", call.name, index), tool: a.tool, call: call}
	p.proposals[made.id] = made
	hand := func(r role) string {
		if a.steps == nil {
			a.steps = plan(r, a.seed)
		}
		made.job = p.addJob(r, r == worker || call.job.background, a.steps)
		return made.job.text()
	}
	if a.tool == update || a.tool == cancel {
		if len(tasks) == 0 {
			made.tool = start
		} else {
			made.task = tasks[a.seed%uint64(len(tasks))]
		}
	}
	args := map[string]string{"key": made.id}
	switch made.tool {
	case delegate:
		args = map[string]string{"subagent_type": string(helper), "description": hand(helper)}
		made.doomed = made.job.fails()
	case start:
		args = map[string]string{"subagent_type": string(worker), "description": hand(worker)}
	case update:
		args = map[string]string{"task_id": made.task, "message": hand(worker)}
	case cancel:
		args = map[string]string{"task_id": made.task}
	case approval:
		args = map[string]string{"action_description": made.id}
	case misused:
		made.tool, made.doomed, args = look, true, map[string]string{}
	case missing, broken:
		made.doomed = true
	}
	c := chatCall{Index: index, ID: made.id}
	c.Function.Name, c.Function.Arguments = made.tool, encode(args)
	return c
}

// flawOf applies the rules that all providers share.
func flawOf(conversation []chatMessage) string {
	var open []chatCall
	for _, m := range conversation {
		at := slices.IndexFunc(open, func(c chatCall) bool { return c.ID == m.ToolCallID })
		switch {
		case at >= 0:
			open = slices.Delete(open, at, at+1)
		case m.Role == "tool":
			return "the result of " + m.ToolCallID + " follows no call"
		case len(open) > 0:
			return open[0].ID + " has no result"
		case m.Content == "" && len(m.ToolCalls) == 0:
			return "a message is empty"
		default:
			open = slices.Clone(m.ToolCalls)
		}
	}
	if len(open) > 0 || conversation[len(conversation)-1].Role == "assistant" {
		return "it does not end with a message or with all results"
	}
	return ""
}

// serveTool takes effect as soon as it is reached, and answers a little later.
func (l *ledger) serveTool(w http.ResponseWriter, r *http.Request) {
	var args struct{ Key string }
	if json.NewDecoder(r.Body).Decode(&args) != nil {
		return // its sender was killed
	}
	var p *pages
	run := &toolRun{callID: r.Header.Get("Idempotency-Key")}
	l.locked(func() {
		p = l.pagesOf(args.Key)
		run.entry = l.enter(p, processOf(r), toolBegins)
		run.proposal, run.receipt = p.proposals[args.Key], "receipt "+p.nameNext("t", len(p.tools))+"."
		p.tools = append(p.tools, run)
	})
	defer l.end(p, &run.entry, r, toolEnds)
	if !l.work(p, run.proposal.call.job, false, r) {
		return
	}
	if r.PathValue("name") == broken {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = fmt.Fprint(w, run.receipt)
}

// work takes a call's time, and reports whether its caller is still there.
func (l *ledger) work(p *pages, j *job, model bool, r *http.Request) bool {
	var holder *trap
	l.locked(func() {
		if t := p.trap; t != nil && t.room > 0 && t.takes(j, model) {
			holder, t.room = t, t.room-1
			t.held[processOf(r)]++
			t.most = max(t.most, t.held[processOf(r)])
		}
	})
	if holder == nil {
		select {
		case <-time.After(time.Millisecond + rand.N(15*time.Millisecond)):
		case <-r.Context().Done():
		}
		return r.Context().Err() == nil
	}
	select {
	case <-holder.open:
	case <-r.Context().Done():
	}
	l.locked(func() { holder.held[processOf(r)]-- })
	return r.Context().Err() == nil
}

func (l *ledger) end(p *pages, e *entry, r *http.Request, m moment) {
	l.locked(func() { e.ended, e.delivered = l.stamp(p, m), r.Context().Err() == nil })
}

func encode[T any](value T) string {
	data, _ := json.Marshal(value) // plain data cannot fail
	return string(data)
}
