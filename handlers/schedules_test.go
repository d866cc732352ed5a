package handlers_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers"
	"atelier/models/dbtest"
)

const nightWatch = `schedules:
  - {name: Night <b>refunds</b>, cron: "0 2 1 1 *", timezone: Europe/Paris, message: Refund order A-17.}
starters:`

func TestAnAgentsPageShowsItsSchedulesAndRunsOneNow(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk", "starters:", nightWatch)
	s := siteOf(t, agents...)
	b := s.visit("/studio/ui/agents/helpdesk")
	b.see("#profile-schedules", "Night <b>refunds</b>", "0 2 1 1 *", "Europe/Paris", "Refund order A-17.", "1 Jan", "02:00 CET", "None yet")
	b.click("#profile-schedules button", "Run now")
	b.statusIs("waiting")
	thread := b.threadID()

	b.goTo("/studio/ui/agents/helpdesk")
	b.see("#profile-schedules", "waiting", "started by hand")
	b.expectRefusal(http.StatusConflict)
	b.click("#profile-schedules button", "Run now")
	b.see("#profile-schedules .form-error", "last run has not finished")

	_, err := s.engine.Answer(t.Context(), thread, engine.Answer{Value: []byte(`{"type":"reject"}`)})
	require.NoError(t, err)
	b.see("#profile-schedules .status", "done")
	b.click("#profile-schedules dd a")
	b.replied("was not refunded")
}

func TestAnAgentsPageShowsLateAndSkippedFirings(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk", "starters:", nightWatch)
	config := engine.Config{DB: t.TempDir() + "/atelier.db", Agents: agents}
	// Three visits of a server, on a clock that starts with the year 2000.
	synctest.Test(t, func(t *testing.T) {
		for _, absence := range []time.Duration{time.Minute, 400 * 24 * time.Hour, 365 * 24 * time.Hour} {
			time.Sleep(absence)
			eng, err := engine.Open(t.Context(), config)
			require.NoError(t, err)
			eng.StartSchedules()
			time.Sleep(time.Minute)
			require.NoError(t, eng.Close())
		}
	})
	b := newSite(t, config).visit("/studio/ui/agents/helpdesk")
	b.see("#profile-schedules dl", "Mon 1 Jan 2001, 02:00 CET", "ran late, once for 2 missed times",
		"Tue 1 Jan 2002, 02:00 CET", "skipped", "the last run was waiting for a person")
	b.unfold("#profile-schedules .fold")
	b.count(2, "#profile-schedules .fold .firing")
	b.inspect("schedules")
}

func TestListenAndServeFiresSchedules(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk", "starters:", nightWatch)
	config := engine.Config{DB: dbtest.File(t), Agents: agents, Logger: slog.New(slog.DiscardHandler)}
	eng, err := engine.Open(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, eng.Close())
	var times []agent.Schedule
	for _, a := range agents {
		times = append(times, a.Config().Schedules...)
	}
	dbtest.Exec(t, config.DB, fmt.Sprintf("INSERT INTO schedules VALUES ('helpdesk', '%s', '%s', %d)", times[0].ID(), times[0].Times(), time.Now().AddDate(-2, 0, 0).UnixMicro()))

	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- handlers.ListenAndServe(ctx, "127.0.0.1:0", config) }()
	require.Eventually(t, func() bool { return dbtest.Value[int](t, config.DB, "SELECT count(*) FROM firings") == 1 }, time.Minute, 20*time.Millisecond)
	stop()
	require.NoError(t, <-served)
}
