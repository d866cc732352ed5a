// Package toolkit makes tools of things outside the process.
package toolkit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"atelier/engine/internal/secret"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// DefaultTimeout bounds a command that sets no Timeout.
const DefaultTimeout = time.Minute

// pipeGrace is how long to keep reading after a program has exited, when a
// process that it left behind still holds its output open.
const pipeGrace = time.Second

// stragglers is what becomes of the processes that a program leaves behind when it exits.
type stragglers bool

const spareStragglers, killStragglers stragglers = false, true

// Command describes a tool that runs a program. The program reads the
// arguments as JSON on its standard input, and prints the result.
type Command struct {
	llm.ToolSpec
	// Run is the program and its arguments. No shell reads them.
	Run []string
	// Dir is the working directory, where a relative path in Run starts.
	Dir string
	// Env holds variables for the program. Of the server's own environment it
	// sees only PATH, HOME and the locale.
	Env map[string]string
	// Timeout ends the program and its children. The call is then cut off.
	Timeout    time.Duration
	Idempotent bool
}

// Tool checks the command and returns it as a tool.
func (c Command) Tool() (tool.Tool, error) {
	if len(c.Run) == 0 || c.Run[0] == "" {
		return tool.Tool{}, fmt.Errorf("tool %s has no program to run: name one, as in [python3, script.py]", c.Name)
	}
	t := tool.Tool{ToolSpec: c.ToolSpec, Idempotent: c.Idempotent, Version: c.version(), Run: c.call}
	if err := t.Validate(); err != nil {
		return tool.Tool{}, err
	}
	if _, err := parameterVariables(c.Parameters); err != nil {
		return tool.Tool{}, fmt.Errorf("tool %s: %w", c.Name, err)
	}
	return t, nil
}

// dataFile is what a tool reads or writes, as opposed to what it runs.
var dataFile = regexp.MustCompile(`(?i)\.(txt|log|out|md|csv|tsv|json|jsonl|ndjson|db|sqlite3?)$`)

// Script returns the path of the first file under Dir that the command line
// names and that is not data, such as a .txt or .json file, or "" if there is none.
func (c Command) Script() string {
	for _, arg := range c.Run {
		path := filepath.Join(c.Dir, arg)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !dataFile.MatchString(arg) {
			return path
		}
	}
	return ""
}

// version covers the command line, the names in Env, and the Script. It leaves
// out Dir and the values in Env, so that approvals survive a moved project and a
// new key.
func (c Command) version() string {
	script, _ := os.ReadFile(c.Script()) // without one there is nothing more to cover
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", c.Run, slices.Sorted(maps.Keys(c.Env)), script))
	return hex.EncodeToString(sum[:16])
}

func (c Command) call(ctx context.Context, call tool.Call) (tool.Result, error) {
	env, err := c.environment(ctx, call)
	if err != nil {
		return tool.Result{}, err
	}
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var stdout head
	var stderr tail
	cmd := exec.CommandContext(limited, c.Run[0], c.Run[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.Dir, env, pipeGrace
	cmd.Stdin = bytes.NewReader(slices.Concat(call.Args, []byte("\n")))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err = runWithChildren(cmd, spareStragglers)

	// Other values are left, since a program may well be asked for a setting.
	keys := maps.Clone(c.Env)
	maps.DeleteFunc(keys, func(name, value string) bool { return !secret.Likely(name, value) })
	secrets := secret.New(keys)

	started := cmd.ProcessState != nil
	switch {
	case started && cmd.ProcessState.Success():
		return tool.Result{Text: secrets.Mask(stdout.String())}, nil
	case !started && ctx.Err() != nil:
		return tool.Result{}, ctx.Err()
	case !started:
		return tool.Result{}, c.startError(err)
	case ctx.Err() != nil:
		return tool.Result{}, fmt.Errorf("%s was stopped (%w), so %w", c.Name, ctx.Err(), tool.ErrCutOff)
	case limited.Err() != nil:
		return tool.Result{}, fmt.Errorf("%s did not finish within its timeout of %s, so %w", c.Name, timeout, tool.ErrCutOff)
	case !cmd.ProcessState.Exited():
		return tool.Result{}, fmt.Errorf("%s was ended (%s), so %w", c.Name, cmd.ProcessState, tool.ErrCutOff)
	}
	said := cmp.Or(stderr.String(), stdout.String(), "it printed nothing")
	return tool.Result{}, fmt.Errorf("%s failed (%s): %s", c.Name, cmd.ProcessState, secrets.Mask(said))
}

func (c Command) startError(err error) error {
	fix := "check the tool's run setting, and the script's #! line"
	switch {
	case errors.Is(err, exec.ErrNotFound):
		fix = fmt.Sprintf("install it, or write ./%s for a file in the tool's folder", c.Run[0])
	case errors.Is(err, os.ErrPermission):
		fix = "make it executable, or put its interpreter first, as in [sh, script.sh]"
	}
	return fmt.Errorf("%s could not start: %w; %s", c.Name, err, fix)
}
