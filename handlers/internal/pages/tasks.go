package pages

import (
	"context"
	"errors"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

// How many tasks a list shows, and how many effects of one.
const (
	boardPage   = 50
	panelTasks  = 20
	taskEffects = 100
)

var liveStatuses = []engine.TaskStatus{engine.TaskPending, engine.TaskRunning, engine.TaskWaiting}

func (s *studio) liveTasks(ctx context.Context) (int, error) {
	counts, err := s.engine.CountTasks(ctx, engine.TaskQuery{Statuses: liveStatuses})
	return web.Total(counts), err
}

func (s *studio) board(ctx context.Context, c echo.Context) (_ web.Page, err error) {
	view := web.ParseBoardView(c.QueryParams())
	page := web.Board{View: view}
	page.SlotsUsed, page.Slots = s.engine.Slots()
	if page.Nav, err = s.nav(ctx); err != nil {
		return nil, err
	}
	if view.Parent != "" {
		if page.Parent, err = s.engine.Thread(ctx, view.Parent); err != nil {
			return nil, err
		}
	}
	query := engine.TaskQuery{ParentID: view.Parent, Limit: boardPage}
	if page.Counts, err = s.engine.CountTasks(ctx, query); err != nil {
		return nil, err
	}
	total := web.Total(page.Counts)
	if view.Status != "" {
		query.Statuses, total = []engine.TaskStatus{view.Status}, page.Counts[view.Status]
	}
	page.Paging = web.NewPaging(view.Page, boardPage, total)
	query.Offset = page.Paging.Offset()
	if page.Tasks.Rows, err = s.engine.FindTasks(ctx, query); err != nil {
		return nil, err
	}
	err = s.openTask(ctx, &page.Tasks, view.Opened)
	return page, err
}

// readTasks lists a thread's newest tasks. Those that have not ended have the first claim on the room.
func (s *studio) readTasks(ctx context.Context, page *web.Thread) error {
	query := engine.TaskQuery{ParentID: page.Thread.ID, Limit: panelTasks}
	counts, err := s.engine.CountTasks(ctx, query)
	if err != nil {
		return err
	}
	var list web.TaskList
	for _, query.Statuses = range [][]engine.TaskStatus{liveStatuses, {engine.TaskSuccess, engine.TaskFailed, engine.TaskTimedOut, engine.TaskCancelled}} {
		if query.Limit = panelTasks - len(list.Rows); query.Limit == 0 || len(counts) == 0 {
			break
		}
		found, err := s.engine.FindTasks(ctx, query)
		if err != nil {
			return err
		}
		list.Add(found...)
	}
	if err := s.openTask(ctx, &list, web.ParseOpenedTask(page.View.Task)); err != nil {
		return err
	}
	if page.Thread.ParentID != "" {
		own, err := s.engine.TaskDetail(ctx, page.Thread.ID)
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(list.Rows, func(t engine.TaskDetail) bool { return t.ID == own.ID })
		list.Rows = slices.Insert(others, 0, own)
	}
	page.Panels.Tasks, page.Panels.TaskCount = list, web.Total(counts)
	return nil
}

// openTask keeps an opened task in a list even once it has left the list's filter, as by being cancelled.
func (s *studio) openTask(ctx context.Context, list *web.TaskList, opened web.OpenedTask) error {
	if opened.ID == "" {
		return nil
	}
	task, err := s.engine.TaskDetail(ctx, opened.ID)
	if err == nil && !opened.Correcting {
		list.Effects, err = s.engine.ToolEffects(ctx, task.ID, engine.EffectQuery{Tasks: true, Limit: taskEffects})
	}
	if errors.Is(err, engine.ErrNotFound) { // It has been deleted, and the rest of the page still holds.
		return nil
	}
	list.Opened = opened
	list.Add(task)
	return err
}

func (s *studio) correct(ctx context.Context, f form) (outcome, error) {
	if _, err := s.engine.Task(ctx, f.subject); err != nil {
		return outcome{}, err
	}
	return s.send(ctx, f)
}

func (s *studio) cancel(ctx context.Context, f form) (outcome, error) {
	if _, err := s.engine.Task(ctx, f.subject); err != nil {
		return outcome{}, err
	}
	return s.stop(ctx, f)
}
