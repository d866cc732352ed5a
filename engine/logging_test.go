package engine_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
)

// stalledLog takes no line until it is released.
type stalledLog struct {
	slog.Handler
	released chan struct{}
	lines    chan string
}

func (stalledLog) Enabled(context.Context, slog.Level) bool { return true }

func (l stalledLog) Handle(_ context.Context, line slog.Record) error {
	<-l.released
	l.lines <- line.Message
	return nil
}

func TestAStalledLogHoldsUpNoRunAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	log := stalledLog{slog.DiscardHandler, make(chan struct{}), make(chan string, 100)}
	release := sync.OnceFunc(func() { close(log.released) })
	defer release()
	r := newRig(t, gated("solo", calling(call("pay")), newProbe("pay").Tool))
	r.config.Logger = slog.New(log)
	r.restart()
	thread := r.start("pay")
	r.rests(thread, engine.ThreadWaiting)
	r.answer(r.pending(thread, 1)[0], approve)
	r.rests(thread, engine.ThreadIdle)

	release()
	require.NoError(t, r.Close())
	for _, want := range []string{"run queued", "run started", "request raised", "run ended", "request closed", "run queued", "run started", "run ended"} {
		assert.Equal(t, want, receive(t, log.lines))
	}
}
