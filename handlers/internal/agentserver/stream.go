package agentserver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/wire"
)

// The modes that have events. A client may name others beside them, as the React hook does.
var (
	sentModes   = []string{"values", "updates", "messages-tuple", "custom", "tools"}
	silentModes = []string{"messages", "tasks", "checkpoints", "debug", "events", "lifecycle"}
)

func modesOf(value json.RawMessage) ([]string, error) {
	modes, err := names("stream_mode", value)
	for _, mode := range modes {
		err = cmp.Or(err, wire.OneOf("stream_mode", mode, slices.Concat(sentModes, silentModes)...))
	}
	return modes, err
}

// requireEvents refuses a stream that would stay silent.
func requireEvents(value json.RawMessage) ([]string, error) {
	modes, err := modesOf(value)
	if err == nil && len(modes) > 0 && !slices.ContainsFunc(modes, func(mode string) bool { return slices.Contains(sentModes, mode) }) {
		err = wire.Unsupported("the stream_mode "+strings.Join(modes, " or "), "use one of "+strings.Join(sentModes, ", "))
	}
	return modes, err
}

func (s *server) startStream(c echo.Context, in newRun) (wire.Events, error) {
	if _, err := requireEvents(in.StreamMode); err != nil {
		return wire.Events{}, err
	}
	made, err := s.submit(c, in)
	if err != nil {
		return wire.Events{}, err
	}
	return wire.Events{}, s.stream(c, made, wire.Start, nil, in.OnDisconnect == "cancel")
}

type rejoin struct {
	Modes  []string `json:"-" query:"stream_mode"`
	Cancel bool     `json:"-" query:"cancel_on_disconnect"`
}

func (s *server) joinStream(c echo.Context, in rejoin) (wire.Events, error) {
	found, err := s.run(c)
	modes, modesErr := requireEvents(wire.JSON(listed(in.Modes)))
	from, placeErr := wire.Rejoin(c, wire.Place{After: -1, Live: true})
	if err := cmp.Or(err, modesErr, placeErr); err != nil {
		return wire.Events{}, err
	}
	return wire.Events{}, s.stream(c, found, from, modes, in.Cancel)
}

// stream sends the modes, or without any those that the run was made with.
func (s *server) stream(c echo.Context, r engine.Run, from wire.Place, modes []string, cancelIfLeft bool) error {
	ctx := c.Request().Context()
	log, err := s.engine.RunLog(context.WithoutCancel(ctx), r.ID)
	if err != nil {
		return err
	}
	n := narrator{
		engine: s.engine, run: r, kwargs: kwargsOf(r), tools: wire.ToolCalls{Engine: s.engine, ThreadID: r.ThreadID},
		started: map[string]engine.CallOutcome{},
	}
	if len(modes) > 0 {
		n.StreamMode = modes
	} else if len(n.StreamMode) == 0 {
		n.StreamMode = []string{"values"}
	}
	c.Response().Header().Set("Location", runPath(r)+"/stream")
	left, err := wire.Follow(c, log, from, n.translate)
	if left {
		return s.left(ctx, r, cancelIfLeft)
	}
	return err
}
