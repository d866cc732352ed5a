package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"atelier/engine/internal/safeyaml"
	"atelier/engine/internal/textfile"
)

// The limits of the Agent Skills format.
const (
	skillFile           = "SKILL.md"
	maxSkillName        = 64
	maxSkillDescription = 1024
	maxCompatibility    = 500
)

var skillName = regexp.MustCompile(`^[\p{Ll}\p{Lm}\p{Lo}\p{M}\p{N}]+(-[\p{Ll}\p{Lm}\p{Lo}\p{M}\p{N}]+)*$`)

// SkillFault is something wrong in a folder of skills.
type SkillFault struct {
	// Path is within the folder. Line is 0 for the file as a whole.
	Path string
	Line int
	// Message gives the cause and the fix, and says whether the skill is left out.
	Message string
}

// CheckSkills finds what is wrong in a folder for Config.Skills. An agent passes
// over a skill that it cannot read, and keeps the others.
func CheckSkills(folder string) []SkillFault {
	_, faults := readSkills(folder)
	return faults
}

// skill is what the prompt says of a skill.
type skill struct {
	folder, name, description, compatibility, allowedTools string
}

func readSkills(dir string) (skills []skill, faults []SkillFault) {
	folder := skillsTree(dir)
	entries, err := fs.ReadDir(folder, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []SkillFault{{Path: ".", Message: fmt.Sprintf("no skill can be read (%v); make this a folder with <skill>/%s in it", reason(err), skillFile)}}
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		r := skillReader{path: name}
		info, err := fs.Stat(folder, name) // follows links, unlike entry
		switch {
		case err != nil:
			r.refuse(0, "it cannot be read (%v)", reason(err))
		case info.IsDir():
			if s, ok := r.read(folder, name); ok {
				skills = append(skills, s)
			}
		case path.Ext(name) == ".md" && !strings.EqualFold(name, "README.md"):
			r.refuse(0, "a skill is a folder; move this file to <skill>/%s", skillFile)
		}
		faults = append(faults, r.faults...)
	}
	return skills, faults
}

// skillReader reads one skill, and collects its faults.
type skillReader struct {
	path    string
	lines   []string
	faults  []SkillFault
	refused bool
}

func (r *skillReader) warn(line int, format string, args ...any) {
	r.faults = append(r.faults, SkillFault{r.path, line, fmt.Sprintf(format, args...)})
}

func (r *skillReader) refuse(line int, format string, args ...any) {
	r.refused = true
	r.warn(line, "the skill is left out, because "+format, args...)
}

func (r *skillReader) read(folder fs.FS, name string) (skill, bool) {
	r.path = path.Join(name, skillFile)
	if r.load(folder); r.refused {
		return skill{}, false
	}
	header := r.header()
	if r.refused {
		return skill{}, false
	}
	s := skill{
		folder:        name,
		name:          r.required(header, "name", name),
		description:   r.measured("description", r.required(header, "description", "What it does, and when to use it."), maxSkillDescription),
		compatibility: r.measured("compatibility", words(header["compatibility"]), maxCompatibility),
		allowedTools:  words(header["allowed-tools"]),
	}
	switch {
	case r.refused:
	case norm.NFC.String(s.name) != norm.NFC.String(name): // macOS may keep an accent apart from its letter
		r.warn(r.lineOf("name"), "the name %q is not the folder's, %q; make them the same", s.name, name)
	case !skillName.MatchString(name) || len([]rune(name)) > maxSkillName:
		r.warn(r.lineOf("name"), "%q should have at most %d lowercase letters, digits and single inner hyphens; rename the skill and its folder", name, maxSkillName)
	}
	return s, !r.refused
}

// load fills r.lines.
func (r *skillReader) load(folder fs.FS) {
	raw, err := fs.ReadFile(folder, r.path)
	text, garbled := textfile.Decode(raw)
	r.lines = strings.Split(text, "\n")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.refuse(0, "this file is missing; write it under exactly this name, or move the folder away")
	case err != nil:
		r.refuse(0, "this file cannot be read (%v)", reason(err))
	case garbled > 0:
		r.refuse(garbled, textfile.NotText)
	}
}

// header parses the front matter. Keys that Atelier has no use for are allowed,
// since a skill may be written for other programs too.
func (r *skillReader) header() (header map[string]any) {
	first := 1 + slices.IndexFunc(r.lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if first == 0 || !textfile.IsFence(r.lines[first-1]) {
		r.refuse(1, "it has no front matter; start the file with name and description between two lines of ---%s", textfile.Hint(r.lines[0], 1))
		return nil
	}
	length := slices.IndexFunc(r.lines[first:], textfile.IsFence)
	if length < 0 {
		r.refuse(first, "its front matter never ends; add a line of --- before the instructions")
		return nil
	}
	// Blank lines stand in for what comes before, so that the lines keep their numbers.
	front := strings.Repeat("\n", first) + strings.Join(r.lines[first:first+length], "\n") + "\n"
	if line, message := textfile.StrayInYAML(front); line > 0 {
		r.refuse(line, "%s", message)
	} else if fault := safeyaml.Unmarshal(front, &header); fault != nil {
		line := max(first, fault.Line)
		r.refuse(line, "its front matter is not a YAML map (%s); write each key once as key: value, and quote text that holds a colon%s", fault.Message, textfile.Hint(front, line))
	}
	return header
}

func (r *skillReader) lineOf(key string) int {
	return 1 + max(0, slices.IndexFunc(r.lines, func(line string) bool { return strings.HasPrefix(line, key+":") }))
}

func (r *skillReader) required(header map[string]any, key, example string) string {
	switch header[key].(type) {
	case []any, map[string]any:
		r.refuse(r.lineOf(key), "its %s is not text; put it in quotes", key)
		return ""
	}
	text := words(header[key])
	if text == "" {
		r.refuse(r.lineOf(key), "it has no %s; add one, as in %[1]s: %s", key, example)
	}
	return text
}

// measured returns the text, with a warning if the prompt will cut it.
func (r *skillReader) measured(key, text string, limit int) string {
	if _, rest := splitChars(text, limit); rest != "" {
		r.warn(r.lineOf(key), "the model sees only the first %d characters of the %s; shorten it", limit, key)
	}
	return text
}

// words puts a value, or a list of them, on one line.
func words(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []any:
		parts := make([]string, len(v))
		for i, item := range v {
			parts[i] = words(item)
		}
		return strings.Join(parts, " ")
	}
	return strings.Join(strings.Fields(fmt.Sprint(value)), " ")
}
