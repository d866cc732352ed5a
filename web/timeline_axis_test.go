package web

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
)

func TestAnAxisKeepsOneScaleForWorkAndDrawsAWaitOfDaysShort(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	resumed := start.Add(72 * time.Hour)
	first, second := period{start, start.Add(2 * time.Second)}, period{resumed, resumed.Add(time.Second)}
	s := survey{now: second.to}
	s.add([]engine.Span{{Kind: engine.SpanTool, Start: start, Parts: []engine.Span{{Kind: engine.SpanPerson, Start: first.to, End: resumed}}}})
	a := s.axis()

	assert.Equal(t, []period{{first.to, resumed}}, a.breaks)
	assert.InDelta(t, 2, float64(a.place(first).width/a.place(second).width), 0.01)
	assert.Less(t, a.place(a.breaks[0]).width, percent(5))
	assert.Contains(t, a.ticks(), tick{a.at(resumed), "3d 0h"})
}

func TestAnAxisWithNoLengthOrNoWorkStillPlacesBars(t *testing.T) {
	now := time.Now()
	assert.Equal(t, extent{0, minBar}, newAxis(period{now, now}, nil).place(period{now, now}))
	queued := period{now, now.Add(time.Minute)}
	assert.Equal(t, extent{0, 100}, newAxis(queued, nil).place(queued))
}
