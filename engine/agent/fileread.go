package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"atelier/engine/llm"
	"atelier/engine/tool"
)

const (
	defaultLines = 100
	// maxRow is how many characters of a line are shown under one number.
	maxRow = 5000
	// maxImage is 5 MiB in base64. A provider that refuses an image refuses every later turn too.
	maxImage = 5 << 20 / 4 * 3
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

type readArgs struct {
	Path   string `json:"file_path"`
	Offset int    `json:"offset,omitempty" jsonschema:"How many lines to skip."`
	Limit  int    `json:"limit,omitempty" jsonschema:"How many lines to read. The default is 100."`
	Column int    `json:"column,omitempty" jsonschema:"How many characters of the first line to skip."`
}

func readFile(_ context.Context, c *fileCall, args readArgs) (tool.Result, error) {
	if err := c.permitted(); err != nil {
		return tool.Result{}, err
	}
	data, err := c.tree.Read(c.path)
	if err != nil {
		return tool.Result{}, err
	}
	file, err := c.parseText(data)
	if kind := http.DetectContentType(data); err != nil && slices.Contains(imageTypes, kind) {
		if len(data) > maxImage {
			return tool.Result{}, fmt.Errorf("the image has %d bytes, and a model takes at most %d: have it scaled down", len(data), maxImage)
		}
		return tool.Result{Text: fmt.Sprintf("%s is this image.", c.path), Images: []llm.Image{{MediaType: kind, Data: data}}}, nil
	} else if err != nil {
		return tool.Result{}, err
	}
	text, err := page(file.lines(), args, c.agent.maxResult(c.runtime))
	return tool.Result{Text: text}, err
}

// page numbers the lines that were asked for, as far as room lasts, and says how
// to go on. Only a first line is cut in its middle.
func page(lines []string, args readArgs, room int) (string, error) {
	first, column := max(args.Offset, 0), max(args.Column, 0)
	switch {
	case len(lines) == 0:
		return "The file is empty.", nil
	case first >= len(lines):
		return "", fmt.Errorf("it has %s, so offset must be under %d", counted(len(lines), "line"), len(lines))
	}
	end := first + min(cmp.Or(max(args.Limit, 0), defaultLines), len(lines)-first)
	room -= 200 // for the note
	var shown []string
	for at := first; at < end; at++ {
		line := lines[at]
		if at == first {
			_, line = splitChars(line, column)
			most := room - room/100 - 16 // less the rows' numbers
			if head, tail := splitChars(line, most); tail != "" {
				return fmt.Sprintf("%s\n\n[Line %d of %d goes on. For the rest, use offset %d and column %d.]",
					rows(at+1, head), at+1, len(lines), at, column+most), nil
			}
		}
		line = rows(at+1, line)
		if room -= utf8.RuneCountInString(line) + 1; room < 0 && at > first {
			break
		}
		shown = append(shown, line)
	}
	text := strings.Join(shown, "\n")
	if next := first + len(shown); next < len(lines) {
		text += fmt.Sprintf("\n\n[Lines %d to %d of %d. For more, use offset %d.]", first+1, next, len(lines), next)
	}
	return text, nil
}

// rows numbers a line. A long one goes on in rows numbered n.1, n.2 and so on.
func rows(number int, line string) string {
	head, rest := splitChars(line, maxRow)
	parts := []string{strconv.Itoa(number) + "  " + head}
	for rest != "" {
		head, rest = splitChars(rest, maxRow)
		parts = append(parts, fmt.Sprintf("%d.%d  %s", number, len(parts), head))
	}
	return strings.Join(parts, "\n")
}
