package contract

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
)

func TestFailuresNameCauseAndFix(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		body, end := s.write(calling)
		cutOff := func(w http.ResponseWriter, r *http.Request) {
			s.sending(body...)(w, r)
			panic(http.ErrAbortHandler)
		}
		elsewhere := s.serve(t, s.playing(saying("Hi")))
		for name, c := range map[string]struct {
			handler   http.HandlerFunc
			transient bool
			want      string
		}{
			"wrong key":          {complaining(401, "Bad key "+key+"."), false, "401 Unauthorized: Bad key [key]; check the key in MY_KEY"},
			"wrong key, escaped": {failing(403, `{"seen":"`+strings.ReplaceAll(key, "/", `\/`)+`"}`), false, `{"seen":"[key]"}; check the key`},
			"wrong key as a 400": {complaining(400, "API key not valid. Please pass a valid API key."), false, "check the key in MY_KEY"},
			"unknown model":      {failing(404, `{"error":"no such model"}`), false, `no such model; check that the server has a model named "` + s.model},
			"unknown model, 400": {complaining(400, "x is not a valid model ID"), false, "check that the server has a model named"},
			"bad request":        {failing(400, `{"message":"top_k is unknown"}`), false, "400 Bad Request: top_k is unknown; check"},
			"no credit":          {failing(429, `{"error":{"message":"Out.","code":"insufficient_quota"}}`), false, "Out; add credit"},
			"redirect":           {failing(307, "", "Location", elsewhere.URL+"/?key="+key), false, `redirects to "` + elsewhere.URL},
			"timeout":            {failing(408, ""), true, "408 Request Timeout; try again"},
			"rate limit":         {complaining(429, "slow down"), true, "slow down; wait and try again"},
			"server error":       {complaining(500, "oops"), true, "500 Internal Server Error: oops; try again"},
			"overloaded":         {complaining(529, "Overloaded"), true, "answered 529: Overloaded"},
			"proxy's page":       {failing(502, "<h1>Bad\ngateway</h1>"+strings.Repeat(" x", 500)), true, "<h1>Bad gateway</h1> x x"},
			"unparsed call":      {failing(400, `{"error":{"message":"Failed.","code":"tool_use_failed"}}`), true, "Failed; try again"},
			"not an API":         {failing(200, "welcome"), true, "not a stream; check that base_url"},
			"empty stream":       {s.sending(), true, "before it was complete"},
			"no terminal event":  {s.sending(body...), true, "before it was complete; try again"},
			"half of that event": {s.sending(append(body[:len(body):len(body)], end[0][:len(end[0])-9])...), true, "before it was complete"},
			"connection cut":     {cutOff, true, "before it was complete (unexpected EOF)"},
			"error in stream":    {s.sending(body[0], s.fail("overloaded "+key)), true, "failed during its reply: overloaded [key]"},
		} {
			t.Run(name, func(t *testing.T) {
				srv := s.serve(t, c.handler)
				transient, err := failure(t, srv.client(t), human("Hi"))
				require.ErrorContains(t, err, c.want)
				require.ErrorContains(t, err, s.name+":"+s.model+" at "+srv.URL)
				assert.Less(t, len(err.Error()), 700)
				assert.Equal(t, c.transient, transient != nil)
				assert.NotErrorIs(t, err, llm.ErrOverflow)
				assert.Equal(t, 1, srv.count(), "the SDK must not retry")
			})
		}
		assert.Zero(t, elsewhere.count())
	})
}

func TestUnreachableServer(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		transient, err := failure(t, srv.client(t), human("Hi"))
		require.ErrorContains(t, err, "cannot be reached (EOF)")
		assert.NotNil(t, transient)

		untrusted := httptest.NewTLSServer(s.playing(saying("Hi")))
		defer untrusted.Close()
		transient, err = failure(t, s.at(t, untrusted.URL, config{}), human("Hi"))
		require.ErrorContains(t, err, "trust the server's certificate")
		assert.Nil(t, transient)
	})
}

