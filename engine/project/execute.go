package project

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"atelier/engine/toolkit"
)

const execute = "execute"

var (
	executeKeys = vocabulary{noun: "key", known: []string{"tool", "prefix", "shell", "env", "timeout", "max_timeout", "max_bytes"}}
	// settableTools take the form {tool: name, …}.
	settableTools = vocabulary{noun: webTools.noun, known: append(slices.Clone(webTools.known), execute)}
)

// takeExecute separates the entries for execute, which depend on the rest of an agent's file, from the other tools.
func takeExecute(tools *value) (entries []*value, rest *value) {
	if !tools.is(kindList) {
		return nil, tools
	}
	others := *tools
	others.items = nil
	for _, entry := range tools.items {
		if name := entry.get("tool"); strings.TrimSpace(cmp.Or(name, entry).scalar) == execute {
			entries = append(entries, entry)
		} else {
			others.items = append(others.items, entry)
		}
	}
	return entries, &others
}

// readExecute gives an agent the tool, once its workspace and skills are known.
func (p *project) readExecute(d *definition, root *value, entries []*value) {
	if len(entries) == 0 {
		return
	}
	v, faults := entries[0], len(d.file.faults)
	for _, again := range entries[1:] {
		again.failf("the tool %s is already listed on line %d; remove one", execute, v.line)
	}
	if root.get("workspace") == nil {
		v.failf("%s runs in a folder on disk, and this file names none; add one, as in workspace: ./work", execute)
	}
	v.checkKeys(executeKeys)
	gate := root.get("interrupt_on").get(execute)
	shell := toolkit.Execute{
		Dir:        d.config.Workspace,
		Skills:     d.config.Skills,
		Prefix:     readPrefix(v.get("prefix")),
		Shell:      v.get("shell").text(),
		Env:        p.readVariables(v.get("env")),
		Timeout:    readDuration(v.get("timeout")),
		MaxTimeout: readDuration(v.get("max_timeout")),
		MaxBytes:   readCount(v.get("max_bytes")),
		Ungated:    gate.is(kindBool) && !gate.boolean(),
	}
	if len(d.file.faults) > faults || shell.Dir == "" {
		return
	}
	var lacks []toolLack
	if len(shell.Prefix) > 0 { // the shell is then the sandbox's own
		lacks = p.locate(&shell.Prefix[0], v.get("prefix"), d)
	} else if shell.Shell != "" {
		lacks = p.locate(&shell.Shell, v.get("shell"), d)
	}
	t, err := shell.Tool()
	if err != nil {
		v.failf("%v", err)
		return
	}
	d.config.Tools = append(d.config.Tools, withLacks(t, lacks))
}

func readPrefix(v *value) []string {
	if v != nil && !v.expect(kindList, `a list of words, as in [bwrap, --bind, "{workspace}", /work]`) {
		return nil
	}
	return readCommandLine(v)
}

// locate checks that a program is there. A relative path starts in the agent's
// folder, and not in the workspace, where a command could replace the program.
func (p *project) locate(program *string, at *value, d *definition) []toolLack {
	if *program == "" {
		return nil
	}
	written := *program
	if filepath.Base(written) != written && !filepath.IsAbs(written) {
		*program = filepath.Join(p.root, AgentsDir, d.config.Name, written)
	}
	if _, err := exec.LookPath(*program); err == nil {
		return nil
	}
	if filepath.IsAbs(*program) {
		p.watch(*program)
	} else {
		p.watchPath(written)
	}
	return []toolLack{{at, fmt.Errorf("the program %s is missing or not executable; install it, or correct %s", written, at.name)}}
}
