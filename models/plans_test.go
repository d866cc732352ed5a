package models

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
)

// explainer is a connection that collects the plan of each query.
type explainer struct {
	gorm.ConnPool
	t     *testing.T
	steps []string
}

func (e *explainer) explain(ctx context.Context, query string, args []any) {
	rows, err := e.ConnPool.QueryContext(ctx, "EXPLAIN QUERY PLAN "+query, args...)
	require.NoError(e.t, err)
	defer func() { require.NoError(e.t, errors.Join(rows.Err(), rows.Close())) }()
	for rows.Next() {
		var id, parent, unused int
		var step string
		require.NoError(e.t, rows.Scan(&id, &parent, &unused, &step))
		e.steps = append(e.steps, step)
	}
}

func (e *explainer) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	e.explain(ctx, query, args)
	return e.ConnPool.QueryContext(ctx, query, args...)
}

func (e *explainer) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	e.explain(ctx, query, args)
	return e.ConnPool.QueryRowContext(ctx, query, args...)
}

func failure[Result any](_ Result, err error) error { return err }

// The plans are those of a file of any size, since Atelier gathers no statistics.
func TestEveryListUsesAnIndex(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "a.db"))
	defer func() { require.NoError(t, db.Close()) }()
	pending, root, task := []string{"pending"}, &Thread{ID: 7}, &Thread{ID: 8, ParentID: 7}
	threads := func(f ThreadFilter) func(Reader) error {
		return func(r Reader) error { return failure(r.RootThreads(f, 50)) }
	}
	requests := func(f RequestFilter, order RequestOrder) func(Reader) error {
		return func(r Reader) error { return failure(r.Requests(f, order, 0, 50)) }
	}
	tasks := func(f TaskFilter) func(Reader) error {
		return func(r Reader) error { return errors.Join(failure(r.FindTasks(f, 0, 50)), failure(r.CountTasks(f))) }
	}
	for _, list := range []struct {
		name, index string
		query       func(Reader) error
	}{
		{"threads", "threads_by_parent", threads(ThreadFilter{})},
		{"older threads of an agent", "threads_by_parent", threads(ThreadFilter{Agent: "a", Status: "idle", Before: 900})},
		{"a search of threads", "payloads_by_thread", threads(ThreadFilter{Words: []string{"cedar"}})},
		{"the count of unseen threads", "threads_unseen", func(r Reader) error { return failure(r.CountUnseen()) }},
		{"the inbox", "requests_by_status", requests(RequestFilter{Statuses: pending}, OldestRequest)},
		{"one kind in the inbox", "requests_by_kind", requests(RequestFilter{Statuses: pending, Kind: "review"}, NewestRequest)},
		{"the inbox's counts", "requests_by_kind", func(r Reader) error { return failure(r.CountRequests(RequestFilter{Statuses: pending})) }},
		{"the inbox's total", "requests_by_", func(r Reader) error { return failure(r.CountPendingRequests()) }},
		{"decisions", "requests_by_closing", requests(RequestFilter{Statuses: []string{"answered", "cancelled"}}, LastClosed)},
		{"a thread's requests", "requests_by_root", requests(RequestFilter{Statuses: pending, Under: root}, OldestRequest)},
		{"a task's requests", "requests_by_thread", requests(RequestFilter{Statuses: pending, Under: task}, OldestRequest)},
		{"tasks", "threads_tasks", tasks(TaskFilter{})},
		{"running tasks", "threads_by_task_status", tasks(TaskFilter{Statuses: []string{"running"}})},
		{"a thread's tasks", "threads_by_parent", tasks(TaskFilter{ParentID: 7})},
		{"a thread's runs", "runs_by_thread", func(r Reader) error {
			return failure(r.FindRuns(RunFilter{ThreadID: 7, Causes: []string{"input"}}, 50, 0))
		}},
		{"history", "PRIMARY KEY (thread_id=?", func(r Reader) error { return failure(r.History(7, 900, 50)) }},
		{"events", "PRIMARY KEY (thread_id=?", func(r Reader) error { return failure(r.Events(7, 900, 50)) }},
		{"a schedule's firings", "firings_by_schedule", func(r Reader) error { return failure(r.Firings("a", "nightly", 50)) }},
	} {
		t.Run(list.name, func(t *testing.T) {
			session := db.readers.WithContext(t.Context())
			plans := &explainer{ConnPool: session.Statement.ConnPool, t: t}
			session.Statement.ConnPool = plans
			require.NoError(t, list.query(readerOf(session)))
			assert.Contains(t, strings.Join(plans.steps, "\n"), list.index)
			for _, step := range plans.steps {
				// A partial index holds only the list's rows, and tree is a thread's own tasks.
				if strings.HasPrefix(step, "SCAN") || strings.Contains(step, "AUTOMATIC") {
					assert.Regexp(t, `^SCAN (tree|CONSTANT ROW|threads USING INDEX threads_(unseen|tasks))$`, step)
				}
			}
		})
	}
}
