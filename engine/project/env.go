package project

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"atelier/engine/internal/secret"
)

// Env is the environment as a project sees it: the process's own, and under it
// the project's .env file. The zero Env is the process's alone.
type Env struct {
	file map[string]string
	// named, if not nil, notes each variable that has been looked up.
	named map[string]bool
}

// ReadEnv reads the .env file in dir, if there is one. It leaves the process's
// environment as it is.
func ReadEnv(dir string) (Env, error) {
	path := filepath.Join(dir, ".env")
	// A folder of this name is usually a Python virtual environment.
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		if errors.Is(err, fs.ErrPermission) {
			return Env{}, err
		}
		return Env{}, nil
	}
	text, err := readText(path)
	if err != nil {
		return Env{}, err
	}
	values, err := parseEnvFile(path, text)
	return Env{file: values}, err
}

// Lookup returns a variable's value, and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	if e.named != nil {
		e.named[name] = true
	}
	if value, ok := os.LookupEnv(name); ok {
		return value, true
	}
	value, ok := e.file[name]
	return value, ok
}

// Get returns a variable's value, or "" if it is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// secrets returns the keys and passwords among the variables of the file and those looked up so far.
func (e Env) secrets() map[string]string {
	found := map[string]string{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(e.file)), slices.Collect(maps.Keys(e.named))) {
		// A path, as to a file of credentials, must stay readable.
		if value := e.Get(name); secret.Likely(name, value) && !isLocalPath(value) {
			found[name] = value
		}
	}
	return found
}

func isLocalPath(value string) bool {
	_, err := os.Stat(value)
	return err == nil && filepath.IsAbs(value)
}

var reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand replaces each ${NAME} and ${NAME:-default} in text. It also returns the
// values that it took from the environment, which may be secrets.
func (e Env) expand(text string) (expanded string, values []string, err error) {
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if value := e.Get(parts[1]); value != "" {
			values = append(values, value)
			return value
		}
		if parts[2] == "" && err == nil {
			err = fmt.Errorf("%s is not set; set it in the environment or in .env", parts[1])
		}
		return strings.TrimPrefix(parts[2], ":-")
	})
	return expanded, values, err
}
