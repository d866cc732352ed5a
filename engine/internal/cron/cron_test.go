package cron_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/internal/cron"
)

const layout = "2006-01-02 15:04 -0700"

func TestNextTimes(t *testing.T) {
	for name, c := range map[string]struct {
		line, zone string
		times      []string // each follows the one before
	}{
		"a time that is left out":   {"30 2 * * *", "Europe/Paris", []string{"2027-03-27 02:30 +0100", "2027-03-28 03:00 +0200", "2027-03-29 02:30 +0200"}},
		"two that are left out":     {"0,30 2,3 * * *", "Europe/Paris", []string{"2027-03-27 03:30 +0100", "2027-03-28 03:00 +0200", "2027-03-28 03:30 +0200"}},
		"a time that occurs twice":  {"30 2 * * *", "Europe/Paris", []string{"2027-10-30 02:30 +0200", "2027-10-31 02:30 +0200", "2027-11-01 02:30 +0100"}},
		"from the repeated hour":    {"30 1 * * *", "America/New_York", []string{"2027-11-07 01:10 -0500", "2027-11-08 01:30 -0500"}},
		"just after that hour":      {"0 2 * * *", "America/New_York", []string{"2027-11-06 02:00 -0400", "2027-11-07 02:00 -0500"}},
		"hourly as clocks go back":  {"30 * * * *", "Europe/Paris", []string{"2027-10-31 01:30 +0200", "2027-10-31 02:30 +0200", "2027-10-31 02:30 +0100", "2027-10-31 03:30 +0100"}},
		"hourly as they go forward": {"30 * * * *", "Europe/Paris", []string{"2027-03-28 01:30 +0100", "2027-03-28 03:30 +0200"}},
		"a midnight left out":       {"@daily", "America/Sao_Paulo", []string{"2018-11-03 00:00 -0300", "2018-11-04 01:00 -0200", "2018-11-05 00:00 -0200"}},
		"a change of half an hour":  {"15 2 * * *", "Australia/Lord_Howe", []string{"2027-10-02 02:15 +1030", "2027-10-03 02:30 +1100", "2027-10-04 02:15 +1100"}},
		"a leap day":                {"0 9 29 2 *", "Europe/Paris", []string{"2092-02-29 09:00 +0100", "2096-02-29 09:00 +0100", "2104-02-29 09:00 +0100"}},
		"the end of a leap year":    {"0 12 * * *", "Europe/Paris", []string{"2040-12-30 12:00 +0100", "2040-12-31 12:00 +0100", "2041-01-01 12:00 +0100"}},
		"either kind of day":        {"0 0 1 * mon", "", []string{"2027-03-29 00:00 +0000", "2027-04-01 00:00 +0000", "2027-04-05 00:00 +0000"}},
		"Sunday as 7, and tabs":     {"0\t6  * * 6-7", "Asia/Kolkata", []string{"2027-03-27 06:00 +0530", "2027-03-28 06:00 +0530", "2027-04-03 06:00 +0530"}},
	} {
		t.Run(name, func(t *testing.T) {
			line, err := cron.Parse(c.line)
			require.NoError(t, err)
			zone, err := cron.Zone(c.zone)
			require.NoError(t, err)
			at, err := time.Parse(layout, c.times[0])
			require.NoError(t, err)
			for _, want := range c.times[1:] {
				at = line.Next(at, zone)
				assert.Equal(t, want, at.Format(layout))
			}
		})
	}
}

func TestWrongLinesAndZonesAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "is not valid",
		"0 2 * *":                   "is not valid",
		"0 0 2 * * *":               "is not valid",
		"0 24 * * *":                "is not valid",
		"*/0 * * * *":               "is not valid",
		"every night":               "is not valid",
		"@every 5m":                 "names no time of day",
		"@manual":                   "names no time of day",
		"0 0 30 2 *":                "never comes",
		"CRON_TZ=Asia/Tokyo @daily": "put that under timezone",
	} {
		_, err := cron.Parse(line)
		assert.ErrorContains(t, err, want, line)
	}
	for _, name := range []string{"Paris", "Local", "+02:00", "../zoneinfo/UTC"} {
		_, err := cron.Zone(name)
		assert.ErrorContains(t, err, "unknown time zone", name)
	}
}
