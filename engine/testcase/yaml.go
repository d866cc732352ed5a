package testcase

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"atelier/engine/internal/cases"
)

// A case is a file for a person to edit, so its layout is chosen here: short
// values on one line, and a text of several lines as a block.

const flowWidth = 72

// node is a value of the file.
type node interface {
	// flow writes it on one line.
	flow() string
}

type (
	text string
	// literal is a number, a boolean or null.
	literal  string
	sequence []node
	// names is a list that stays on one line.
	names   []string
	mapping []field
	field   struct {
		key   string
		value node
	}
)

const null literal = "null"

var (
	// Only these are left out of quotes, or written as a block. All else is safe in double quotes.
	plainWord  = regexp.MustCompile(`^\pL[\pL\pN_./-]*$`)
	plainLine  = regexp.MustCompile(`^\pL[\pL\pN _.,/$%()'?!;-]*[\pL\pN.)?!]$`)
	blockLines = regexp.MustCompile(`^[\pL\pN](?:[\pL\pM\pN\pP\pS ]*[\pL\pM\pN\pP\pS])?(?:\n+[\pL\pM\pN\pP\pS ]*[\pL\pM\pN\pP\pS])+$`)
	keyword    = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
)

func (t text) flow() string {
	if plainWord.MatchString(string(t)) && !keyword.MatchString(string(t)) {
		return string(t)
	}
	// The loader takes a bare replacement character for a damaged file.
	return strings.ReplaceAll(strconv.Quote(strings.ToValidUTF8(string(t), "\uFFFD")), "\uFFFD", `\uFFFD`)
}

func (l literal) flow() string { return string(l) }

func (n names) flow() string {
	var list sequence
	for _, name := range n {
		list = append(list, text(name))
	}
	return list.flow()
}

func (s sequence) flow() string {
	parts := make([]string, len(s))
	for i, entry := range s {
		parts[i] = entry.flow()
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (m mapping) flow() string {
	parts := make([]string, len(m))
	for i, f := range m {
		parts[i] = text(f.key).flow() + ": " + f.value.flow()
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (m *mapping) set(key string, value node) { *m = append(*m, field{key, value}) }

// setAny leaves out a mapping that is empty.
func (m *mapping) setAny(key string, value mapping) {
	if len(value) > 0 {
		m.set(key, value)
	}
}

func (m *mapping) setNames(kind cases.Kind, list []string) {
	if len(list) > 0 {
		m.set(string(kind), names(list))
	}
}

// block writes a field to a line. The first goes on from what is written already.
func (m mapping) block(out *strings.Builder, indent string) {
	for i, f := range m {
		if i > 0 {
			out.WriteString(indent)
		}
		out.WriteString(text(f.key).flow() + ":")
		inner := indent + "  "
		fields, _ := f.value.(mapping)
		entries, _ := f.value.(sequence)
		short := indent != "" && f.key != "expect" && f.key != string(cases.CalledWith) && len(f.value.flow()) <= flowWidth
		switch {
		case len(fields) > 0 && !short:
			out.WriteString("\n" + inner)
			fields.block(out, inner)
		case len(entries) > 0 && !short:
			out.WriteString("\n")
			for _, entry := range entries {
				out.WriteString(inner + "-")
				writeEntry(out, entry, inner+"  ")
			}
		default:
			writeScalar(out, f.value, inner)
		}
	}
}

func writeEntry(out *strings.Builder, entry node, indent string) {
	if fields, _ := entry.(mapping); len(fields) > 0 {
		out.WriteString(" ")
		fields.block(out, indent)
	} else {
		writeScalar(out, entry, indent)
	}
}

func writeScalar(out *strings.Builder, value node, indent string) {
	word, _ := value.(text)
	switch written := string(word); {
	case plainLine.MatchString(written) && !keyword.MatchString(written):
		out.WriteString(" " + written + "\n")
	case blockLines.MatchString(written) && !strings.Contains(written, "\uFFFD"):
		out.WriteString(" |-\n")
		for line := range strings.SplitSeq(written, "\n") {
			out.WriteString(strings.TrimRight(indent+line, " ") + "\n")
		}
	default:
		out.WriteString(" " + value.flow() + "\n")
	}
}

func fromJSON(data json.RawMessage) node {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value) // the engine stores only JSON
	return fromValue(value)
}

func fromValue(value any) node {
	switch value := value.(type) {
	case string:
		return text(value)
	case bool:
		return literal(strconv.FormatBool(value))
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(string(value), "eE") { // YAML would take 1e3 for text
			return literal(strconv.FormatFloat(number, 'f', -1, 64))
		}
		return literal(value)
	case []any:
		list := sequence{}
		for _, entry := range value {
			list = append(list, fromValue(entry))
		}
		return list
	case map[string]any:
		object := mapping{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			object.set(key, fromValue(value[key]))
		}
		return object
	}
	return null
}
