package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"atelier/models"
)

// Pruning says what to delete. A time that is zero deletes nothing of its kind.
type Pruning struct {
	// ThreadsBefore deletes each root thread, with its tasks and forks, if none of them
	// has changed since. It spares one with an unfinished run, a pending request, a
	// task that has not ended or a delivery that has yet to be sent.
	ThreadsBefore time.Time
	// TokensBefore deletes the token events of the runs that had ended by then, except each
	// reply's first. The replies stay. It spares a run whose request is pending, and one
	// that belongs to, or started, a task that has not ended.
	TokensBefore time.Time
	// DryRun only counts.
	DryRun bool
	// Shrink has even a large file rewritten to give its space back, though all writes wait for that.
	Shrink bool
}

// Pruned is what a pruning has deleted, or would delete.
type Pruned struct {
	// Threads counts root threads, and Tasks those below them.
	Threads int `json:"threads"`
	Tasks   int `json:"tasks"`
	// Spared counts the root threads that are old enough but in use.
	Spared int `json:"spared_threads"`
	// TokenEvents are those of Runs, in threads that stay.
	TokenEvents int `json:"token_events"`
	Runs        int `json:"runs"`
	// BytesBefore and BytesAfter are the size of the file with its write-ahead log.
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
	// NotShrunk says why the space was not given back, if it was not, and what to do.
	NotShrunk string `json:"not_shrunk_reason"`
}

const (
	prunePage = 512
	// pruneTurn is how long one of a pruning's writes goes on taking more, while others wait.
	pruneTurn = 20 * time.Millisecond
)

// Prune deletes by age while runs go on, and gives the space back to the disk. It
// keeps the store and the schedules' records. After an error, what it had deleted
// stays deleted, and every thread is either whole or gone.
func (e *Engine) Prune(ctx context.Context, what Pruning) (Pruned, error) {
	if e.readOnly && !what.DryRun {
		return Pruned{}, conflict("the database was opened only for reading: open it without ReadOnly")
	}
	return e.prune(ctx, what)
}

// PruneFile is Prune without an engine. It is ErrInUse for a file that one has.
// It resumes no run, and so needs no agents.
func PruneFile(ctx context.Context, db string, what Pruning) (Pruned, error) {
	if _, err := os.Stat(db); errors.Is(err, fs.ErrNotExist) && CheckDB(db) == nil && !SharedDB(db) {
		return Pruned{}, notFound("there is no database at %s: check the path", db)
	}
	e, err := Open(ctx, Config{DB: db, ReadOnly: true, prunes: !what.DryRun})
	if err != nil {
		return Pruned{}, err
	}
	what.Shrink = true // nothing waits for it
	done, err := e.prune(ctx, what)
	return done, errors.Join(err, e.Close())
}

// pruner finds what is old with a reader, and checks each find again in the write that deletes it.
type pruner struct {
	Pruning
	engine *Engine
	done   Pruned
	// gone holds the threads that a dry run would have deleted.
	gone map[int64]bool
}

func (e *Engine) prune(ctx context.Context, what Pruning) (Pruned, error) {
	if what.ThreadsBefore.IsZero() && what.TokensBefore.IsZero() {
		return Pruned{}, invalid("nothing is named to prune: give an age for threads, for tokens or for both")
	}
	before, err := e.db.Read(ctx).Space()
	if err != nil {
		return Pruned{}, err
	}
	p := &pruner{Pruning: what, engine: e, gone: map[int64]bool{}, done: Pruned{BytesBefore: before.OnDisk}}
	for _, step := range []func(context.Context) error{p.threads, p.tokens, p.prompts, p.shrink} {
		if err := step(ctx); err != nil {
			return Pruned{}, fmt.Errorf("pruning stopped, and can be repeated: %w", err)
		}
	}
	return p.done, nil
}

func (p *pruner) write(ctx context.Context, fn func(*change) error) error {
	return p.engine.db.Write(ctx, func(tx *models.Tx) error { return fn(&change{Tx: tx, engine: p.engine}) })
}

