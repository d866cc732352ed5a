package provider

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"atelier/engine/llm"
)

// maxQuoted is how many characters of a server's complaint a message repeats.
const maxQuoted = 400

// explain says why a request gave no whole reply, and what to do about it.
// The result does not wrap err, since an SDK's errors may hold the key.
func (m *Base) explain(e *exchange, err error) error {
	if complaint := e.complaintIn(err); complaint != nil {
		return m.explainComplaint(complaint, e.header)
	}
	if e.header == nil {
		return m.explainSilence(e.broken, err)
	}
	if kind := e.header.Get("Content-Type"); !strings.Contains(kind, "event-stream") && !strings.Contains(kind, "ndjson") && e.broken == nil {
		return m.transient(fmt.Sprintf("answered with %q and not a stream", m.quote(kind)), "check that "+m.addressFix())
	}
	cause := "ended its reply before it was complete"
	if err = cmp.Or(e.broken, err); !errors.Is(err, ErrIncomplete) {
		cause += " (" + m.quote(err.Error()) + ")"
	}
	return m.transient(cause, m.againFix())
}

// explainSilence is for a request that got no response.
func (m *Base) explainSilence(broken, err error) error {
	if broken == nil {
		return m.failure("was not called ("+m.quote(err.Error())+")", "check the model's name and its tools' schemas")
	}
	cause := "cannot be reached (" + m.quote(broken.Error()) + ")"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](broken); untrusted {
		return m.failure(cause, "trust the server's certificate on this machine, or correct base_url")
	}
	if m.vendor.SelfHosted {
		return m.transient(cause, "start the server, or correct base_url")
	}
	return m.transient(cause, "check the network, and base_url if it is set")
}

func (m *Base) explainComplaint(c *ServerError, header http.Header) error {
	cause := "failed during its reply"
	if c.Status != 0 {
		cause = strings.TrimSpace(fmt.Sprintf("answered %d %s", c.Status, http.StatusText(c.Status)))
	}
	if said := m.quote(message(string(c.Body))); said != "" {
		cause += ": " + said
	}
	later := func(fix string) error {
		return &llm.TransientError{Err: m.failure(cause, fix), RetryAfter: c.retryAfter(header)}
	}
	switch code := c.code(); {
	case code < http.StatusBadRequest:
		target, _, _ := strings.Cut(header.Get("Location"), "?")
		return m.failure(fmt.Sprintf("redirects to %q, where the key must not follow unasked", m.quote(target)), "correct base_url")
	case c.overflow():
		fix := "start a new thread, or use a model with a larger one"
		if m.vendor.SelfHosted {
			fix = "start a new thread, or raise the server's context size and context_window"
		}
		return fmt.Errorf("%s at %s %s; %w, so %s", m.Name(), m.BaseURL, cause, llm.ErrOverflow, fix)
	case code == http.StatusUnauthorized || code == http.StatusForbidden || wrongKey.Match(c.Body):
		return m.failure(cause, m.keyFix())
	case code == http.StatusPaymentRequired || noCredit.Match(c.Body):
		return m.failure(cause, "add credit to the account, or raise its limit")
	case code == http.StatusNotFound || noModel.Match(c.Body):
		return m.failure(cause, fmt.Sprintf("check that the server has a model named %q, and that %s", m.Model, m.addressFix()))
	case code == http.StatusTooManyRequests:
		return later("wait and try again, or raise the account's limit")
	case code == http.StatusRequestTimeout || code == http.StatusConflict || code >= http.StatusInternalServerError || badCall.Match(c.Body):
		return later(m.againFix())
	case code == http.StatusRequestEntityTooLarge:
		return m.failure(cause, "start a new thread, or raise the limit on a request's size")
	case strings.Contains(cause, "reasoning_content") && !m.OmitReasoning:
		return m.failure(cause, "if the server does not take its reasoning back, set resend_reasoning: false")
	}
	return m.failure(cause, "check the model's name and settings, and that it can call tools")
}

func (m *Base) keyFix() string {
	if m.APIKey == "" {
		return "no key was sent, so put one in " + cmp.Or(m.KeySource, "a variable and name it in api_key_env")
	}
	return "check the key in " + cmp.Or(m.KeySource, "the model's settings")
}

func (m *Base) addressFix() string {
	if m.vendor.BaseURL == "" {
		return "base_url is what precedes " + m.vendor.Path + " (it usually ends in /v1)"
	}
	return "base_url, if set, is what precedes " + m.vendor.Path
}

func (m *Base) againFix() string {
	if m.vendor.SelfHosted {
		return "try again, or read the server's log"
	}
	return "try again"
}

func (m *Base) failure(cause, fix string) error {
	return fmt.Errorf("%s at %s %s; %s", m.Name(), m.BaseURL, cause, fix)
}

func (m *Base) transient(cause, fix string) error {
	return &llm.TransientError{Err: m.failure(cause, fix)}
}

// quote makes outside text safe to show: one short line, without the key,
// which some servers repeat when they refuse it.
func (m *Base) quote(text string) string {
	if m.APIKey != "" {
		for _, form := range []string{m.APIKey, url.QueryEscape(m.APIKey), strings.ReplaceAll(m.APIKey, "/", `\/`)} {
			text = strings.ReplaceAll(text, form, "[key]")
		}
	}
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > maxQuoted {
		return string(line[:maxQuoted]) + "…"
	}
	return strings.TrimSuffix(string(line), ".")
}
