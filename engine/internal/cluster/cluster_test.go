package cluster

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyRiversUnexplainedWarningsAreLogged(t *testing.T) {
	var out strings.Builder
	outage := false
	log := slog.New(warnings{slog.NewTextHandler(&out, nil), func() bool { return outage }})
	closing, cancel := context.WithCancel(t.Context())
	cancel()

	log.InfoContext(t.Context(), "ordinary")
	log.ErrorContext(closing, "cancelled")
	log.WarnContext(t.Context(), "unexplained")
	outage = true
	log.ErrorContext(t.Context(), "known")
	assert.Regexp(t, `^[^\n]*msg=unexplained\n$`, out.String())
}
