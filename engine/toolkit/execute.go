package toolkit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"atelier/engine/llm"
	"atelier/engine/tool"
)

const (
	executeTimeout    = 2 * time.Minute
	executeMaxTimeout = time.Hour
	executeMaxBytes   = 100_000
)

// Execute describes the tool named execute, which runs a model's shell commands.
// It is no sandbox: a command can do whatever the server's user can, unless
// Prefix confines it. Of the settings, only Dir is required.
type Execute struct {
	// Dir is where each command starts. It is made if it is missing.
	Dir string
	// Skills is the agent's folder of skills, if it has one. A command finds it
	// in ATELIER_SKILLS, so that it can run a skill's scripts.
	Skills string
	// Prefix goes before the shell on the command line. In its words, {workspace}
	// and {skills} stand for the absolute paths of Dir and Skills.
	Prefix []string
	// Shell is a program that takes -c and a command. The default is sh.
	Shell string
	// Env holds variables for the command, whose values are masked in its output.
	// Of the server's own environment it sees only PATH, HOME and the locale.
	Env map[string]string
	// Timeout, by default 2 minutes, bounds a call that asks for no other.
	// MaxTimeout, by default an hour, is the most that a call may ask for.
	Timeout, MaxTimeout time.Duration
	// MaxBytes, by default 100,000, bounds the output. The middle is left out.
	MaxBytes int
	// Ungated lets commands run without review, unless a gate names the tool.
	Ungated bool
}

// Tool checks the settings and returns the tool.
func (e Execute) Tool() (_ tool.Tool, err error) {
	e.MaxTimeout = cmp.Or(e.MaxTimeout, max(e.Timeout, executeMaxTimeout))
	e.Timeout = cmp.Or(e.Timeout, min(e.MaxTimeout, executeTimeout))
	e.Shell, e.MaxBytes = cmp.Or(e.Shell, "sh"), cmp.Or(e.MaxBytes, executeMaxBytes)
	switch {
	case e.Dir == "":
		return tool.Tool{}, errors.New("execute needs a folder to run in: set Dir")
	case e.Timeout < 0 || e.MaxBytes < 0:
		return tool.Tool{}, errors.New("execute cannot have a negative limit")
	case e.Timeout > e.MaxTimeout:
		return tool.Tool{}, fmt.Errorf("the timeout of execute, %s, is over its maximum of %s: lower the one or raise the other", e.Timeout, e.MaxTimeout)
	case slices.Index(e.Prefix, "") == 0:
		return tool.Tool{}, errors.New("the prefix of execute must start with a program, such as bwrap")
	case e.Skills == "" && strings.Contains(strings.Join(e.Prefix, " "), "{skills}"):
		return tool.Tool{}, errors.New("the prefix of execute names {skills}, but the agent has no folder of skills: add one, or remove that")
	}
	if e.Dir, err = filepath.Abs(e.Dir); err != nil {
		return tool.Tool{}, err
	}
	if e.Skills != "" {
		if e.Skills, err = filepath.Abs(e.Skills); err != nil {
			return tool.Tool{}, err
		}
	}
	// A command that was approved for one folder or sandbox is not approved for another.
	version := sha256.Sum256(fmt.Appendf(nil, "%q %q", e.Dir, e.Prefix))
	secrets := newMasker(e.Env)
	return tool.Tool{
		ToolSpec: e.spec(),
		Gated:    !e.Ungated,
		Version:  fmt.Sprintf("%x", version[:16]),
		Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			text, err := e.call(ctx, call, secrets)
			return tool.Result{Text: text}, err
		},
	}, nil
}

func (e Execute) spec() llm.ToolSpec {
	description := "Run a command with " + e.Shell + ", and get its output and exit code. " +
		"It starts in the workspace, which the file tools call /, so their /a/b.txt is a/b.txt here. " +
		"Each call is a new shell with no input: only files last, and whatever it leaves running is ended. " +
		"Commands and file calls of one turn run in order, but one that needs a person's approval runs only once approved, and the rest do not wait for it: " +
		"put a call that depends on another's success in a later turn. To read, search or edit files, prefer the file tools."
	if e.Skills != "" {
		description += ` Their /skills is "$ATELIER_SKILLS" here.`
	}
	if len(e.Env) > 0 {
		description += " These variables are set: " + strings.Join(slices.Sorted(maps.Keys(e.Env)), ", ") + "."
	}
	return llm.ToolSpec{Name: "execute", Description: description, Parameters: fmt.Appendf(nil,
		`{"type":"object","required":["command"],"additionalProperties":false,"properties":{`+
			`"command":{"type":"string","minLength":1,"description":"The command line."},`+
			`"timeout":{"type":"integer","minimum":1,"maximum":%d,"description":"Seconds after which the command is ended. The default is %g."}}}`,
		max(1, e.MaxTimeout/time.Second), e.Timeout.Seconds())}
}

func (e Execute) call(ctx context.Context, call tool.Call, secrets masker) (string, error) {
	var args struct {
		Command string  `json:"command"`
		Timeout float64 `json:"timeout"` // the schema takes 5.0 for an integer
	}
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return "", fmt.Errorf("invalid arguments: %w", err)
	}
	if strings.ContainsRune(args.Command, 0) {
		return "", errors.New("the command did not run, because it holds a NUL character: write that as an escape for printf")
	}
	if err := os.MkdirAll(e.Dir, 0o777); err != nil {
		return "", fmt.Errorf("the command did not run, because the workspace cannot be made: %w", err)
	}
	env, err := callEnvironment(ctx, call, e.Env)
	if err != nil {
		return "", err
	}
	if e.Skills != "" {
		env = append(env, "ATELIER_SKILLS="+e.Skills)
	}
	timeout := min(cmp.Or(time.Duration(args.Timeout*float64(time.Second)), e.Timeout), e.MaxTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var line []string
	for _, word := range e.Prefix {
		line = append(line, strings.NewReplacer("{workspace}", e.Dir, "{skills}", e.Skills).Replace(word))
	}
	line = append(line, e.Shell, "-c", args.Command)
	output := &ends{limit: e.MaxBytes, secrets: secrets}
	cmd := exec.CommandContext(limited, line[0], line[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = e.Dir, env, pipeGrace
	cmd.Stdout, cmd.Stderr = output, output
	err = runWithChildren(cmd, killStragglers)

	printed := cmp.Or(output.String(), "[no output]")
	switch state := cmd.ProcessState; {
	case state == nil && ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, syscall.E2BIG):
		return "", errors.New("the command did not run, because it is too long: write it to a file, and run that")
	case state == nil:
		return "", fmt.Errorf("the command did not run, because %s could not start: %w", line[0], err)
	case state.Exited():
		return fmt.Sprintf("%s\n[exit code %d]", printed, state.ExitCode()), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("the command was stopped (%w), so %w", ctx.Err(), tool.ErrCutOff)
	case limited.Err() != nil:
		return "", fmt.Errorf("the command timed out after %s and was ended. What it had done by then stands. %s Its output so far:\n%s", timeout, e.advice(timeout), printed)
	default:
		return fmt.Sprintf("%s\n[ended by %s]", printed, state), nil
	}
}

// advice tells a model what to do about a command that ran out of time.
func (e Execute) advice(timeout time.Duration) string {
	if most := e.MaxTimeout.Truncate(time.Second); timeout < most {
		return fmt.Sprintf("If it needs longer, set timeout, to at most %d.", most/time.Second)
	}
	return "No longer timeout is allowed, so split the work."
}
