// Package cron says when a cron line falls due in a time zone.
package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	parser "github.com/netresearch/go-cron"
)

const (
	form     = `write minute, hour, day of the month, month and day of the week, as in "0 2 * * *"`
	allHours = 1<<24 - 1
	// horizon spans the longest wait for a 29th of February.
	horizon = 9
)

var standard = parser.MustNewParser(parser.Minute | parser.Hour | parser.Dom | parser.Month | parser.Dow | parser.Descriptor | parser.DowOrDom).
	WithMaxSearchYears(horizon)

// Line is a cron line. It knows wall clocks only, and takes their times as UTC.
type Line struct{ spec *parser.SpecSchedule }

// Parse reads five fields, or a word such as @daily.
func Parse(text string) (Line, error) {
	if strings.Contains(text, "TZ=") {
		return Line{}, errors.New("the cron line names a time zone; put that under timezone")
	}
	parsed, err := standard.Parse(strings.Join(strings.Fields(text), " "))
	if err != nil {
		return Line{}, fmt.Errorf("the cron line %q is not valid (%w); %s", text, err, form)
	}
	spec, ok := parsed.(*parser.SpecSchedule)
	if !ok {
		return Line{}, fmt.Errorf("the cron line %q names no time of day; %s", text, form)
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return Line{}, fmt.Errorf("the cron line %q names a day that never comes; check its day and month", text)
	}
	return Line{spec}, nil
}

// Zone finds a time zone by its IANA name. "" is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // copies of a server must agree
		return nil, fmt.Errorf("unknown time zone %q; give its IANA name, capitals and all, as in Europe/Paris, America/New_York or UTC", name)
	}
	return zone, nil
}

// Next returns the first moment after the given one at which the line falls due.
//
// When clocks change, a time of day that is left out falls due as they jump, and
// one that occurs twice falls due the first time. A line that holds for every hour
// keeps its pace instead.
func (l Line) Next(after time.Time, zone *time.Location) time.Time {
	hourly := l.spec.Hour&allHours == allHours
	// Each round searches one period in which the zone's offset is constant.
	for within := after.In(zone); ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) { // as on the last day of a leap year, beyond the zone's table
			end = within.Add(time.Hour)
		}
		offset := offsetAt(within)
		due := l.spec.Next(after.UTC().Add(offset)).Add(-offset).In(zone)
		if end.IsZero() || due.Before(end) {
			if setBack := offsetAt(start.Add(-time.Second)) - offset; !hourly && due.Before(start.Add(setBack)) {
				after = due
				continue
			}
			return due
		}
		if setForward := offsetAt(end) - offset; !hourly && due.Before(end.Add(setForward)) {
			return end
		}
		within, after = end, end.Add(-time.Second)
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
