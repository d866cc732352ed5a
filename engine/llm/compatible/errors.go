package compatible

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"atelier/engine/llm"
)

// maxQuoted is how many characters of a server's complaint a message repeats.
const maxQuoted = 400

// explain says why a request gave no whole reply, and what to do about it.
// The response is nil if none came, and err is nil if the stream just ended.
// The result does not wrap err, since the SDK's errors hold the request's key.
func (m *model) explain(response *http.Response, err error) error {
	if response == nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return m.transient(fmt.Sprintf("cannot be reached (%s)", m.quote(err.Error())), "start the server, or correct base_url")
	}
	if response.StatusCode >= http.StatusBadRequest {
		return m.explainStatus(response)
	}
	if failed, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return m.transient("failed during its reply: "+m.quote(complaint(failed.Event.Data)), "try again, or read the server's log")
	}
	cause := "ended its reply before it was complete"
	if err != nil {
		cause += " (" + m.quote(err.Error()) + ")"
	}
	if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
		return m.transient(fmt.Sprintf("answered with %q and not a stream", m.quote(kind)),
			"check that base_url is a Chat Completions API, which usually ends in /v1")
	}
	return m.transient(cause, "try again, or read the server's log")
}

func (m *model) explainStatus(response *http.Response) error {
	status := response.StatusCode
	cause := strings.TrimSpace(fmt.Sprintf("answered %d %s", status, http.StatusText(status)))
	// The SDK has read the body, and put a copy in its place.
	if body, err := io.ReadAll(response.Body); err == nil && len(body) > 0 {
		cause += ": " + m.quote(complaint(body))
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		if m.cfg.APIKey == "" {
			return m.failure(cause, "no key was sent, so put one in "+cmp.Or(m.cfg.KeySource, "a variable and name it in api_key_env"))
		}
		return m.failure(cause, "check the key in "+cmp.Or(m.cfg.KeySource, "the model's settings"))
	case status == http.StatusNotFound:
		return m.failure(cause, fmt.Sprintf("check that the server has a model named %q, and that base_url is right (it usually ends in /v1)", m.cfg.Model))
	case status == http.StatusTooManyRequests:
		return m.transient(cause, "wait and try again, or raise the account's limit")
	case status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return m.transient(cause, "try again, or read the server's log")
	}
	return m.failure(cause, "check the model's name and settings, and that it can call tools")
}

func (m *model) failure(cause, fix string) error {
	return fmt.Errorf("%s at %s %s; %s", m.Name(), m.cfg.BaseURL, cause, fix)
}

func (m *model) transient(cause, fix string) error {
	return &llm.TransientError{Err: m.failure(cause, fix)}
}

// quote makes outside text safe to show: one short line, without the key,
// which some servers repeat when they refuse it.
func (m *model) quote(text string) string {
	if m.cfg.APIKey != "" {
		text = strings.ReplaceAll(text, m.cfg.APIKey, "[key]")
	}
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > maxQuoted {
		return string(line[:maxQuoted]) + "…"
	}
	return strings.TrimSuffix(string(line), ".")
}

// complaint finds the message in an error's body, whose shape varies by server.
func complaint(body []byte) string {
	var text string
	if json.Unmarshal(body, &text) == nil {
		return text
	}
	var object struct {
		Error   json.RawMessage `json:"error"`
		Message string          `json:"message"`
	}
	switch err := json.Unmarshal(body, &object); {
	case err == nil && object.Message != "":
		return object.Message
	case err == nil && object.Error != nil:
		return complaint(object.Error)
	}
	return string(body)
}