// inTurns applies fn to each item, in writes short enough to let runs go on between them.
func inTurns[T any](ctx context.Context, p *pruner, items []T, fn func(*change, T) error) (err error) {
	for err == nil && len(items) > 0 {
		err = p.write(ctx, func(c *change) error {
			for began := time.Now(); len(items) > 0 && time.Since(began) < pruneTurn; items = items[1:] {
				if err := fn(c, items[0]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

func (p *pruner) threads(ctx context.Context) error {
	r := p.engine.db.Read(ctx)
	for last := int64(0); !p.ThreadsBefore.IsZero(); {
		roots, err := r.OldRoots(models.At(p.ThreadsBefore), last, prunePage)
		if err != nil || len(roots) == 0 {
			return err
		}
		last = roots[len(roots)-1]
		var spent []int64
		for _, root := range roots {
			tree, err := p.spentTree(r, root)
			switch {
			case err != nil:
				return err
			case len(tree) == 0:
			case p.DryRun:
				p.done.Threads, p.done.Tasks = p.done.Threads+1, p.done.Tasks+len(tree)-1
				for _, member := range tree {
					p.gone[member.ID] = true
				}
			default:
				spent = append(spent, root)
			}
		}
		if err := inTurns(ctx, p, spent, p.deleteTree); err != nil {
			return err
		}
	}
	return nil
}

// spentTree returns a root thread's tree if it may go, and counts one that is spared.
func (p *pruner) spentTree(r models.Reader, root int64) ([]models.TreeMember, error) {
	tree, err := r.TreeMembers(root)
	if err != nil || slices.ContainsFunc(tree, func(m models.TreeMember) bool { return m.Updated >= models.At(p.ThreadsBefore) }) {
		return nil, err
	}
	if slices.ContainsFunc(tree, func(m models.TreeMember) bool { return m.Working || m.Asking || m.Sending }) {
		p.done.Spared++
		return nil, nil
	}
	return tree, nil
}

func (p *pruner) deleteTree(c *change, root int64) error {
	tree, err := p.spentTree(c.Reader, root)
	if err != nil || len(tree) == 0 {
		return err
	}
	p.done.Threads, p.done.Tasks = p.done.Threads+1, p.done.Tasks+len(tree)-1
	c.signalAll()
	for _, member := range tree {
		c.signal(topic{aboutThread, member.UUID})
	}
	return c.DeleteTree(root)
}

func (p *pruner) tokens(ctx context.Context) error {
	r := p.engine.db.Read(ctx)
	for last := (models.Stretch{}); !p.TokensBefore.IsZero(); {
		stretches, err := r.Stretches(last, prunePage)
		if err != nil || len(stretches) == 0 {
			return err
		}
		last = stretches[len(stretches)-1]
		var spent []models.Stretch
		for _, s := range stretches {
			if s.Ended >= models.At(p.TokensBefore) || p.gone[s.ThreadID] {
				continue
			}
			switch count, err := unlessInUse(r, s, r.CountLaterTokens); {
			case err != nil:
				return err
			case p.DryRun:
				p.countTokens(count)
			case count > 0:
				spent = append(spent, s)
			}
		}
		err = inTurns(ctx, p, spent, func(c *change, s models.Stretch) error {
			count, err := unlessInUse(c.Reader, s, c.DeleteLaterTokens)
			p.countTokens(count)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func unlessInUse(r models.Reader, s models.Stretch, fn func(models.Stretch) (int, error)) (int, error) {
	if inUse, err := r.StretchInUse(s); err != nil || inUse {
		return 0, err
	}
	return fn(s)
}

func (p *pruner) countTokens(ofRun int) {
	p.done.TokenEvents, p.done.Runs = p.done.TokenEvents+ofRun, p.done.Runs+min(ofRun, 1)
}

// prompts deletes those that only deleted threads named. One in the engine's cache
// stays, since a run may have found it stored and be about to name it.
func (p *pruner) prompts(ctx context.Context) error {
	if p.DryRun || p.ThreadsBefore.IsZero() {
		return nil
	}
	// The margin is for a commit that was under way as the search began.
	since := models.At(time.Now().Add(-time.Minute))
	unused, err := p.engine.db.Read(ctx).UnusedPrompts()
	if unused = slices.DeleteFunc(unused, p.engine.prompts.Contains); err != nil || len(unused) == 0 {
		return err
	}
	return p.write(ctx, func(c *change) error {
		named, err := c.PromptsUsedSince(since)
		if err != nil {
			return err
		}
		slices.Sort(named)
		return c.DeletePrompts(slices.DeleteFunc(unused, func(hash string) bool {
			_, found := slices.BinarySearch(named, hash)
			return found || c.engine.prompts.Contains(hash)
		}))
	})
}
