package web

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"atelier/engine/llm"
)

var english = message.NewPrinter(language.English)

// spent is a reply's tokens and cost on one line.
func spent(m llm.Message) string {
	if m.Usage == (llm.Usage{}) {
		return "tokens not reported · " + dollars(m.Cost)
	}
	tokens := func(n int, way string, part int, kind string) string {
		if part > 0 {
			return english.Sprintf("%d %s (%d %s)", n, way, part, kind)
		}
		return english.Sprintf("%d %s", n, way)
	}
	u := m.Usage
	return strings.Join([]string{tokens(u.Input, "in", u.CacheRead, "cached"), tokens(u.Output, "out", u.Reasoning, "reasoning"), dollars(m.Cost)}, " · ")
}

// dollars shows neither an unknown cost nor a tiny one as zero.
func dollars(cost *float64) string {
	switch {
	case cost == nil:
		return "cost unknown"
	case *cost == 0:
		return "free"
	case *cost < 0.0001:
		return "under $0.0001"
	case *cost < 1:
		return fmt.Sprintf("$%.4f", *cost)
	}
	return fmt.Sprintf("$%.2f", *cost)
}

// sequel says what followed a failed attempt.
func sequel(r llm.Retry) string {
	if r.Fallback {
		return "Falling back to " + r.Next
	}
	return "Trying again after " + elapsed(r.Wait)
}

func (s speaker) imagePath(m llm.Message, index int) string {
	return withQuery(s.thread+"/images/"+strconv.Itoa(index), url.Values{"message": {m.ID}, "checkpoint": {s.view.Checkpoint}})
}
