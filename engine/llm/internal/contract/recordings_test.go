package contract

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
)

// recorded is what one reply holds. Its texts are given by the start of their SHA-256.
type recorded struct {
	text, reasoning string
	calls           []string
	usage           llm.Usage
}

func digest(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text)))
}

const (
	add      = ` add{"a":2,"b":3}`
	multiply = ` multiply{"a":2,"b":3}`
	florence = ` weather{"location":"Florence, Italy"}`
)

var recordings = map[string]struct {
	subject
	// opaque is how many signatures or reasoning items the first reply has.
	opaque  int
	replies []recorded
}{
	"anthropic-parallel-tools.yaml": {claude, 0, []recorded{
		{"d13b65e355ac", "", []string{"toolu_01UYxUYC2zRPY8wiutnF48eP" + add, "toolu_01VaRx1jpWCvPhi7L4kywAcd" + multiply}, llm.Usage{Input: 502, Output: 137}},
		{"905523785025", "", nil, llm.Usage{Input: 700, Output: 31}},
	}},
	"anthropic-thinking.yaml": {claude, 1, []recorded{
		{"", "b15bb961098f", []string{"toolu_01Js4AMfx5qpTLhwTusnvT68" + florence}, llm.Usage{Input: 424, Output: 119}},
		{"1f678f82a57b", "", nil, llm.Usage{Input: 558, Output: 51}},
	}},
	"gemini-parallel-tools.yaml": {google, 1, []recorded{
		{"", "", []string{"8hd01vsf" + add, "k0srpqrc" + multiply}, llm.Usage{Input: 157, Output: 470, Reasoning: 438}},
		{"78f918c00717", "", nil, llm.Usage{Input: 646, Output: 39, Reasoning: 20}},
	}},
	"gemini-thinking.yaml": {google, 1, []recorded{
		{"", "", []string{"9d532gc9" + florence}, llm.Usage{Input: 65, Output: 110, Reasoning: 94}},
		{"8ada514a33c9", "", nil, llm.Usage{Input: 189, Output: 97, Reasoning: 68}},
	}},
	"groq-parallel-tools.yaml": {groq, 0, []recorded{
		{"b37ae4c7f3e9", "", []string{"functions.add:0" + add, "functions.multiply:1" + multiply}, llm.Usage{Input: 201, Output: 58}},
		{"ff2a5389f5ba", "", nil, llm.Usage{Input: 296, Output: 30}},
	}},
	"llama-cpp-thinking.yaml": {anyServer, 0, []recorded{
		{"", "7314356b7aa4", []string{"1wNpqrejg1FCTjf6xq8JRCGKgWZO74AL" + florence}, llm.Usage{Input: 139, CacheRead: 138, Output: 42}},
		{"60067562233d", "", nil, llm.Usage{Input: 197, CacheRead: 161, Output: 18}},
	}},
	"openai-parallel-tools.yaml": {gpt, 0, []recorded{
		{"", "", []string{"call_inViAUr9eV0GDtyOywkCxp59" + add, "call_Op66UUnzuOoKmgGeFJQJFTUY" + multiply}, llm.Usage{Input: 109, Output: 223, Reasoning: 128}},
		{"aa372ca52423", "", nil, llm.Usage{Input: 167, Output: 30}},
	}},
	"openai-thinking.yaml": {gpt, 1, []recorded{
		{"", "", []string{"call_EDay3PkaZNpmYHDVyeY69wF9" + florence}, llm.Usage{Input: 60, Output: 225, Reasoning: 192}},
		{"d4d0c4930324", "25701a1398cb", nil, llm.Usage{Input: 89, Output: 196, Reasoning: 64}},
	}},
	"openrouter-thinking.yaml": {openRouter, 1, []recorded{
		{"", "54cbe62a09ab", []string{"toolu_bdrk_01N8hD5cYDw4WfvnjKXAkA2W" + florence}, llm.Usage{Input: 607, Output: 143, Reasoning: 99}},
		{"d0eb1a00d897", "", nil, llm.Usage{Input: 764, Output: 82}},
	}},
}

var opaqueValue = regexp.MustCompile(`(?:"signature"|"thoughtSignature"|output_item\.done",.*?"encrypted_content"): ?"([^"]+)"`)

// The recordings are go-vcr cassettes of real providers, and no part of this repository.
func TestRecordingsReplay(t *testing.T) {
	dir := os.Getenv("ATELIER_TEST_RECORDINGS")
	if dir == "" {
		t.Skip("ATELIER_TEST_RECORDINGS names no folder of recordings")
	}
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	require.NoError(t, err)
	require.Len(t, paths, len(recordings), "in %s", dir)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, known := recordings[filepath.Base(path)]
			require.True(t, known, "add what this recording holds")
			streams := streamsIn(t, path)
			require.Len(t, streams, len(want.replies))
			var handlers []http.HandlerFunc
			for _, stream := range streams {
				handlers = append(handlers, want.sending(stream))
			}
			srv, history := want.serve(t, handlers...), []llm.Message{human("Go on.")}
			for _, expected := range want.replies {
				reply := generate(t, srv.client(t), history...)
				got := recorded{text: digest(reply.Text), reasoning: digest(reply.Reasoning), usage: reply.Usage}
				for _, c := range reply.ToolCalls {
					got.calls = append(got.calls, c.ID+" "+c.Name+string(c.Args))
				}
				assert.Equal(t, expected, got)
				assert.Empty(t, reply.Ending)
				history = append(history, answered(reply)...)
			}

			signatures := opaqueValue.FindAllStringSubmatch(streams[0], -1)
			assert.Len(t, signatures, want.opaque)
			for _, match := range signatures {
				assert.Contains(t, srv.last().body.Raw, `"`+match[1]+`"`)
			}
			for _, c := range history[1].ToolCalls {
				assert.Len(t, regexp.MustCompile(regexp.QuoteMeta(c.ID)).FindAllString(srv.last().body.Raw, -1), 2, "on the call and on its result")
			}
		})
	}
}

func streamsIn(t *testing.T, path string) (streams []string) {
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	var cassette struct {
		Interactions []struct{ Response struct{ Body string } }
	}
	require.NoError(t, yaml.Unmarshal(file, &cassette))
	for _, interaction := range cassette.Interactions {
		streams = append(streams, interaction.Response.Body)
	}
	return streams
}
