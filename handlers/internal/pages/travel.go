package pages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/llm"
	"atelier/web"
)

// How much of each list time travel shows.
const (
	historyPage    = 50
	lastingEffects = 20
	againEffects   = 100
)

func (s *studio) mountTravel() {
	s.get("threads/:id/state.json", s.showState)
	s.get("threads/:id/edit", s.openEdit)
	s.page("threads/:id/compare", s.compare)
	s.post("threads/:id/fork", s.fork)
	s.post("threads/:id/switch", s.switchBranch)
}

// readTravel reads what a page shows of its thread's past, whenever the log grows.
func (s *studio) readTravel(ctx context.Context, page *web.Thread) (err error) {
	id, view, travel := page.Thread.ID, page.View, &page.Travel
	if view.Checkpoint != "" {
		if err := s.readPast(ctx, id, view, travel); err != nil {
			return err
		}
	}
	if kind := view.History.Fork.Kind; view.Tab == web.StateTab || kind == web.ForkMessage || kind == web.ForkState {
		if err := s.readState(ctx, id, view.Checkpoint, travel); err != nil {
			return err
		}
	}
	switch {
	case view.Tab == web.HistoryTab:
		travel.Tree, err = s.engine.Tree(ctx, id, engine.TreeQuery{Page: view.History.Page, Around: view.Checkpoint, Size: historyPage})
		travel.Branches = travel.Tree.Branches
	case view.Checkpoint != "":
		travel.Branches = travel.Place.Branches
	default:
		travel.Branches, err = s.engine.Branches(ctx, id)
	}
	return err
}

func (s *studio) readState(ctx context.Context, id, checkpoint string, travel *web.Travel) (err error) {
	travel.Snapshot, err = s.engine.Snapshot(ctx, id, checkpoint)
	saved := travel.Snapshot
	if err == nil && checkpoint == "" && saved.ID != "" {
		saved, err = s.engine.Snapshot(ctx, id, saved.ID)
	}
	travel.Saved = saved.State
	return err
}

// readPast reads the chosen checkpoint.
func (s *studio) readPast(ctx context.Context, id string, view web.View, travel *web.Travel) (err error) {
	if travel.Place, err = s.engine.Place(ctx, id, view.Checkpoint); err != nil {
		return err
	}
	if travel.Models = s.engine.Models(); view.Tab != web.HistoryTab {
		return nil
	}
	if travel.Changes, err = s.engine.Changes(ctx, id, view.Checkpoint); err != nil || travel.Place.Prompt == "" {
		return err
	}
	before, beforeErr := s.engine.Prompt(ctx, travel.Place.EarlierPrompt)
	after, err := s.engine.Prompt(ctx, travel.Place.Prompt)
	travel.Prompts = []engine.Prompt{before, after}
	return errors.Join(beforeErr, err)
}

// readLasting reads what a fork at the chosen checkpoint would not undo, which tasks add to.
func (s *studio) readLasting(ctx context.Context, page *web.Thread) (err error) {
	id, checkpoint, travel := page.Thread.ID, page.View.Checkpoint, &page.Travel
	if checkpoint == "" {
		return nil
	}
	if travel.Effects, err = s.engine.ToolEffects(ctx, id, engine.EffectQuery{After: checkpoint, Tasks: true, Limit: lastingEffects}); err != nil {
		return err
	}
	if travel.Repeats, err = s.engine.Repeats(ctx, id, checkpoint, againEffects); err != nil {
		return err
	}
	travel.Tasks, err = s.engine.TasksSince(ctx, id, checkpoint)
	return err
}

func (s *studio) showState(c echo.Context) error {
	snapshot, err := s.engine.Snapshot(c.Request().Context(), c.Param("id"), c.QueryParam("checkpoint"))
	if err != nil {
		return err
	}
	return c.JSONPretty(http.StatusOK, snapshot.State, "  ")
}

