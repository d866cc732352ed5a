package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/engine/files"
	"atelier/engine/tool"
)

var (
	ruleKeys   = vocabulary{noun: "key", known: []string{"paths", "mode", "operations"}}
	ruleModes  = vocabulary{noun: "mode", known: []string{string(files.Allow), string(files.Deny), string(files.Ask)}}
	operations = vocabulary{noun: "operation", known: []string{string(files.Read), string(files.Write)}}
)

// readFiles reads default_tools, workspace and permissions.
func (p *project) readFiles(root *value, d *definition) {
	config := &d.config
	d.rules = root.get("permissions")
	defaults := root.get("default_tools")
	config.DefaultTools = defaults == nil || defaults.boolean()
	config.Workspace = p.readWorkspace(root.get("workspace"))
	config.Permissions = readRules(d.rules)
	if config.Workspace == "" {
		return
	}
	// A workspace must not give away the project's keys, or let an agent lift its own gates unseen.
	config.Permissions = slices.Concat(p.denyPrivate(config.Workspace), config.Permissions, p.askForSources(config.Workspace))
}

// looseRules warns of rules that a command can get round with no one looking.
func (p *project) looseRules(d *definition) []string {
	if d.rules == nil {
		return nil
	}
	shell := p.ungatedShell(d, map[*definition]bool{})
	if shell == nil {
		return nil
	}
	where := "here"
	if shell != d {
		where = "in the subagent " + shell.config.Name
	}
	return d.file.describe([]fault{{d.rules.line, "permissions bind only the file tools, and execute runs " + where + " without review; gate it, or put it in a sandbox"}})
}

// ungatedShell returns d or an agent below it that runs execute with no gate on the way, or nil.
func (p *project) ungatedShell(d *definition, seen map[*definition]bool) *definition {
	if d == nil || seen[d] {
		return nil
	}
	seen[d] = true
	if _, gated := d.config.Gates[execute]; gated {
		return nil
	}
	if slices.ContainsFunc(d.config.Tools, func(t tool.Tool) bool { return t.Name == execute && !t.Gated }) {
		return d
	}
	for _, sub := range d.subagents {
		if found := p.ungatedShell(p.definitions[sub.name], seen); found != nil {
			return found
		}
	}
	return nil
}

func (p *project) readWorkspace(v *value) string {
	folder := v.text()
	switch {
	case folder == "":
		return ""
	case strings.HasPrefix(folder, "~") || strings.Contains(folder, "${"):
		v.failf("workspace is taken as it is written, without ~ or variables; give a path from the project's folder, as in ./work, or an absolute one")
	case !filepath.IsAbs(folder):
		folder = filepath.Join(p.root, folder)
	}
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		v.failf("the workspace %s is a file; name a folder, which need not exist yet", v.scalar)
	}
	return filepath.Clean(folder)
}

func readRules(v *value) (rules []files.Rule) {
	const example = "{paths: [/secrets/**], mode: deny}"
	for _, entry := range v.list("[" + example + "]") {
		if !entry.expect(kindMap, "a map, as in "+example) || !entry.checkKeys(ruleKeys) {
			continue
		}
		faults := len(v.file.faults)
		rule := files.Rule{Mode: files.Mode(entry.require("mode", "deny").oneOf(ruleModes))}
		for _, path := range entry.require("paths", "[/secrets/**]").list("[/secrets/**]") {
			rule.Paths = append(rule.Paths, path.text())
		}
		listed := entry.get("operations")
		for _, op := range listed.list("[read, write]") {
			rule.Operations = append(rule.Operations, files.Operation(op.oneOf(operations)))
		}
		switch err := rule.Validate(); {
		case len(v.file.faults) > faults:
		case err != nil:
			entry.failf("%v", err)
		case listed != nil && len(rule.Operations) == 0:
			listed.failf("operations is empty; list read or write, or remove it for both")
		}
		rules = append(rules, rule)
	}
	return rules
}
