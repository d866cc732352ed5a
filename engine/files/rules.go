package files

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Rule says what the file tools may do at some paths.
type Rule struct {
	// Operations are what the rule is about. Empty means both.
	Operations []Operation
	// Paths are absolute globs. One without a wildcard also covers what lies below it.
	Paths []string
	Mode  Mode
}

// Operation is a kind of access.
type Operation string

// The operations.
const (
	Read  Operation = "read"  // ls, read_file, glob, grep and edit_file
	Write Operation = "write" // write_file, edit_file and delete
)

// Mode is what a rule decides.
type Mode string

// The modes, from the loosest.
const (
	Allow Mode = "allow"
	Ask   Mode = "ask" // a person reviews the call
	Deny  Mode = "deny"
)

var modes = []Mode{Allow, Ask, Deny}

// Stricter returns the stricter of two modes.
func Stricter(a, b Mode) Mode {
	return modes[max(slices.Index(modes, a), slices.Index(modes, b))]
}

// Validate reports what would keep a rule from holding.
func (r Rule) Validate() error {
	if !slices.Contains(modes, r.Mode) {
		return fmt.Errorf("the mode cannot be %q: use allow, deny or ask", r.Mode)
	}
	for _, op := range r.Operations {
		if op != Read && op != Write {
			return fmt.Errorf("an operation cannot be %q: use read or write", op)
		}
	}
	if len(r.Paths) == 0 {
		return errors.New("the rule has no paths: list some, such as /secrets/**")
	}
	for _, pattern := range r.Paths {
		if !strings.HasPrefix(pattern, "/") || slices.Contains(strings.Split(pattern, "/"), "..") {
			return fmt.Errorf("the path %q would match nothing: write it from the root with no .. in it, as in /secrets/** or /**/*.key", pattern)
		}
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("the path %q is not a valid glob: close each [ and {", pattern)
		}
	}
	return nil
}

// Decide returns the mode of the first rule that covers an operation on a path, or Allow.
func Decide(rules []Rule, op Operation, name string) Mode {
	for _, rule := range rules {
		if (len(rule.Operations) == 0 || slices.Contains(rule.Operations, op)) && rule.covers(name) {
			return rule.Mode
		}
	}
	return Allow
}

func (r Rule) covers(name string) bool {
	return slices.ContainsFunc(r.Paths, func(pattern string) bool {
		pattern, name := path.Clean(pattern), name
		if r.Mode != Allow { // a disk may ignore case
			pattern, name = strings.ToLower(pattern), strings.ToLower(name)
		}
		_, below := Within(pattern, name)
		return below || doublestar.MatchUnvalidated(pattern, name)
	})
}