func TestRetryAfterInEachForm(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		wait := func(body string, headers ...string) time.Duration {
			transient, _ := failure(t, s.serve(t, failing(429, body, headers...)).client(t), human("Hi"))
			require.NotNil(t, transient)
			return transient.RetryAfter
		}
		assert.Equal(t, 7*time.Second, wait("", "Retry-After", "7"))
		assert.Equal(t, 1500*time.Millisecond, wait("", "Retry-After", "2", "Retry-After-Ms", "1500"))
		assert.Equal(t, 34*time.Second, wait(`{"error":{"details":[{"links":[]},{"retryDelay":"34s"}]}}`))
		assert.InDelta(t, 24, wait("", "Retry-After", time.Now().Add(24*time.Hour).UTC().Format(http.TimeFormat)).Hours(), 1)
		assert.Greater(t, wait("", "Retry-After", "1e300"), time.Hour)
		for _, useless := range []string{"", "soon", "-5", "NaN", "Mon, 02 Jan 2006 15:04:05 GMT"} {
			assert.Zero(t, wait("", "Retry-After", useless), useless)
		}
	})
}

func TestOverflowIsToldApart(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		for _, handler := range []http.HandlerFunc{
			complaining(400, "prompt is too long: 210000 tokens > 200000 maximum"),
			complaining(400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
			complaining(400, "This endpoint's maximum context length is 8192 tokens."),
			complaining(400, "Please reduce the length of the messages or completion."),
			complaining(500, "request (9000 tokens) exceeds the available context size (4096 tokens)"),
			failing(400, `{"error":"the prompt is longer than the context length currently available to the model"}`),
			s.sending(s.fail("Your input exceeds the context window of this model.")),
		} {
			transient, err := failure(t, s.serve(t, handler).client(t), human("Hi"))
			require.ErrorIs(t, err, llm.ErrOverflow)
			assert.Nil(t, transient)
		}
	})
}

func TestReportedFailuresWithinAStream(t *testing.T) {
	for name, c := range map[string]struct {
		subject
		event     string
		transient bool
		want      string
	}{
		"Gemini's malformed call": {google, data(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`), true, "a tool call that Gemini did not accept"},
		"a finish that is none":   {anyServer, data(`{"choices":[{"delta":{"content":"Hal"},"finish_reason":"error"}]}`), true, "gave up with the reason error"},
		"a flat error":            {gpt, typed(`{"type":"error","code":"rate_limit_exceeded","message":"Later."}`), true, "Later"},
		"a refused prompt":        {gpt, typed(`{"type":"error","error":{"code":"invalid_prompt","message":"No."}}`), false, "No; check"},
		"a routed failure":        {openRouter, data(`{"error":{"code":402,"message":"Provider returned error","metadata":{"raw":"{\"message\":\"Pay.\"}"}}}`), false, "Pay; add credit"},
	} {
		transient, err := failure(t, c.serve(t, c.sending(c.event)).client(t), human("Hi"))
		require.ErrorContains(t, err, c.want, name)
		assert.Equal(t, c.transient, transient != nil, name)
	}
}

func TestKeyWithALineBreakIsNotSent(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying("Hi")))
		model, err := s.create(config{Model: s.model, BaseURL: srv.URL, APIKey: "very\nsecret", KeySource: "MY_KEY"})
		require.NoError(t, err)
		transient, err := failure(t, model, human("Hi"))
		require.ErrorContains(t, err, "check the key in MY_KEY")
		assert.Nil(t, transient)
		assert.Zero(t, srv.count())
	})
}

func TestWrongConfig(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		for want, cfg := range map[string]config{
			"has no name":             {BaseURL: "http://localhost"},
			"must start with http://": {Model: "m", BaseURL: "localhost:8080/v1"},
			"no password":             {Model: "m", BaseURL: "http://me:hunter2@localhost"},
			"no password or query":    {Model: "m", BaseURL: "http://localhost?key=hunter2"},
			"remove that part":        {Model: "m", BaseURL: "http://localhost" + strings.TrimSuffix(s.path, "/"+s.model+":streamGenerateContent")},
			`effort "hard"`:           {Model: "m", BaseURL: "http://localhost", Reasoning: "hard"},
		} {
			cfg.APIKey = key
			_, err := s.create(cfg)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	})
	for _, s := range []subject{claude, local} {
		_, err := s.create(config{Model: "m", APIKey: key, BaseURL: "http://localhost/v1/"})
		require.ErrorContains(t, err, "ends in /v1")
	}
	_, temperature := claude.create(config{Model: "claude-haiku-4-5", APIKey: key, Reasoning: llm.EffortLow, Temperature: new(0.0)})
	_, room := claude.create(config{Model: "claude-haiku-4-5", APIKey: key, Reasoning: llm.EffortLow, MaxTokens: 500})
	assert.Regexp(t, `(?s)remove temperature or reasoning.*max_tokens above 1024`, errors.Join(temperature, room))
}
