package studioapi

import (
	"cmp"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/wire"
)

func (s *server) mountPrune() {
	wire.Route(s.router, "POST /studio/prune", "Delete old threads, or old runs' token events", s.prune)
}

// pruning gives ages, so that only the server's clock counts.
type pruning struct {
	Threads *float64 `json:"threads_older_than_seconds,omitempty"`
	Tokens  *float64 `json:"tokens_older_than_seconds,omitempty"`
	DryRun  bool     `json:"dry_run,omitempty"`
	Shrink  bool     `json:"shrink,omitempty"`
}

func (s *server) prune(c echo.Context, in pruning) (engine.Pruned, error) {
	threads, threadsErr := ago("threads_older_than_seconds", in.Threads)
	tokens, err := ago("tokens_older_than_seconds", in.Tokens)
	if err := cmp.Or(threadsErr, err); err != nil {
		return engine.Pruned{}, err
	}
	return s.engine.Prune(c.Request().Context(), engine.Pruning{ThreadsBefore: threads, TokensBefore: tokens, DryRun: in.DryRun, Shrink: in.Shrink})
}

// ago is zero for an age that was left out.
func ago(field string, seconds *float64) (time.Time, error) {
	const century = 100 * 365 * 24 * time.Hour // a Duration holds little more than two
	switch {
	case seconds == nil:
		return time.Time{}, nil
	case *seconds < 0:
		return time.Time{}, wire.Invalid(field, "%v is below 0", *seconds)
	}
	return time.Now().Add(-time.Duration(min(*seconds, century.Seconds()) * float64(time.Second))), nil
}
