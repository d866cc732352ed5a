package pages

import (
	"context"

	"atelier/web"
)

func (s *studio) mountTimeline() {}

func (s *studio) readTimeline(context.Context, *web.Thread) error { return nil }
