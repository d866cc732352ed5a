package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// stepMessages bounds Step.Messages.
const stepMessages = 8

// Step is a checkpoint with what led to it.
type Step struct {
	Checkpoint
	// Branch is the number of its branch, and Aside says that it does not lead to the present.
	Branch int
	Aside  bool
	// Ran has the calls that ended in it. Input and forks have none.
	Ran []graph.Target
	// Messages are the last few that it added or changed.
	Messages []llm.Message
	// Keys are the other state keys that it changed, and Files the paths.
	Keys, Files []string
	// Prompt is the hash of its reply's prompt, and EarlierPrompt that of the
	// agent's reply before, on any branch. Both are empty unless they differ.
	Prompt, EarlierPrompt string
}

// Tree is one page of a thread's checkpoints, with all of its branches.
type Tree struct {
	// Steps are newest first.
	Steps       []Step
	Branches    []Branch
	Page, Pages int
	// Runs are those from the oldest step's to the newest's, and EarlierRuns counts those before them.
	Runs        []Run
	EarlierRuns int
}

// TreeQuery chooses a page of a Tree.
type TreeQuery struct {
	// Page counts from 1, the newest. If it is 0, the page is the one with the checkpoint Around, or else the first.
	Page   int
	Around string
	// Size is the most steps on a page: at least 1.
	Size int
}

// Tree returns a page of a thread's history, for drawing.
func (e *Engine) Tree(ctx context.Context, threadID string, query TreeQuery) (tree Tree, _ error) {
	size := int64(max(1, query.Size))
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		if query.Page == 0 && query.Around != "" {
			around, err := findCheckpoint(r, t.ID, query.Around)
			if err != nil {
				return err
			}
			query.Page = int((t.LastCheckpoint-around.Number)/size) + 1
		}
		tree.Pages = int((t.LastCheckpoint + size - 1) / size)
		tree.Page = max(1, min(query.Page, tree.Pages))
		upTo := t.LastCheckpoint - int64(tree.Page-1)*size
		rows, err := r.History(t.ID, upTo, int(size))
		if err != nil {
			return err
		}
		if tree.Branches, err = branchesOf(r, t); err != nil {
			return err
		}
		// A rollback leaves a gap in the numbers, and so a short page.
		rows = slices.DeleteFunc(rows, func(row models.HistoryEntry) bool { return row.Number <= upTo-size })
		if tree.Steps, err = stepsOf(r, t, tree.Branches, rows); err != nil || len(rows) == 0 {
			return err
		}
		byRun := func(a, b models.HistoryEntry) int { return cmp.Compare(a.RunID, b.RunID) }
		runs, earlier, err := r.RunsBetween(t.ID, slices.MinFunc(rows, byRun).RunID, slices.MaxFunc(rows, byRun).RunID)
		for _, run := range runs {
			tree.Runs = append(tree.Runs, runOf(t.UUID, run))
		}
		tree.EarlierRuns = int(earlier)
		return err
	})
	return tree, err
}

// stepsOf describes checkpoints that follow each other, newest first.
func stepsOf(r models.Reader, t models.Thread, branches branchList, rows []models.HistoryEntry) ([]Step, error) {
	var starts []int64
	for _, row := range rows {
		if durable.Source(row.Source) == durable.SourceStep {
			starts = append(starts, row.Parent)
		}
	}
	parents, parentsErr := r.CheckpointsByNumber(t.ID, starts)
	calls, err := r.CallsOf(t.ID, starts)
	if err := errors.Join(parentsErr, err); err != nil {
		return nil, err
	}
	steps := make([]Step, len(rows))
	prompts := map[string]string{} // each agent's latest
	for i, row := range slices.Backward(rows) {
		step := &steps[i]
		step.Branch, step.Aside = branches.of(row.Branch).Number, !branches.leadsTo(branches.current(), row.Checkpoint)
		if step.Checkpoint, err = checkpointOf(t, row); err != nil {
			return nil, err
		}
		if err := step.readEffect(r, t, row.Effect); err != nil {
			return nil, err
		}
		at := slices.IndexFunc(parents, func(p models.Checkpoint) bool { return p.Number == row.Parent })
		if at < 0 || step.Source != SourceStep {
			continue
		}
		if err := json.Unmarshal([]byte(parents[at].Next), &step.Ran); err != nil {
			return nil, err
		}
		call := slices.IndexFunc(calls, func(c models.Call) bool { return c.Checkpoint == row.Parent && notedPrompt(c) != "" })
		if call < 0 || len(step.Messages) == 0 { // a summary has a prompt of its own
			continue
		}
		earlier, known := prompts[row.Agent]
		if !known {
			reply, err := r.ReplyBefore(t.ID, row.Parent, row.Agent)
			if err != nil && !errors.Is(err, models.ErrNotFound) {
				return nil, err
			}
			earlier = notedPrompt(reply)
		}
		if prompts[row.Agent] = notedPrompt(calls[call]); earlier != "" && earlier != prompts[row.Agent] {
			step.Prompt, step.EarlierPrompt = prompts[row.Agent], earlier
		}
	}
	return steps, nil
}

