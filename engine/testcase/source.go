package testcase

import (
	"context"
	"errors"
	"time"

	"atelier/engine"
	"atelier/engine/internal/cases"
	"atelier/engine/llm"
)

// source is what a case is made from.
type source struct {
	// record has each large result whole, unless its Extra.SavedAs is still set.
	record  cases.Record
	origins map[string]engine.Origin
	// setOff has, for a task's request, when the task had last been given something to do.
	// That and not the time of asking says which message raises it in a case, which waits for the task.
	setOff map[string]time.Time
}

func readSource(ctx context.Context, eng *engine.Engine, threadID string) (s source, err error) {
	if s.record, err = cases.Read(ctx, eng, threadID); err != nil {
		return s, err
	}
	if s.origins, err = eng.Origins(ctx, threadID); err != nil {
		return s, err
	}
	for _, step := range s.record.Steps {
		if call := step.Call; call != nil && call.Result != nil && call.Result.Extra.SavedAs != "" {
			if call.Result, err = wholeResult(ctx, eng, call.ThreadID, *call.Result); err != nil {
				return s, err
			}
		}
	}
	s.setOff = map[string]time.Time{}
	for _, request := range s.record.Requests {
		if request.ThreadID == request.RootID {
			continue
		}
		runs, err := eng.Runs(ctx, request.ThreadID)
		if err != nil {
			return s, err
		}
		for _, run := range runs {
			if !run.CreatedAt.After(request.CreatedAt) {
				s.setOff[request.ID] = run.CreatedAt
			}
		}
	}
	return s, nil
}

// wholeResult puts a result's file in the place of its preview, if the thread still has it.
func wholeResult(ctx context.Context, eng *engine.Engine, threadID string, result llm.Message) (*llm.Message, error) {
	data, err := eng.ReadFile(ctx, threadID, result.Extra.SavedAs)
	if errors.Is(err, engine.ErrNotFound) || errors.Is(err, engine.ErrInvalid) {
		return &result, nil
	}
	result.Text, result.Extra.SavedAs = string(data), ""
	return &result, err
}