// openEdit rewinds the page to where a message arrived, with the form that edits it.
func (s *studio) openEdit(c echo.Context) error {
	id, view := c.Param("id"), web.ParseView(c.QueryParams())
	arrival, err := s.engine.Arrival(c.Request().Context(), id, view.Checkpoint, view.History.Fork.Subject)
	if err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, web.EditPath(id, view, arrival, view.History.Fork.Subject))
}

func (s *studio) compare(ctx context.Context, c echo.Context) (_ web.Page, err error) {
	id := c.Param("id")
	page := web.Comparison{Entries: web.ParseView(c.QueryParams()).Entries}
	var numbers [2]int
	for i, side := range []string{"left", "right"} {
		if numbers[i], err = branchNumber(c.QueryParam(side)); err != nil {
			return nil, err
		}
	}
	if page.Comparison, err = s.engine.Compare(ctx, id, numbers, page.Entries); err != nil {
		return nil, err
	}
	page.Branches = page.Comparison.Branches
	if page.Thread, err = s.engine.Thread(ctx, id); err != nil {
		return nil, err
	}
	page.Nav, err = s.nav(ctx)
	return page, err
}

func branchNumber(text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0, unprocessable(fmt.Sprintf("%q is not the number of a branch. Choose one above the thread's message box.", text))
	}
	return number, nil
}

func (s *studio) fork(ctx context.Context, f form) (outcome, error) {
	fork, errorID, err := decodeFork(f)
	if err != nil {
		return outcome{}, fieldError{errorID, err}
	}
	if _, err = s.engine.Fork(ctx, f.subject, fork); errorID != "" && errors.Is(err, engine.ErrInvalid) {
		err = fieldError{errorID, err}
	}
	return toPresent(f, web.Forked), err
}

// decodeFork also returns the id of the error beside the field that a refusal would be about.
func decodeFork(f form) (fork engine.Fork, errorID string, err error) {
	fork.Checkpoint, errorID = f.text("checkpoint"), web.ForkFieldError
	switch web.ForkKind(f.text("kind")) {
	case web.ForkInput:
		fork.Input = &engine.Input{Text: cmp.Or(f.text("starter"), f.text("text"))}
	case web.ForkModel:
		fork.Models = map[string]string{f.text("agent"): strings.TrimSpace(f.text("model"))}
	case web.ForkState:
		fork.Values = map[string]json.RawMessage{}
		fork.Values[f.text("subject")], err = parseJSON(f.text("value"))
	case web.ForkMessage:
		fork.Message = &engine.MessageEdit{ID: f.text("subject"), Text: f.text("text")}
		if !f.values.Has("calls") {
			break
		}
		if fork.Message.ToolCalls, err = parseToolCalls(f.text("calls")); err != nil || len(fork.Message.ToolCalls) > 0 {
			errorID = web.ForkCallsError
		}
	default:
		errorID = ""
	}
	return fork, errorID, err
}

func parseToolCalls(text string) ([]llm.ToolCall, error) {
	calls := []llm.ToolCall{}
	if strings.TrimSpace(text) == "" {
		return calls, nil
	}
	value, err := parseJSON(text)
	if err == nil && (json.Unmarshal(value, &calls) != nil || calls == nil) {
		err = unprocessable(`Write a list of calls, as in [{"name": "search", "args": {"query": "tea"}}], or [] for none.`)
	}
	return calls, err
}

func (s *studio) switchBranch(ctx context.Context, f form) (outcome, error) {
	number, err := branchNumber(f.text("branch"))
	if err != nil {
		return outcome{}, err
	}
	return toPresent(f, web.Switched), s.engine.SwitchBranch(ctx, f.subject, number)
}

// toPresent leads to the thread's present, on the tab that the form was sent from.
func toPresent(f form, note web.Note) outcome {
	var view web.View
	if f.page != nil {
		view = web.ParseView(f.page.Query())
	}
	return outcome{threadID: f.subject, next: web.PresentPath(f.subject, view, note)}
}
