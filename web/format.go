package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"atelier/engine"
)

// count is "1 run" or "2 runs".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// clip puts text on one line of at most limit characters.
func clip(text string, limit int) string {
	// No character takes more than four bytes, so the rest of a long text need not be read.
	head := text[:min(len(text), 8*limit)]
	line := []rune(strings.Join(strings.Fields(strings.ToValidUTF8(head, "")), " "))
	if len(line) <= limit && len(head) == len(text) {
		return string(line)
	}
	return string(line[:min(len(line), limit-1)]) + "…"
}

func threadTitle(t engine.Thread) string { return cmp.Or(t.Title, "Untitled thread") }

// clock is the time of day, with the date unless it is today's.
func clock(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("2 Jan 15:04")
}

// age is coarse, so that it seldom changes a page.
func age(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", d/(24*time.Hour))
	}
}

func elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(1, d.Milliseconds()))
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// htmlEscapes undoes what encoding/json does to keep JSON out of HTML's way,
// which templ sees to. An escaped backslash is matched so that it starts no escape.
var htmlEscapes = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// indented lays JSON out for reading, with its keys and numbers as they were written.
func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, value, "", "  ") != nil {
		return string(value)
	}
	return htmlEscapes.Replace(out.String())
}

// readable is a JSON string's text, or any other value's JSON.
func readable(value json.RawMessage) string {
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	return indented(value)
}

// typed is readable, but keeps the quotes of text that would pass for a number or other JSON.
func typed(value json.RawMessage) string {
	text := readable(value)
	if bytes.HasPrefix(value, []byte(`"`)) && len(text) < 64 && (text == "" || json.Valid([]byte(text))) {
		return indented(value)
	}
	return text
}

// field is a member of a JSON object.
type field struct {
	name  string
	value json.RawMessage
}

// fields lists an object's members in their written order. It reports false for any other value.
func fields(object json.RawMessage) ([]field, bool) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, false
	}
	var members []field
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return nil, false
		}
		members = append(members, field{fmt.Sprint(name), value})
	}
	return members, true
}

// glance is a JSON value on one short line.
func glance(value json.RawMessage) string {
	const limit = 140
	members, ok := fields(value)
	if !ok {
		return clip(readable(value), limit)
	}
	// A path says more than the start of what is written to it.
	if at := slices.IndexFunc(members, func(f field) bool { return f.name == "file_path" }); at > 0 {
		members = slices.Concat(members[at:at+1], members[:at], members[at+1:])
	}
	parts := make([]string, len(members))
	for i, member := range members {
		parts[i] = member.name + ": " + clip(readable(member.value), limit)
	}
	return clip(strings.Join(parts, ", "), limit)
}

// isScripted reports whether a model's name is that of one that follows rules.
func isScripted(model string) bool { return strings.HasPrefix(model, "scripted:") }

// elementID makes an id that is safe in a selector, whatever the key holds.
func elementID(prefix, key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s-%x", prefix, sum[:8])
}

// lastWords is the end of a text that is still growing, on one line.
func lastWords(text string) string {
	words := strings.Fields(text[max(0, len(text)-200):])
	return strings.ToValidUTF8(strings.Join(words[max(0, len(words)-10):], " "), "")
}