func notedPrompt(call models.Call) string {
	var progress durable.Progress
	if !strings.Contains(call.Progress, `"prompt"`) || json.Unmarshal([]byte(call.Progress), &progress) != nil {
		return ""
	}
	return progress.Notes["prompt"]
}

func (s *Step) readEffect(r models.Reader, t models.Thread, effect string) error {
	writes, err := storedWrites(effect)
	if err != nil {
		return err
	}
	for _, w := range writes {
		list, name := &s.Keys, w.Key
		if w.Key == agent.Files.Name() && w.ID != "" {
			list, name = &s.Files, w.ID
		}
		if name != agent.Messages.Name() && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	}
	update, err := decodeKey(r, t, effect, agent.Messages.Name(), stepMessages)
	s.Messages, _ = agent.Messages.Get(graph.State{}.With(update)) // a graph of one's own may keep something else there
	return err
}

// Place is a step among its neighbours.
type Place struct {
	Step
	// Previous and Next are the checkpoints beside it, a subagent's included, or
	// empty at an end. From one that leads to the present, Next does too.
	Previous, Next string
	Branches       []Branch
}

// Place returns where a checkpoint is in its thread's history.
func (e *Engine) Place(ctx context.Context, threadID, checkpointID string) (place Place, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		row, err := findCheckpoint(r, t.ID, checkpointID)
		if err != nil {
			return err
		}
		branches, branchesErr := branchesOf(r, t)
		rows, err := r.History(t.ID, row.Number, 1)
		if err := errors.Join(branchesErr, err); err != nil {
			return err
		}
		steps, err := stepsOf(r, t, branches, rows)
		if err != nil {
			return err
		}
		own := branches.of(row.Branch)
		place = Place{Step: steps[0], Branches: branches, Previous: own.From.ID}
		if row.Number != own.key {
			before, err := r.CheckpointBefore(t.ID, own.key, row.Number)
			if place.Previous = before.UUID; err != nil && !errors.Is(err, models.ErrNotFound) {
				return err
			}
		}
		onward := own
		for _, b := range branches.line(branches.current()) {
			if b.from == row.Number {
				onward = b
			}
		}
		after, err := r.CheckpointAfter(t.ID, onward.key, row.Number)
		if place.Next = after.UUID; errors.Is(err, models.ErrNotFound) {
			return nil
		}
		return err
	})
	return place, err
}

// Changes returns what a checkpoint changed in the state. Inside a subagent,
// that includes what the step did to the thread's files.
func (e *Engine) Changes(ctx context.Context, threadID, checkpointID string) (changes []graph.Change, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		row, err := findCheckpoint(r, t.ID, checkpointID)
		if err != nil {
			return err
		}
		var parent models.Checkpoint
		var before graph.State
		if row.Parent != 0 {
			if parent, err = r.Checkpoint(t.ID, row.Parent); err != nil {
				return err
			}
			if before, err = e.stateAt(r, t, parent); err != nil {
				return err
			}
		}
		after, err := e.stateAt(r, t, row)
		if changes = graph.Diff(before, after); err != nil || row.Namespace == "" || durable.Source(row.Source) != durable.SourceStep {
			return err
		}
		filesBefore, beforeErr := e.filesAt(r, t, parent.UUID)
		filesAfter, err := e.filesAt(r, t, row.UUID)
		changes = append(changes, graph.Diff(filesBefore, filesAfter)...)
		return errors.Join(beforeErr, err)
	})
	return changes, err
}
