package provider

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"atelier/engine/llm"
)

// catalogue is parsed when a hosted model first needs it. catwalk has no way to
// parse one provider alone.
var catalogue = sync.OnceValue(embedded.GetAll)

var snapshotDate = regexp.MustCompile(`-(\d{8}|\d{4}-\d\d-\d\d)$`)

// lookUp finds a model under its own name, or else under that of its alias or
// snapshot. The result is zero if there is none.
func lookUp(v Vendor, cfg Config) catwalk.Model {
	if v.Free || (v.Catalogue == "" && !strings.HasPrefix(cfg.BaseURL, "https://")) {
		return catwalk.Model{}
	}
	undated := snapshotDate.ReplaceAllString(cfg.Model, "")
	for _, p := range catalogue() {
		if string(p.ID) != v.Catalogue && (v.Catalogue != "" || strings.TrimRight(p.APIEndpoint, "/") != cfg.BaseURL) {
			continue
		}
		at := slices.IndexFunc(p.Models, func(m catwalk.Model) bool { return m.ID == cfg.Model })
		if at < 0 {
			at = slices.IndexFunc(p.Models, func(m catwalk.Model) bool {
				return m.ID == undated || snapshotDate.ReplaceAllString(m.ID, "") == cfg.Model
			})
		}
		if at >= 0 {
			return p.Models[at]
		}
	}
	return catwalk.Model{}
}

// priceOf tells catwalk's two cached prices apart by their size, since either
// field may hold the price of a read, that of a write, or something else. Reading
// costs less than fresh input, and writing more. A price left out is fresh input's.
func priceOf(m catwalk.Model) *llm.Price {
	in, out := m.CostPer1MIn, m.CostPer1MOut
	if (in <= 0 || out <= 0) && !strings.HasSuffix(m.ID, ":free") {
		return nil
	}
	price := llm.Price{Input: in, Output: out, CacheRead: in, CacheWrite: in}
	for _, cached := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		switch {
		case cached > 0 && cached < in:
			price.CacheRead = cached
		case cached > in && cached != out:
			price.CacheWrite = cached
		}
	}
	return &price
}

// Level returns the configured effort as one of the model's levels: the highest
// that is not above it, or else the lowest. Usual lists them, in rising order,
// for a model whose own the catalogue does not know.
func (m *Base) Level(usual ...string) string {
	levels := usual
	if len(m.listed.ReasoningLevels) > 0 {
		levels = m.listed.ReasoningLevels
	}
	efforts, chosen := llm.Efforts(), levels[0]
	for _, level := range levels {
		if slices.Index(efforts, llm.Effort(level)) <= slices.Index(efforts, m.Reasoning) {
			chosen = level
		}
	}
	return chosen
}
