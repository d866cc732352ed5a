// Package textfile reads the files that people write for a project, as their
// editors save them, and names the characters that look right and are not.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NotText is said of the line that Decode returns.
const NotText = "this line is not UTF-8 text; correct it, and save the file as UTF-8"

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode takes UTF-8, or whatever a byte order mark declares, with any line ending.
// It also returns the number of the first line that is no such text, or 0.
func Decode(raw []byte) (text string, garbled int) {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw) // it replaces what it cannot read
	text = newlines.Replace(strings.TrimLeft(string(decoded), "\uFEFF"))                  // a second editor may have added a second mark
	if at := strings.IndexAny(text, "\uFFFD\x00"); at >= 0 {
		garbled = 1 + strings.Count(text[:at], "\n")
	}
	return text, garbled
}

// IsFence reports whether a line starts or ends front matter.
func IsFence(line string) bool { return strings.TrimRightFunc(line, isBlank) == "---" }
