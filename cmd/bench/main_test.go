package main

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/internal/binarytest"
	"atelier/models/dbtest"
)

// Each workload checks its own results. Here they run small, and no time is judged.
func TestWorkloadsDoTheirWork(t *testing.T) {
	probes, watchTime, idleTime = 3, 0, 0
	o := options{sync: "NORMAL", binary: filepath.Join(t.TempDir(), "atelier")}
	require.NoError(t, binarytest.Build(t.Context(), o.binary))
	for name, want := range map[string]map[string]float64{
		"w1-20":       {"checkpoints": 21},
		"w2-5":        {"checkpoints": 20, "turns": 5},
		"w3-10":       {"checkpoints": 40},
		"w4-3":        {"checkpoints": 16},
		"w5":          {},
		"reachable-5": {},
		"watched-5":   {"checkpoints": 10},
		"parked-5":    {"requests": 5},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := o.sample(t.Context(), name)
			require.NoError(t, err)
			assert.Subset(t, l, line{"journal": []byte(`"wal"`)})
			assert.Positive(t, l.number("db_bytes"))
			for field, value := range want {
				assert.Equal(t, value, l.number(field), field)
			}
		})
	}
	t.Run("single-5", func(t *testing.T) {
		l, err := o.sample(t.Context(), "single-5")
		require.NoError(t, err)
		assert.Equal(t, 5.0, l.number("turns"))
	})
	for _, name := range []string{"copies-2", "ceiling-1"} {
		t.Run(name, func(t *testing.T) {
			slowTurns, fastTurns, slowModel, o.postgres = 10, 10, time.Millisecond, dbtest.Postgres(t)
			l, err := o.sample(t.Context(), name)
			require.NoError(t, err)
			assert.Positive(t, l.number("turns_per_s"))
			assert.Positive(t, l.number("db_bytes"))
		})
	}
}

func TestEachFieldTakesItsOwnMedian(t *testing.T) {
	samples := []line{{}, {}, {}}
	for i, figures := range [][2]float64{{9, 20}, {100, 3}, {10, 1}} {
		samples[i].text("workload", "w1")
		samples[i].set("wall_ms", figures[0])
		samples[i].set("cpu_ms", figures[1])
	}
	assert.Equal(t, line{"workload": []byte(`"w1"`), "wall_ms": []byte("10"), "cpu_ms": []byte("3"), "runs": []byte("3")}, medianOf(samples))
}

func TestAWrongRequestRunsNothing(t *testing.T) {
	for _, name := range []string{"w6", "w2-0", "w2-many", "w2-", "w5-7"} {
		require.ErrorContains(t, options{runs: 1, sync: "FULL"}.run(t.Context(), []string{"w1", name}), "there is no workload")
	}
	require.ErrorContains(t, options{runs: 1, sync: "OFF"}.run(t.Context(), nil), "FULL or NORMAL")
}
