package pages

import (
	"context"

	"atelier/web"
)

func (s *studio) runSchedule(ctx context.Context, f form) (outcome, error) {
	run, err := s.engine.RunSchedule(ctx, f.subject, f.text("schedule"))
	return outcome{threadID: run.ThreadID, next: web.ThreadPath(run.ThreadID)}, err
}
