package contract

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
)

func TestReasoningTextAndParallelCallsArriveWithUsage(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(calling))
		model := srv.client(t)
		reply := generate(t, model, human("Weather?"))

		want := llm.Message{Role: llm.AI, Reasoning: calling.reasoning, Text: "Let me look.", ToolCalls: calling.calls, Usage: spent, Native: reply.Native}
		if s.name == local.name {
			want.Usage.Reasoning = 0 // Ollama does not count it apart
		}
		assert.Equal(t, want, reply)
		assert.Equal(t, s.name+":"+s.model, model.Name())
		for _, held := range []string{"Two cities", "look", "Oslo", srv.URL} {
			assert.NotContains(t, string(reply.Native.Data)+reply.Native.Origin, held, "nothing is stored twice")
		}
		assert.Equal(t, s.path, srv.last().URL.Path)
		assert.Contains(t, srv.last().Header.Get(s.keyHeader), key)
		assert.Equal(t, []string{"system: Be brief.", "user: Weather?"}, srv.heard(t))
	})
}

func TestSchemaPassesWholeAndInOrder(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying("Hi")))
		req := request(human("Hi"))
		req.Tools = append(req.Tools, llm.ToolSpec{Name: "clock", Parameters: json.RawMessage(`{"type":"object"}`)})
		_, err := srv.client(t).Generate(t.Context(), req, func(llm.Chunk) {})
		require.NoError(t, err)
		assert.Contains(t, srv.last().body.Raw, schema)
		assert.Contains(t, srv.last().body.Raw, `{"type":"object","properties":{}}`)
	})
}

func TestRequestNeedsNoPromptOrTool(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying("Hi")))
		_, err := srv.client(t).Generate(t.Context(), llm.Request{System: "\n", Messages: []llm.Message{human("Hi")}}, func(llm.Chunk) {})
		require.NoError(t, err)
		assert.NotRegexp(t, `system|instructions|tools`, srv.last().body.Raw)
	})
}

// The server goes on only once the client has reported what came so far.
func TestSignsOfLifeAndTextAreReportedAtOnce(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		chunks := make(chan llm.Chunk, 1000)
		await := func(r *http.Request, want llm.Chunk) {
			for {
				select {
				case chunk := <-chunks:
					if chunk == want {
						return
					}
				case <-r.Context().Done():
					return
				}
			}
		}
		body, end := s.write(saying("Hel", "lo"))
		srv := s.serve(t, func(w http.ResponseWriter, r *http.Request) {
			for range 4 {
				s.sending(s.idle())(w, r)
				await(r, llm.Chunk{})
			}
			s.sending(body...)(w, r)
			await(r, llm.Chunk{Text: "Hel"})
			await(r, llm.Chunk{Text: "lo"})
			s.sending(end...)(w, r)
		})
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		reply, err := srv.client(t).Generate(ctx, request(human("Hi")), func(c llm.Chunk) { chunks <- c })
		require.NoError(t, err)
		assert.Equal(t, "Hello", reply.Text)
	})
}

func TestEndingsAreMarked(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		for _, ending := range []llm.Ending{llm.CutOff, llm.Refused} {
			if ending == llm.Refused && s.name == local.name {
				continue // Ollama has no filter
			}
			reply := generate(t, s.serve(t, s.playing(script{text: []string{"Once upon"}, ending: ending})).client(t), human("Hi"))
			assert.Equal(t, ending, reply.Ending)
			assert.Equal(t, "Once upon", reply.Text)
		}
	})
}

func TestRefusalsInOtherForms(t *testing.T) {
	_, gptEnd := gpt.write(script{})
	_, chatEnd := anyServer.write(script{})
	for _, c := range []struct {
		subject
		events []string
		text   string
	}{
		{gpt, append([]string{typed(`{"type":"response.refusal.delta","delta":"I can't."}`)}, gptEnd...), "I can't."},
		{anyServer, append([]string{data(`{"choices":[{"delta":{"refusal":"I can't."}}]}`)}, chatEnd...), "I can't."},
		{google, []string{data(`{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}}`)}, ""},
		{claude, []string{
			typed(`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"explanation":"Not allowed."}}}`), typed(`{"type":"message_stop"}`),
		}, "Not allowed."},
	} {
		reply := generate(t, c.serve(t, c.sending(c.events...)).client(t), human("Hi"))
		assert.Equal(t, llm.Refused, reply.Ending, c.name)
		assert.Equal(t, c.text, reply.Text, c.name)
	}
}

func TestStopEndsASilentStream(t *testing.T) {
	forEach(t, func(t *testing.T, s subject) {
		body, _ := s.write(saying("Hello"))
		srv := s.serve(t, func(w http.ResponseWriter, r *http.Request) {
			s.sending(body...)(w, r)
			<-r.Context().Done()
		})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		_, err := srv.client(t).Generate(ctx, request(human("Hi")), func(c llm.Chunk) {
			if c.Text != "" {
				stop()
			}
		})
		assert.Equal(t, context.Canceled, err)
	})
}

func TestNothingIsTakenFromTheEnvironment(t *testing.T) {
	other := claude.serve(t, failing(http.StatusTeapot, ""))
	for _, name := range []string{"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "OLLAMA_HOST"} {
		t.Setenv(name, other.URL)
	}
	for _, name := range []string{
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID",
		"GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_API_VERSION", "OLLAMA_API_KEY",
	} {
		t.Setenv(name, "ambient")
	}
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: ambient")
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
	// Reading this would fail the request.
	broken := filepath.Join(t.TempDir(), "credentials.json")
	require.NoError(t, os.WriteFile(broken, []byte("{"), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", broken)
	t.Setenv("ANTHROPIC_CONFIG_DIR", filepath.Dir(broken))

	forEach(t, func(t *testing.T, s subject) {
		srv := s.serve(t, s.playing(saying("Hi")))
		generate(t, srv.client(t), human("Hi"))
		assert.NotContains(t, fmt.Sprint(srv.last().Header, srv.last().body), "ambient")
		assert.Equal(t, s.path, srv.last().URL.Path)

		cfg := config{Model: s.model, BaseURL: srv.URL}
		keyless, err := s.create(cfg)
		if !slices.Contains([]string{local.name, anyServer.name}, s.name) {
			require.ErrorContains(t, err, "needs a key")
			return
		}
		require.NoError(t, err)
		generate(t, keyless, human("Hi"))
		assert.NotContains(t, srv.last().Header, "Authorization")
	})
	assert.Zero(t, other.count())
}
