package apitest

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/handlers"
)

// paced streams a word each time that it is told to, and ends when told to say nothing.
type paced chan string

func (paced) Name() string { return "test:paced" }

func (words paced) Generate(ctx context.Context, _ llm.Request, emit func(llm.Chunk)) (reply llm.Message, _ error) {
	for reply.Usage = (llm.Usage{Input: 100, CacheRead: 60, Output: 7}); ; {
		select {
		case word := <-words:
			if word == "" {
				return reply, nil
			}
			reply.Text += word
			emit(llm.Chunk{Text: word})
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
}

func TestAPrunedRunRefusesARejoinAndKeepsItsReply(t *testing.T) {
	words := make(paced)
	a := serve(t, newAgent(t, agent.Config{Name: "talker", Model: words}))
	thread := a.thread()
	id := a.do("POST "+thread+"/runs", says("talker", "hello", `"stream_mode":["messages-tuple"]`)).text("run_id")
	protocol, studio := "GET "+thread+"/runs/"+id, "GET /studio/agents/talker/runs/"+id
	feed := a.stream(protocol+"/stream", "", "Last-Event-ID", "-1")
	for _, word := range []string{"one ", "two ", "three"} {
		words <- word
		feed.until(word)
	}
	words <- ""
	feed.rest()
	whole := a.stream(studio+"/stream", "").rest()

	a.refuses(http.StatusUnprocessableEntity, "nothing is named to prune", "POST /studio/prune", `{"dry_run":true}`)
	a.refuses(http.StatusUnprocessableEntity, "threads_older_than_seconds: -1 is below 0", "POST /studio/prune", `{"threads_older_than_seconds":-1}`)
	assert.Equal(t, "0", a.do("POST /studio/prune", `{"threads_older_than_seconds":1e300,"tokens_older_than_seconds":3600}`).text("token_events"))
	assert.Equal(t, "2", a.do("POST /studio/prune", `{"tokens_older_than_seconds":0,"dry_run":true}`).text("token_events"))
	assert.Equal(t, whole, a.stream(studio+"/stream", "").rest())

	assert.Equal(t, "2", a.do("POST /studio/prune", `{"tokens_older_than_seconds":0}`).text("token_events"))
	for _, route := range []string{protocol, studio} {
		for _, last := range []string{"", "-1", "3"} {
			got := a.try(route+"/stream", "", "Last-Event-ID", last)
			assert.Equal(t, http.StatusGone, got.status, route)
			assert.Contains(t, got.text("detail"), "have been pruned")
		}
	}
	assert.Equal(t, "one two three", a.do(protocol+"/join", "").text(lastText))
	assert.Equal(t, []string{"one two three"}, a.do(studio, "").texts(`events.#(event=="message_chunk")#.data.content`))
}

// scrape returns each of Atelier's samples by its name and labels, as Prometheus's own parser and linter take them.
func (a *api) scrape() map[string]float64 {
	a.t.Helper()
	text := string(a.do("GET /metrics", ""))
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(a.t, err)
	assert.Empty(a.t, problems)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(a.t, err)
	values := map[string]float64{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		require.NoError(a.t, err)
		for _, sample := range samples {
			values[strings.TrimPrefix(sample.Metric.String(), "atelier_")] = float64(sample.Value)
		}
	}
	return values
}

func TestMetricsFollowRunsSlotsRequestsTokensAndCommits(t *testing.T) {
	words := make(paced)
	sender, _ := mailer(t, "ann", "bob")
	a := serve(t, newAgent(t, agent.Config{Name: "talker", Model: words}), sender, boom(t))
	expect := func(want map[string]float64) map[string]float64 {
		t.Helper()
		got := a.scrape()
		for name, value := range want {
			require.Contains(t, got, name)
			assert.InDelta(t, value, got[name], 0, name)
		}
		return got
	}
	expect(map[string]float64{"slots": engine.DefaultWorkers, "requests_longest_wait_seconds": 0, `runs_ended_total{agent="boom", status="error"}`: 0})

	thread := a.thread()
	a.do("POST "+thread+"/runs", says("talker", "first"))
	second := a.do("POST "+thread+"/runs", says("talker", "second")).text("run_id")
	words <- "hello"
	expect(map[string]float64{"slots_used": 1, "runs_queued": 1, `runs_started_total{agent="talker"}`: 1})
	words <- ""
	words <- "again"
	words <- ""
	a.do("GET "+thread+"/runs/"+second+"/join", "")
	a.do("POST "+a.thread()+"/runs/wait", says(sender.Name(), "send"))
	a.try("POST "+a.thread()+"/runs/wait", says("boom", "fail"))

	got := expect(map[string]float64{
		"runs_queued": 0, "requests_waiting": 2, `model_calls_total{agent="talker"}`: 2,
		`runs_ended_total{agent="talker", status="success"}`: 2,
		`runs_ended_total{agent="mailer", status="paused"}`:  1,
		`runs_ended_total{agent="boom", status="timeout"}`:   0,
		`runs_ended_total{agent="boom", status="error"}`:     1,
		`tokens_total{agent="talker", type="input"}`:         200,
		`cached_tokens_total{agent="talker", type="read"}`:   120,
		`tokens_total{agent="talker", type="output"}`:        14,
	})
	for _, name := range []string{"requests_longest_wait_seconds", "database_bytes", "commit_duration_seconds_sum", `commit_duration_seconds_bucket{le="5"}`, "go_goroutines"} {
		assert.Positive(t, got[name], name)
	}
	assert.GreaterOrEqual(t, got["writes_total"], got["commit_duration_seconds_count"])
	assert.LessOrEqual(t, got[`commit_duration_seconds_bucket{le="5"}`], got["commit_duration_seconds_count"])

	a.restart()
	expect(map[string]float64{"requests_waiting": 2, `runs_started_total{agent="talker"}`: 0})
}

// BenchmarkScrape answers /metrics while 100,000 requests wait, which are copies of a real one.
func BenchmarkScrape(b *testing.B) {
	asker, err := agent.New(agent.Config{
		Name: "asker", Model: calling(scripted.Call("write_file", `{"file_path":"/a","content":"a"}`)), DefaultTools: true, Gates: map[string]agent.Gate{"write_file": {}},
	})
	require.NoError(b, err)
	path := filepath.Join(b.TempDir(), "atelier.db")
	eng, err := engine.Open(b.Context(), engine.Config{DB: path, Agents: []*agent.Agent{asker}})
	require.NoError(b, err)
	defer func() { require.NoError(b, eng.Close()) }()
	run, err := eng.Start(b.Context(), engine.Input{Agent: "asker", Text: "go"})
	require.NoError(b, err)
	_, err = eng.Wait(b.Context(), run.ID)
	require.NoError(b, err)
	db, err := sql.Open("sqlite3", path)
	require.NoError(b, err)
	_, err = db.ExecContext(b.Context(), `
		CREATE TEMP TABLE copies AS WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) SELECT requests.* FROM requests, n;
		UPDATE copies SET id = NULL, uuid = hex(randomblob(16));
		INSERT INTO requests SELECT * FROM copies`)
	require.NoError(b, errors.Join(err, db.Close()))

	server := handlers.New(eng, handlers.Config{})
	for b.Loop() {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "http://127.0.0.1/metrics", nil))
		require.Contains(b, reply.Body.String(), "atelier_requests_waiting 100000")
	}
}
