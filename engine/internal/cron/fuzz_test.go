package cron_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"atelier/engine/internal/cron"
)

func FuzzLine(f *testing.F) {
	for _, line := range []string{"0 2 * * *", "*/15 1-5,22 29 feb mon-fri", "@daily", "@every 1s", "30 2 L * ?", "0 0 15W * 5#3", "H 22-2/3 * * 7", "0 0 31 2 *"} {
		f.Add(line, uint32(1_774_745_000), uint8(1))
	}
	zones := []string{"", "Europe/Paris", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca"}
	f.Fuzz(func(t *testing.T, text string, seconds uint32, place uint8) {
		line, err := cron.Parse(text)
		if err != nil {
			return
		}
		zone, err := cron.Zone(zones[int(place)%len(zones)])
		require.NoError(t, err)
		after := time.Unix(int64(seconds), 0)
		for range 3 {
			due := line.Next(after, zone)
			require.True(t, due.After(after), "%s follows %s", due, after)
			after = due
		}
	})
}
