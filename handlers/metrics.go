package handlers

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"atelier/engine"
	"atelier/handlers/internal/wire"
)

// mountMetrics prepares nothing ahead of a scrape, so that a server which has none pays nothing.
func mountMetrics(api *wire.Router, eng *engine.Engine) {
	wire.Route(api, "GET /metrics", "Get metrics, in Prometheus's format", func(c echo.Context, _ wire.None) (wire.None, error) {
		stats, err := eng.Stats(c.Request().Context())
		if err != nil {
			return wire.None{}, err
		}
		scrape(stats).ServeHTTP(c.Response(), c.Request())
		return wire.None{}, nil
	})
}

func scrape(stats engine.Stats) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics(stats), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// metrics is a prometheus.Collector of one reading.
type metrics engine.Stats

func (metrics) Describe(chan<- *prometheus.Desc) {}

func (m metrics) Collect(out chan<- prometheus.Metric) {
	family := func(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
		desc := prometheus.NewDesc("atelier_"+name, help, labels, nil)
		return func(value float64, values ...string) {
			out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

	var longest time.Duration
	if !m.OldestRequest.IsZero() {
		longest = max(0, time.Since(m.OldestRequest))
	}
	family(gauge, "slots", "Runs that may be active at once.")(float64(m.Slots))
	family(gauge, "slots_used", "Runs that are active.")(float64(m.SlotsUsed))
	family(gauge, "runs_queued", "Runs that wait for a slot or for their thread.")(float64(m.QueuedRuns))
	family(gauge, "requests_waiting", "Requests that wait for a person.")(float64(m.PendingRequests))
	family(gauge, "requests_longest_wait_seconds", "How long the oldest waiting request has waited.")(longest.Seconds())
	family(gauge, "database_bytes", "Size of the database with its write-ahead log.")(float64(m.DBBytes))

	started := family(counter, "runs_started_total", "Runs that have started or been resumed.", "agent")
	ended := family(counter, "runs_ended_total", "Runs that have ended.", "agent", "status")
	calls := family(counter, "model_calls_total", "Calls of a model.", "agent")
	tokens := family(counter, "tokens_total", "Tokens, of input and of output.", "agent", "type")
	cached := family(counter, "cached_tokens_total", "Those of the input tokens that were read from a cache or written to it.", "agent", "type")
	reasoning := family(counter, "reasoning_tokens_total", "Those of the output tokens that were reasoning.", "agent")
	cost := family(counter, "cost_usd_total", "Cost in US dollars of the model calls that have a price.", "agent")
	for name, a := range m.Agents {
		started(float64(a.Started), name)
		for status, count := range a.Ended {
			ended(float64(count), name, string(status))
		}
		calls(float64(a.ModelCalls), name)
		tokens(float64(a.Tokens.Input), name, "input")
		tokens(float64(a.Tokens.Output), name, "output")
		cached(float64(a.Tokens.CacheRead), name, "read")
		cached(float64(a.Tokens.CacheWrite), name, "write")
		reasoning(float64(a.Tokens.Reasoning), name)
		cost(a.Cost, name)
	}

	family(counter, "writes_total", "Writes to the database. Those that wait together share a commit.")(float64(m.Commits.Writes))
	buckets := make(map[float64]uint64, len(m.Commits.Within))
	for bound, count := range m.Commits.Within {
		buckets[bound.Seconds()] = count
	}
	commits := prometheus.NewDesc("atelier_commit_duration_seconds", "Time from a transaction's start until it is on disk.", nil, nil)
	out <- prometheus.MustNewConstHistogram(commits, m.Commits.Count, m.Commits.Total.Seconds(), buckets)
}
