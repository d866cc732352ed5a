package llm

import "time"

// The defaults of Settings.
const (
	DefaultMaxRetries = 4
	// DefaultIdleTimeout is long because some models think, and some servers
	// read a prompt, for minutes without a word.
	DefaultIdleTimeout = 5 * time.Minute
)

// Settings is what an agent needs to know of a model besides how to call it.
type Settings struct {
	// ContextWindow is in tokens, and 0 if unknown.
	ContextWindow int
	// MaxTokens is the longest reply that the model is asked for, and 0 if the server decides.
	MaxTokens int
	// Price is nil if unknown. A free model has a zero Price.
	Price *Price
	// MaxRetries is how many more attempts follow a TransientError.
	MaxRetries int
	// IdleTimeout ends an attempt that has emitted nothing for this long. 0 never does.
	IdleTimeout time.Duration
	// Fallbacks are tried in order once the model has failed for good, each
	// under its own Settings.
	Fallbacks []Model
}

type configured struct {
	Model
	settings Settings
}

// With returns the model under other settings. To change only some, start from SettingsOf.
func With(model Model, settings Settings) Model {
	if c, ok := model.(*configured); ok {
		model = c.Model
	}
	return &configured{model, settings}
}

// SettingsOf returns the settings that With gave a model, or else the defaults.
func SettingsOf(model Model) Settings {
	if c, ok := model.(*configured); ok {
		return c.settings
	}
	return Settings{MaxRetries: DefaultMaxRetries, IdleTimeout: DefaultIdleTimeout}
}

// Price is in US dollars for a million tokens of each kind.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64
}

// Of returns what the tokens cost, in US dollars.
func (p Price) Of(u Usage) float64 {
	fresh := max(0, u.Input-u.CacheRead-u.CacheWrite)
	return (float64(fresh)*p.Input + float64(u.Output)*p.Output +
		float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite) / 1e6
}
