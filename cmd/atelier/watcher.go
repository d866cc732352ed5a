package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"atelier/engine/agent"
	"atelier/web"
)

// overview is a thread with its tasks, as the Studio API gives it.
type overview struct {
	Agent                 string `json:"agent_name"`
	Status, Error, Answer string
	Runs                  []listedRun
	Tasks                 []task
	Requests              []request
}

type listedRun struct {
	ID, Status, Error string
	Agent             string `json:"agent_name"`
}

func (r listedRun) ended() bool { return r.Status != "pending" && r.Status != "running" }

// watcher prints a thread's replies on standard output, and all else that happens on standard error.
type watcher struct {
	*client
	threadID string
	// shown holds the runs that have been printed, and tasks what was last said of each.
	shown map[string]bool
	tasks map[string]string
	// past holds the runs that had ended, and the requests that were there, before the command.
	past map[string]bool
	// replyID and reply are the latest reply, and midLine says that its last line is open.
	replyID, reply string
	midLine        bool
}

func newWatcher(c *client, threadID string) *watcher {
	return &watcher{client: c, threadID: threadID, shown: map[string]bool{}, past: map[string]bool{}, tasks: map[string]string{}}
}

func (w *watcher) look(ctx context.Context) (overview, json.RawMessage, error) {
	return get[overview](ctx, w.client, threadPath(w.threadID))
}

func threadPath(id string) string { return "/studio/threads/" + url.PathEscape(id) }

// catchUp passes over all that has ended.
func (w *watcher) catchUp(ctx context.Context) (overview, error) {
	now, _, err := w.look(ctx)
	for _, r := range now.Runs {
		w.shown[r.ID], w.past[r.ID] = r.ended(), r.ended()
	}
	for _, r := range now.Requests {
		w.past[r.ID] = true
	}
	for _, t := range now.Tasks {
		w.tasks[t.ID] = t.progress()
	}
	return now, err
}

// watch returns once the thread is at rest, with the error that its exit status needs. If ctx ends first, it stops the thread.
func (w *watcher) watch(ctx context.Context) error {
	w.say("Thread %s", w.threadID)
	defer w.endLine()
	if err := w.untilRest(ctx); err != nil && ctx.Err() != nil {
		return w.stop(ctx)
	} else if err != nil {
		return err
	}
	now, raw, err := w.look(context.WithoutCancel(ctx))
	if err == nil && w.place.json {
		err = printJSON(w.client, raw)
	} else if now.Answer != w.reply && now.Answer != "" {
		w.write("answer", now.Answer)
	}
	if err != nil {
		return err
	}
	w.leavesWork = now.Status == "busy"
	for _, r := range slices.Backward(now.Requests) {
		w.say("\n%s", r.describe(w.place))
	}
	failed := slices.IndexFunc(now.Runs, func(r listedRun) bool { return r.Error != "" && !w.past[r.ID] })
	switch {
	case now.Error != "":
		return fmt.Errorf("the run failed: %s; %s", now.Error, w.goOn(now))
	case failed >= 0:
		return fmt.Errorf("a run failed, though the thread has gone on since: %s", now.Runs[failed].Error)
	case len(now.Requests) > 0:
		return errWaiting
	case now.Status == "stopped":
		return errors.New("the run was stopped from elsewhere: " + w.goOn(now))
	}
	return nil
}

func (w *watcher) goOn(now overview) string {
	return fmt.Sprintf("go on with `atelier run %s%s --thread %s`", w.place.flagsAgain(), now.Agent, w.threadID)
}

// stopWait is how long a stop may take: a run's own five seconds, and a little more.
const stopWait = 8 * time.Second

