package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"atelier/models"
)

// titleLength bounds a title, in characters.
const titleLength = 80

const maxSearch = 400

// NewThread describes a thread to create.
type NewThread struct {
	// ID may have up to 64 letters, digits, hyphens and underscores. The default is a new UUID.
	ID string
	// Agent may be left for the first input to name.
	Agent    string
	Metadata map[string]json.RawMessage
}

// CreateThread makes an empty thread. Start makes one together with its first run.
func (e *Engine) CreateThread(ctx context.Context, spec NewThread) (Thread, error) {
	if _, err := e.Agent(spec.Agent); err != nil && spec.Agent != "" {
		return Thread{}, err
	}
	t := models.Thread{UUID: spec.ID, Agent: spec.Agent}
	if err := e.write(ctx, func(c *change) error { return c.createThread(&t, spec.Metadata) }); err != nil {
		return Thread{}, err
	}
	return threadOf(t)
}

var threadIDPattern = regexp.MustCompile(`^[\w-]{1,64}$`)

// createThread keeps the UUID that t has, if it is free.
func (c *change) createThread(t *models.Thread, metadata map[string]json.RawMessage) error {
	if t.UUID == "" {
		t.UUID = uuid.NewString()
	} else if !threadIDPattern.MatchString(t.UUID) {
		return invalid("%q cannot be a thread's id: use up to 64 letters, digits, hyphens and underscores", oneLine(t.UUID, titleLength))
	} else if _, err := c.ThreadByUUID(t.UUID); !errors.Is(err, models.ErrNotFound) {
		return cmp.Or(err, conflict("there is already a thread %q: use it, or choose another id", t.UUID))
	}
	data, err := encodeMetadata(metadata)
	if err != nil {
		return err
	}
	t.Metadata, t.Status, t.Decision = cmp.Or(data, "{}"), string(ThreadIdle), string(NeverAsked)
	t.Owner, t.Created, t.Updated = c.caller.owner(), models.Now(), models.Now()
	c.signalAll()
	return c.CreateThread(t)
}

// Thread returns a thread, which may be a task's.
func (e *Engine) Thread(ctx context.Context, id string) (thread Thread, _ error) {
	err := e.view(ctx, id, func(r models.Reader, row models.Thread) (err error) {
		thread, err = threadWithParent(r, row)
		return err
	})
	return thread, err
}

func threadWithParent(r models.Reader, row models.Thread) (Thread, error) {
	thread, err := threadOf(row)
	if err != nil || row.ParentID == 0 {
		return thread, err
	}
	parent, err := r.Thread(row.ParentID)
	thread.ParentID = parent.UUID
	return thread, err
}

// ThreadQuery chooses threads. Its zero value chooses all.
type ThreadQuery struct {
	Agent  string
	Status ThreadStatus
	Unseen bool
	// Search holds words, each of which must be the thread's id, or occur in any
	// case in its title, its agent's name or a message other than a tool's result.
	Search string
	// Before is the last thread of the previous page.
	Before string
	Limit  int
}

// Threads returns threads that are not tasks, newest first.
func (e *Engine) Threads(ctx context.Context, query ThreadQuery) ([]Thread, error) {
	r := e.db.Read(ctx)
	if len(query.Search) > maxSearch {
		return nil, invalid("the search has more than %d bytes: use a few words", maxSearch)
	}
	var before models.Thread
	if query.Before != "" {
		var err error
		if before, err = findThread(r, query.Before); err != nil {
			return nil, err
		}
	}
	rows, err := r.RootThreads(models.ThreadFilter{
		Agent: query.Agent, Status: string(query.Status), Unseen: query.Unseen, Words: strings.Fields(query.Search), Before: before.ID,
	}, query.Limit)
	if err != nil {
		return nil, err
	}
	return convert(rows, threadOf)
}

// CountUnseen counts the threads that are Unseen.
func (e *Engine) CountUnseen(ctx context.Context) (int, error) { return e.db.Read(ctx).CountUnseen() }

// MarkSeen records that a person has looked at a thread.
func (e *Engine) MarkSeen(ctx context.Context, threadID string) error {
	return e.amend(ctx, threadID, func(c *change, t models.Thread) error { return c.SetSeen(t.ID) })
}

// RenameThread gives a thread a title, of up to 80 characters.
func (e *Engine) RenameThread(ctx context.Context, threadID, title string) error {
	line := oneLine(title, titleLength+1)
	switch {
	case line == "":
		return invalid("the title is empty: write one")
	case line != oneLine(title, titleLength):
		return invalid("the title has more than %d characters: shorten it", titleLength)
	}
	return e.amend(ctx, threadID, func(c *change, t models.Thread) error { return c.SetTitle(t.ID, line) })
}

// amend changes something of a thread that lists show.
func (e *Engine) amend(ctx context.Context, threadID string, fn func(*change, models.Thread) error) error {
	return e.write(ctx, func(c *change) error {
		t, err := findThread(c.Reader, threadID)
		if err != nil {
			return err
		}
		c.signalAll()
		return fn(c, t)
	})
}

func threadOf(row models.Thread) (Thread, error) {
	thread := Thread{
		ID: row.UUID, Agent: row.Agent, Title: row.Title, Status: ThreadStatus(row.Status), Unseen: row.Unseen, Schedule: row.Schedule,
		CreatedAt: row.Created.Time(), UpdatedAt: row.Updated.Time(),
	}
	if thread.Status == ThreadFailed {
		thread.Error, thread.TimedOut = row.Error, RunStatus(row.Outcome) == RunTimedOut
	}
	var err error
	thread.Context, err = decodeContext(row.Context)
	return thread, errors.Join(err, json.Unmarshal([]byte(row.Metadata), &thread.Metadata))
}

// oneLine returns the start of a text, in at most limit characters on one line.
func oneLine(text string, limit int) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > limit {
		return strings.TrimSpace(string(line[:limit-1])) + "…"
	}
	return string(line)
}
