package project_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"atelier/engine/llm"
	"atelier/engine/project"
	"atelier/engine/tool"
)

const (
	savedRules  = "agents/boss/rules.yaml"
	savedSkill  = "agents/boss/skills/menu/SKILL.md"
	savedTool   = "tools/send.yaml"
	savedScript = "tools/send.sh"
)

// cafe has a file of each kind that people write. Each holds the word Café, where any text may stand.
var cafe = files{
	bossFile:    "---\ndescription: Café\nmodel: scripted:rules.yaml\ntools: [send, shop/*]\ninterrupt_on:\n  send:\n    when: args.to != \"me\"\n---\nCafé\n",
	savedRules:  "- when: message == \"hi\"\n  say: |\n    Café\n- say: No\n",
	savedSkill:  "---\nname: menu\ndescription: Café\n---\nList the dishes.\n",
	savedTool:   "description: Café\nparameters:\n  type: object\n  properties:\n    to:\n      type: string\nrun: [sh, send.sh]\nenv: [SAVED_NAME, SAVED_QUOTED]\n",
	".env":      "# The shop\nSAVED_NAME=Café\nSAVED_QUOTED=\"Café\"\n",
	".mcp.json": "{\"mcpServers\": {\n  \"shop\": {\"command\": \"no-such-Café\"}\n}}\n",
	savedScript: "echo \"$SAVED_NAME $SAVED_QUOTED\"\n",
}

func cafeWith(name, text string) files {
	given := maps.Clone(cafe)
	given[name] = text
	return given
}

// reading is all that a load makes of the cafe's files.
func reading(t *testing.T, given files) string {
	t.Helper()
	dir := write(t, given)
	agents, err := project.Load(dir, project.Options{})
	require.NoError(t, err)
	boss := agents[0].Config()
	send := boss.Tools[0]
	result, err := send.Run(t.Context(), tool.Call{Args: json.RawMessage(`{}`)})
	require.NoError(t, err)
	reply, err := boss.Model.Generate(t.Context(), llm.Request{Messages: []llm.Message{{Role: llm.Human, Text: "hi"}}}, func(llm.Chunk) {})
	require.NoError(t, err)
	report := project.Check(t.Context(), dir, project.Options{}, false)
	require.Empty(t, report.Warnings)
	require.Len(t, report.Problems, 1)
	_, server, _ := strings.Cut(report.Problems[0], " shop: ")
	return fmt.Sprintln(boss.Description, boss.Prompt, gateNames(agents[0]), send.Description, string(send.Parameters), result.Text, reply.Text, server)
}

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	t.Helper()
	saved, err := as.NewEncoder().String(text)
	require.NoError(t, err)
	return saved
}

// complaints is all that a person is told of a project's files.
func complaints(t *testing.T, given files) string {
	t.Helper()
	report := project.Check(t.Context(), write(t, given), project.Options{}, false)
	return strings.Join(append(report.Problems, report.Warnings...), "\n")
}

func TestEveryKindOfFileLoadsHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	want := reading(t, cafe)
	require.Equal(t, 7, strings.Count(want, "Café"), want)
	ends := func(end string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
	}
	for way, save := range map[string]func(string) string{
		"CRLF":            ends("\r\n"),
		"CR":              ends("\r"),
		"mixed line ends": func(text string) string { return strings.Replace(text, "\n", "\r\n", 2) },
		"blank lines":     func(text string) string { return "\n \n" + strings.ReplaceAll(text, ":\n", ":\n\n") + "\n\n" },
		"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"trailing spaces": func(text string) string { return strings.ReplaceAll(ends(" \n")(text), "    Café \n", "    Café\n") },
		"marked":          func(text string) string { return "\uFEFF" + ends("\r\n")(text) },
		"marked twice":    func(text string) string { return "\uFEFF\uFEFF" + text },
		"UTF-16LE":        func(text string) string { return encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text) },
		"UTF-16BE":        func(text string) string { return encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text) },
		"pasted fences":   func(text string) string { return strings.ReplaceAll(text, "---\n", "---\u00a0\u200b\n") },
	} {
		t.Run(way, func(t *testing.T) {
			given := maps.Clone(cafe)
			for name, text := range cafe {
				if name != savedScript {
					given[name] = save(text)
				}
			}
			assert.Equal(t, want, reading(t, given))
		})
	}
	for _, word := range []string{norm.NFD.String("Zoë"), "Привет", "咖啡：好", "コーヒー\u3000店", "커피", "قهوة", "कॉफ़ी", "👩\u200d🍳✅", "à\u00a0côté", "l’été"} {
		t.Run(word, func(t *testing.T) {
			given := maps.Clone(cafe)
			for name, text := range cafe {
				if name != ".mcp.json" { // whose word is only seen quoted in a fault
					given[name] = strings.ReplaceAll(text, "Café", word)
				}
			}
			assert.Equal(t, strings.Replace(want, "Café", word, 6), reading(t, given))
		})
	}
}

func TestAnotherEncodingIsNamedInEveryKindOfFile(t *testing.T) {
	t.Parallel()
	for name, text := range cafe {
		for _, as := range []encoding.Encoding{charmap.Windows1252, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)} {
			if name != savedScript {
				assert.Regexp(t, filepath.Base(name)+`:\d+: .*save the file as UTF-8`, complaints(t, cafeWith(name, encoded(t, as, text))))
			}
		}
	}
}

func TestALookalikeIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, plain, typed, want string }{
		{bossFile, "description: ", "description:\u00a0", `AGENTS.md:2: .*no-break space`},
		{bossFile, "  send:", "\u00a0\u00a0send:", `AGENTS.md:6: .*no-break space`},
		{bossFile, "interrupt_on", "\u200binterrupt_on", `AGENTS.md:5: .*invisible character \(U\+200B\)`},
		{bossFile, "model: ", "model：", `AGENTS.md:3: .*full-width sign \(U\+FF1A\): type :`},
		{bossFile, `"me"`, "“me”", `AGENTS.md:7: .*curly quote`},
		{bossFile, "---\nd", "—\nd", `AGENTS.md:2: description is in the prompt`},
		{bossFile, "---\nCafé", "---\n\u00a0interrupt_on：{send: true}", `AGENTS.md:9: interrupt_on is in the prompt`},
		{savedTool, "      type: string", "     \u00a0type: string", `send.yaml:6: .*no-break space`},
		{savedTool, "    to:", "  \u3000to:", `send.yaml:5: .*unusual space \(U\+3000\)`},
		{savedTool, "sh, send.sh", "sh,\u00a0send.sh", `send.yaml:7: .*no-break space`},
		{savedRules, "when: ", "when:\u00a0", `rules.yaml:1: .*no-break space`},
		{savedRules, `"hi"`, "‘hi’", `rules.yaml:1: .*curly quote`},
		{savedRules, "- say: No", "– say: No", `rules.yaml:4: .*long dash`},
		{savedSkill, "description", "\uFEFFdescription", `SKILL.md:3: .*invisible character`},
		{savedSkill, "name: ", "name:\u00a0", `SKILL.md:2: .*no-break space`},
		{".mcp.json", `"shop"`, "“shop”", `.mcp.json:2: .*curly quote`},
		{".mcp.json", `  "shop"`, "\u00a0\"shop\"", `.mcp.json:2: .*no-break space`},
		{".env", "SAVED_NAME=", "SAVED_NAME＝", `.env:2: .*full-width sign`},
		{savedScript, "\n", "\r\n", `send.yaml:7: the script send.sh has Windows line ends`},
		{savedScript, "echo", "\uFEFFecho", `send.yaml:7: the script send.sh starts with a byte order mark`},
	} {
		require.Contains(t, cafe[c.name], c.plain)
		assert.Regexp(t, c.want, complaints(t, cafeWith(c.name, strings.Replace(cafe[c.name], c.plain, c.typed, 1))), "%q", c.typed)
	}
}

func TestAScriptNeedsLFOnlyWhereItsReaderDoes(t *testing.T) {
	t.Parallel()
	for run, refused := range map[string]bool{"[./send.py]": true, "[cat, send.py]": false} {
		given := cafeWith(savedTool, "description: Sends.\nrun: "+run)
		given["tools/send.py"] = "#!/usr/bin/env python3\r\nprint(1)\r\n"
		assert.Equal(t, refused, strings.Contains(complaints(t, given), "CRLF"), run)
	}
}

func TestASkillIsNamedInAnyScript(t *testing.T) {
	t.Parallel()
	for folder, name := range map[string]string{norm.NFD.String("résumé"): "résumé", "हिन्दी": "हिन्दी", "メニュー": "メニュー"} {
		given := cafeWith("agents/boss/skills/"+folder+"/SKILL.md", "---\nname: "+name+"\ndescription: Helps.\n---\n")
		assert.NotContains(t, complaints(t, given), "SKILL.md")
	}
}

func TestAnEnvValueIsReadAsWrittenOrRefused(t *testing.T) {
	t.Setenv("SAVED_REAL", "/home/zoë")
	read := func(line string) (project.Env, error) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("SAVED_ABOVE=up\n"+line+"\n"), 0o600))
		return project.ReadEnv(dir)
	}
	for line, want := range map[string]string{
		"export SAVED = two words # a note":  "two words",
		"SAVED= # paste the key here":        "",
		"SAVED=#fff":                         "#fff",
		"SAVED=\u00a0pasted\u00a0":           "pasted",
		`SAVED='pa$SWORD\n“'`:                `pa$SWORD\n“`,
		`SAVED=C:\Users\new`:                 `C:\Users\new`,
		`SAVED="C:\\Users\n\$5"`:             "C:\\Users\n$5",
		"SAVED=${SAVED_REAL}/$SAVED_ABOVE":   "/home/zoë/up",
		"SAVED=\"a\nset b=“c\nd==\"":         "a\nset b=“c\nd==",
		"SAVED=ok\nSAVED_REAL=$SAVED_UNSET":  "ok",
		"SAVED=ok\n# SAVED=$SAVED_UNSET “x”": "ok",
	} {
		env, err := read(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, env.Get("SAVED"), line)
	}
	for line, want := range map[string]string{
		"SAVED=hush$HUSH":        "single quotes to keep the $",
		`SAVED="$2a$10$hush"`:    "single quotes to keep the $",
		`SAVED="C:\new\hush"`:    "a backslash in double quotes would be lost",
		`SAVED="\d+hush"`:        "a backslash in double quotes would be lost",
		"SAVED=“hush”":           "starts with a curly quote",
		"SAVED=hush\u200b":       "ends with an invisible character (U+200B)",
		"set SAVED=hush":         "the name holds a space",
		"\uFEFFSAVED=hush":       "invisible character (U+FEFF)",
		`$env:SAVED = "hush"`:    "write each line as NAME=value",
		"SAVED=\u3000hush # why": "starts with an unusual space",
	} {
		_, err := read(line)
		require.ErrorContains(t, err, ".env:2: ", line)
		assert.Contains(t, err.Error(), want)
		assert.NotContains(t, strings.ToLower(err.Error()), "hush")
	}
}