// stop ends the thread's own runs, because ctx has ended.
func (w *watcher) stop(ctx context.Context) error {
	cause := context.Cause(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer cancel()
	now, _, err := w.look(ctx)
	if err == nil {
		err = post(ctx, w.client, "/studio/agents/"+url.PathEscape(now.Agent)+"/threads/"+url.PathEscape(w.threadID)+"/cancel", struct{}{})
	}
	if err != nil {
		return fmt.Errorf("%w, but the server could not be told, so the run was not stopped: %w", cause, err)
	}
	now, raw, err := w.look(ctx)
	if err == nil && w.place.json {
		err = printJSON(w.client, raw)
	}
	switch w.leavesWork = now.Status == "busy"; {
	case err != nil:
		return err
	case w.leavesWork && w.at.Purpose == working:
		return fmt.Errorf("stopped (%w), but its tasks go on in the background, until `kill %d` leaves them for the next start: %s", cause, w.at.PID, w.goOn(now))
	case w.leavesWork:
		return fmt.Errorf("stopped (%w), but its tasks go on: %s", cause, w.goOn(now))
	}
	return fmt.Errorf("stopped (%w), and what it had done is kept: %s", cause, w.goOn(now))
}

func (w *watcher) untilRest(ctx context.Context) error {
	for {
		now, _, err := w.look(ctx)
		if err != nil {
			return err
		}
		next := w.nextRun(now.Runs)
		for _, t := range slices.Backward(now.Tasks) {
			if progress := t.progress(); progress != w.tasks[t.ID] {
				w.tasks[t.ID] = progress
				w.say("· task %s %s: %s", t.ID, t.Agent, progress)
			}
		}
		switch {
		case slices.ContainsFunc(now.Requests, func(r request) bool { return r.Type == agent.ElicitationType }):
			return nil // A tool's form keeps its run active.
		case next != nil:
			err = w.stream(ctx, *next)
		case now.Status != "busy":
			return nil
		default:
			err = pause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// nextRun is the oldest that has started and has not been printed. JSON output prints none.
func (w *watcher) nextRun(runs []listedRun) *listedRun {
	for _, r := range slices.Backward(runs) {
		if !w.shown[r.ID] && r.Status != "pending" && !w.place.json {
			w.shown[r.ID] = true
			return &r
		}
	}
	return nil
}

// stream prints a run, and rejoins it if the connection breaks.
func (w *watcher) stream(ctx context.Context, r listedRun) error {
	for last := "-1"; ; {
		body, err := w.open(ctx, "GET /studio/agents/"+url.PathEscape(r.Agent)+"/runs/"+url.PathEscape(r.ID)+"/stream", nil, last)
		if _, gone := errors.AsType[usageError](err); gone { // rolled back
			return nil
		} else if err != nil {
			return err
		}
		ended := w.show(body, &last)
		if err := body.Close(); ended {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// event is what a terminal shows of one of the Studio API's.
type event struct {
	Event, Node string
	Data        struct {
		Namespace, Content, Error string
		MessageID                 string `json:"message_id"`
		InterruptID               string `json:"interrupt_id"`
		InterruptType             string `json:"interrupt_type"`
	}
}

// show prints a stream's frames, keeps the id of the last, and reports whether the run ended.
func (w *watcher) show(body io.Reader, last *string) (ended bool) {
	var id string
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return false
		}
		name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": "))
		if string(name) == "id" {
			id = string(value)
		}
		if string(name) != "data" {
			continue
		}
		var e event
		if json.Unmarshal(value, &e) != nil || e.Event == "done" { // [DONE] is no JSON
			return true
		}
		*last = id
		tool, isTool := strings.CutPrefix(e.Node, "tool:")
		switch own := e.Data.Namespace == ""; {
		case e.Event == "message_chunk" && own:
			w.write(e.Data.MessageID, e.Data.Content)
		case e.Event == "message_retry" && own:
			w.say("· that reply failed, and is asked for again: %s", e.Data.Error)
		case e.Event == "node_start" && isTool:
			w.say("· %s%s", strings.Repeat("  ", strings.Count(e.Data.Namespace, ":")), tool)
		case e.Event == "subagent_start":
			w.say("· %s%s works", strings.Repeat("  ", strings.Count(e.Data.Namespace, ":")), e.Node)
		case e.Event == "breakpoint_hit" && e.Data.InterruptType == agent.ElicitationType && !w.past[e.Data.InterruptID]:
			return true
		}
	}
}

// write adds to a reply, and leaves an empty line between two.
func (w *watcher) write(replyID, text string) {
	if text == "" {
		return
	}
	if replyID != w.replyID && w.replyID != "" {
		w.endLine()
		_, _ = fmt.Fprintln(w.stdout)
	}
	if replyID != w.replyID {
		w.replyID, w.reply = replyID, ""
	}
	w.reply, w.midLine = w.reply+text, !strings.HasSuffix(text, "\n")
	_, _ = fmt.Fprint(w.stdout, web.Revealed(text))
}

func (w *watcher) endLine() {
	if w.midLine {
		w.midLine = false
		_, _ = fmt.Fprintln(w.stdout)
	}
}

func (w *watcher) say(format string, args ...any) {
	if w.endLine(); !w.place.json {
		w.note(format, args...)
	}
}
