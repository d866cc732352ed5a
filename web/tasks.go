package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"atelier/engine"
)

// TaskList is rows of tasks, of which one may be opened.
type TaskList struct {
	// Rows are newest first.
	Rows   []engine.TaskDetail
	Opened OpenedTask
	// Effects are the opened task's, unless it is being corrected.
	Effects engine.ToolEffects
}

// OpenedTask is the task whose row shows its effects and offers to cancel, or else takes a correction.
type OpenedTask struct {
	ID         string
	Correcting bool
}

const correctingSuffix = ".correct"

// ParseOpenedTask reads the parameter of an address that names it.
func ParseOpenedTask(parameter string) (opened OpenedTask) {
	opened.ID, opened.Correcting = strings.CutSuffix(parameter, correctingSuffix)
	return opened
}

func (o OpenedTask) parameter() string {
	if o.Correcting {
		return o.ID + correctingSuffix
	}
	return o.ID
}

// taskPlace is where rows of tasks are shown.
type taskPlace struct {
	// thread is the thread whose page it is, and empty on the board.
	thread string
	// path is the address of the same view with a task opened, or with none.
	path func(OpenedTask) string
}

func (p Thread) taskPlace() taskPlace {
	return taskPlace{p.Thread.ID, func(opened OpenedTask) string {
		view := p.View
		view.Task = opened.parameter()
		return p.link(view)
	}}
}

// stepOf is empty for a task that is at none.
func stepOf(t engine.TaskDetail) string { return strings.Join(t.Step, ", ") }

// taskStatuses are the board's filters.
var taskStatuses = []struct {
	status engine.TaskStatus
	label  string
}{
	{engine.TaskRunning, "Running"},
	{engine.TaskWaiting, "Waiting"},
	{engine.TaskPending, "Queued"},
	{engine.TaskSuccess, "Succeeded"},
	{engine.TaskFailed, "Failed"},
	{engine.TaskTimedOut, "Timed out"},
	{engine.TaskCancelled, "Cancelled"},
}

// BoardView is the part of the task board's address that says what is shown.
type BoardView struct {
	Status engine.TaskStatus
	// Parent narrows the board to one thread's own tasks.
	Parent string
	Page   int
	Opened OpenedTask
}

// ParseBoardView reads a view from an address.
func ParseBoardView(query url.Values) BoardView {
	return BoardView{engine.TaskStatus(query.Get("status")), query.Get("parent"), parsePage(query), ParseOpenedTask(query.Get("manage"))}
}

func (v BoardView) query() url.Values {
	return url.Values{"status": {string(v.Status)}, "parent": {v.Parent}, "page": pageParameter(v.Page), "manage": {v.Opened.parameter()}}
}

func (v BoardView) path() string { return withQuery(TasksPath, v.query()) }

func (v BoardView) pagePath(number int) string {
	return BoardView{Status: v.Status, Parent: v.Parent, Page: number}.path()
}

func (v BoardView) taskPlace() taskPlace {
	return taskPlace{path: func(opened OpenedTask) string {
		v.Opened = opened
		return v.path()
	}}
}

// Board is a page of the tasks of all threads.
type Board struct {
	Nav    Nav
	View   BoardView
	Tasks  TaskList
	Paging Paging
	// Counts has the tasks of each status that the rest of the view chooses.
	Counts map[engine.TaskStatus]int
	// Parent is the thread that the view names, if it does.
	Parent           engine.Thread
	SlotsUsed, Slots int
}

// Document implements Page.
func (p Board) Document() templ.Component {
	return document("Tasks", livePath(TasksPath, p.View.query()), p.Nav.regions(TasksPath), board(p))
}

// Regions implements Page.
func (p Board) Regions() []Region {
	return append(p.Nav.regions(TasksPath), Region{"board", board(p)})
}

// Add puts tasks in their places among the rows, unless they are there.
func (l *TaskList) Add(tasks ...engine.TaskDetail) {
	for _, task := range tasks {
		if !slices.ContainsFunc(l.Rows, func(row engine.TaskDetail) bool { return row.ID == task.ID }) {
			l.Rows = append(l.Rows, task)
		}
	}
	slices.SortStableFunc(l.Rows, func(a, b engine.TaskDetail) int { return b.CreatedAt.Compare(a.CreatedAt) })
}
