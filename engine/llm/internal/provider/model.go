// Package provider is what the providers share: their settings, the catalogue,
// a history that each accepts, the way a reply is kept, and how a failure is
// explained. A provider's own package adds only its wire format.
package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync/atomic"

	"charm.land/catwalk/pkg/catwalk"

	"atelier/engine/llm"
)

// Stream sends one request through Client, and writes what comes back to the
// reply. It returns nil only after the stream's terminal event, and a ServerError
// for an error that the server reports within the stream.
type Stream func(ctx context.Context, req Request, reply *Reply) error

// Base is an llm.Model but for its wire format.
type Base struct {
	Config
	vendor Vendor
	listed catwalk.Model // zero if the catalogue lacks the model
	origin string
	stream Stream
	// demands holds the terms that the server has been seen to insist on in any request.
	demands atomic.Pointer[terms]
}

// New checks cfg and fills in its defaults. It does not contact the server.
func New(v Vendor, cfg Config) (*Base, error) {
	cfg.APIKey = strings.TrimSpace(cfg.APIKey)
	cfg.BaseURL = strings.TrimRight(cmp.Or(cfg.BaseURL, v.BaseURL), "/")
	if err := cfg.check(v); err != nil {
		return nil, err
	}
	m := &Base{Config: cfg, vendor: v}
	m.listed = lookUp(v, cfg)
	maker := cfg.BaseURL
	if !v.OneMaker {
		maker += " " + cfg.Model
	}
	// A digest, since every reply stores it and an address may be private.
	digest := sha256.Sum256([]byte(maker))
	m.origin = fmt.Sprintf("%s@%x", v.Name, digest[:6])
	return m, nil
}

// Speaking completes the model with its wire format and its settings.
func (m *Base) Speaking(stream Stream) llm.Model {
	m.stream = stream
	settings := llm.SettingsOf(m)
	settings.ContextWindow = cmp.Or(m.ContextWindow, int(m.listed.ContextWindow))
	settings.MaxTokens = m.MaxTokens
	if settings.Price = priceOf(m.listed); m.vendor.Free {
		settings.Price = &llm.Price{}
	}
	return llm.With(m, settings)
}

// Name is "provider:model".
func (m *Base) Name() string { return m.vendor.Name + ":" + m.Model }

// Generate never repeats a request. But a server that refuses something in the
// history would refuse it on every later turn too, so it is asked without that.
func (m *Base) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	if strings.ContainsFunc(m.APIKey, func(r rune) bool { return r < ' ' || r > '~' }) {
		return llm.Message{}, m.failure("was not called, since its key holds a line break or another character that no key has", m.keyFix())
	}
	var terms terms
	if known := m.demands.Load(); known != nil {
		terms = *known
	}
	terms.blind, terms.afresh = m.listed.ID != "" && !m.listed.SupportsImages, false
	for {
		request, err := m.request(req, terms)
		if err != nil {
			return llm.Message{}, fmt.Errorf("%s: %w", m.Name(), err)
		}
		exchange, reply := &exchange{alive: func() { emit(llm.Chunk{}) }}, &Reply{emit: emit}
		err = m.stream(exchange.within(ctx), request, reply)
		switch {
		case ctx.Err() != nil:
			return llm.Message{}, ctx.Err()
		case err == nil:
			m.demands.Store(&terms)
			return reply.message(m.origin, terms.afresh)
		}
		complaint := exchange.complaintIn(err)
		if complaint == nil || len(reply.parts) > 0 || !terms.meet(complaint, request, m.Model) {
			return llm.Message{}, m.explain(exchange, err)
		}
	}
}
