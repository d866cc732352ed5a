package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// ErrIncomplete is a Stream's result when it ends without its terminal event.
var ErrIncomplete = errors.New("the stream ended early")

// ServerError is an error in a server's own words.
type ServerError struct {
	// Status is 0 for one that came within a stream.
	Status int
	// Body is JSON of the server's own shape, or text.
	Body []byte
}

// Error leaves out the body, which may repeat the key.
func (c *ServerError) Error() string { return "the server reported an error" }

// Complain returns the ServerError of a stream that ended for the given reason.
func Complain(reason string) error { return &ServerError{Body: []byte(reason)} }

// message finds the words in the body. OpenRouter's are those of the provider behind it.
func message(body string) string {
	if !json.Valid([]byte(body)) {
		return body
	}
	root := gjson.Parse(body)
	for _, path := range []string{"error.metadata.raw", "error.message", "0.error.message", "message", "error", "detail", "@this"} {
		if found := root.Get(path); found.Type == gjson.String && found.Str != "" {
			return message(found.Str)
		}
	}
	return body
}

// The wordings of the vendors, and of llama.cpp, vLLM, LM Studio and Ollama.
var (
	tooLong = regexp.MustCompile(`(?i)context_length_exceeded|exceed_context_size|prompt is too long|prompt is longer than|` +
		`exceeds?( the)?( available| model's)? context|maximum (context|prompt|model) length|input token count.{0,20}exceeds|` +
		`reduce the length of the messages|context (length|size|window).{0,30}(exceeded|not enough)|context overflows`)
	wrongKey  = regexp.MustCompile(`(?i)API_KEY_INVALID|api key (not valid|expired)|incorrect api key|authentication_error`)
	noModel   = regexp.MustCompile(`(?i)model_not_found|model_decommissioned|not a valid model|model not exist|invalid model|not_found_error`)
	noCredit  = regexp.MustCompile(`(?i)insufficient_quota|credit balance|billing_error`)
	badCall   = regexp.MustCompile(`tool_use_failed`)
	permanent = regexp.MustCompile(`"(type|code)": ?"(invalid_\w+|permission_error|\w+_policy\w*)"`)
)

func (c *ServerError) overflow() bool {
	return c.Status != http.StatusTooManyRequests && tooLong.Match(c.Body)
}

// code is the status, or the one that a complaint within a stream stands for.
func (c *ServerError) code() int {
	if c.Status != 0 {
		return c.Status
	}
	for _, path := range []string{"error.code", "error.status_code", "code", "status"} {
		if code := gjson.GetBytes(c.Body, path).Int(); code >= 400 && code < 600 {
			return int(code)
		}
	}
	if permanent.Match(c.Body) {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// retryAfter reads the wait that a server asks for. Gemini puts it in the body.
func (c *ServerError) retryAfter(header http.Header) time.Duration {
	span := func(text string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
			return time.Duration(min(n, 1e9) * float64(unit))
		}
		return 0
	}
	var untilDate time.Duration
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		untilDate = max(0, time.Until(date))
	}
	inBody, _ := time.ParseDuration(gjson.GetBytes(c.Body, "error.details.#(retryDelay).retryDelay").Str) // 0 if absent
	return cmp.Or(span(header.Get("Retry-After-Ms"), time.Millisecond), span(header.Get("Retry-After"), time.Second), untilDate, inBody)
}
