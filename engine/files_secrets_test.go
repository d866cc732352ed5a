package engine_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

func TestAFileToolMasksAKeyBeforeItCutsOrNumbersALine(t *testing.T) {
	t.Parallel()
	const key, pem = "sk-live-AAAABBBBCCCCDDDD", "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n-----END KEY-----"
	d := newDesk(t, agent.Config{
		Workspace: folderWith(t, map[string]string{
			"bundle.js": strings.Repeat("x", 4990) + key, "config.json": "url" + strings.Repeat("x", 975) + key, "deploy.pem": pem + "\n",
		}),
		Secrets: map[string]string{"API_KEY": key, "PRIVATE_KEY": pem},
	})
	for name, c := range map[string]llm.ToolCall{
		"across two rows":  reading("/bundle.js"),
		"at grep's cut":    using("grep", fileArgs{"pattern": "url", "output_mode": "content"}),
		"on several lines": reading("/deploy.pem"),
	} {
		assert.Empty(t, regexp.MustCompile(`BBBBCCCC|MIIEvQ`).FindString(d.one(c)), name)
	}
}

func TestTextThatWasReadMaskedCanBeEditedAndWrittenBack(t *testing.T) {
	t.Parallel()
	const compose = "image: postgres:16\nport: 1\n"
	d := newDesk(t, agent.Config{
		Workspace: folderWith(t, map[string]string{"compose.yaml": compose}),
		Secrets:   map[string]string{"DB_PASSWORD": "postgres"},
	})
	shown := regexp.MustCompile(`(?m)^\d+  `).ReplaceAllString(d.one(reading("/compose.yaml")), "") + "\n"
	first, _, _ := strings.Cut(shown, "\n")
	assert.NotContains(t, d.one(editing("/compose.yaml", first, first)), "is not in it", "the text is as read_file showed it")
	d.one(writing("/compose.yaml", shown))
	assert.Equal(t, compose, d.content("/compose.yaml"), "the rewrite is refused, or keeps the value")
}

func TestAChangeRestoresOnlyTheSecretsThatTheFileHeld(t *testing.T) {
	t.Parallel()
	const mixed = "a=p@ssword b=p%40ssword c=${KEY}"
	for name, c := range map[string]struct {
		before        string
		call          llm.ToolCall
		after, result string
	}{
		"an edit around it":        {"a=p@ssword;b=1", editing("/f", "a=${KEY};b=1", "b=2;a=${KEY}"), "b=2;a=p@ssword", "Replaced"},
		"an edit after it":         {"k=up\r\ndown\r\nb=1\r\n", editing("/f", "b=1\n", "b=2\n"), "k=up\r\ndown\r\nb=2\r\n", "Replaced"},
		"a rewrite with line ends": {"k=up\r\ndown\r\n", writing("/f", "j=${PEM_KEY}\n"), "j=up\r\ndown\r\n", "Replaced"},
		"a secret that it lacks":   {"a=p@ssword", writing("/f", "${KEY} ${PEM_KEY}"), "p@ssword ${PEM_KEY}", "Replaced"},
		"a file with none":         {"a=1", editing("/f", "1", "${KEY}"), "a=${KEY}", "Replaced"},
		"one of its spellings":     {mixed, editing("/f", "b=${KEY}", "B=${KEY}"), "a=p@ssword B=p%40ssword c=${KEY}", "Replaced"},
		"a literal placeholder":    {mixed, editing("/f", "c=${KEY}", "C=${KEY}"), "a=p@ssword b=p%40ssword C=${KEY}", "Replaced"},
		"an ambiguous rewrite":     {mixed, writing("/f", "${KEY}"), mixed, "nothing was changed"},
		"half a placeholder":       {"a=p@ssword", editing("/f", "a=${K", "x"), "a=p@ssword", "a part of ${KEY}"},
		"a guess in an edit":       {"a=p@ssword", editing("/f", "a=p@", "x"), "a=p@ssword", "is not in it"},
		"a guess in a search":      {"a=p@ssword", using("grep", fileArgs{"pattern": "a=p@"}), "a=p@ssword", "No file has"},
		"a value in its own name":  {"a=TOKEN", reading("/f"), "a=TOKEN", "a=${MY_TOKEN}"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, agent.Config{
				Workspace: folderWith(t, map[string]string{"f": c.before}),
				Secrets:   map[string]string{"KEY": "p@ssword", "PEM_KEY": "up\r\ndown", "MY_TOKEN": "TOKEN"},
			})
			assert.Contains(t, d.one(c.call), c.result)
			assert.Equal(t, c.after, d.content("/f"))
		})
	}
}

func TestAKeyInAMemoryFileStaysOutOfThePromptAndTheDatabase(t *testing.T) {
	t.Parallel()
	const key = "sk-live-987654321"
	d := newDesk(t, agent.Config{
		Workspace: folderWith(t, map[string]string{"NOTES.md": "Deploy with " + key}),
		Memory:    []string{"/NOTES.md"}, Secrets: map[string]string{"API_KEY": key},
	})
	d.send(d.thread, "hello", engine.Enqueue)
	turn := d.model.next()
	assert.Contains(t, turn.System, "Deploy with ${API_KEY}")
	turn.say("hello")
	d.rests(d.thread, engine.ThreadIdle)
	assert.False(t, bytes.Contains(d.file(), []byte(key)), "in the database")
}
