// Package project turns a folder of agent files into agents.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
)

// Where a project keeps its agents: AgentsDir/<name>/AgentFile.
const (
	AgentsDir = "agents"
	AgentFile = "AGENTS.md"
)

// StateDir is the folder of a project in which Atelier writes for itself.
const StateDir = ".atelier"

// Options changes how a project loads.
type Options struct {
	// Model, as "provider:name", replaces every agent's model. A scripted
	// model's file is then relative to the working directory.
	Model string
	// DB is the engine's database. If it is a file, the file tools are denied it.
	DB string
}

// Load returns the agents of the project in dir, sorted by name, subagents
// included. Its error has a line for each fault, which starts with the file
// and line. Load starts no program and contacts no server, so its agents have
// no MCP tools: Open gives them those.
func Load(dir string, opts Options) ([]*agent.Agent, error) {
	p := read(dir, opts)
	built := p.link(nil)
	return built.agents, p.err()
}

// read goes as far as it can, so that one load reports every fault and lack.
func read(dir string, opts Options) *project {
	p := &project{dir: dir, definitions: map[string]*definition{}, servers: &serverList{}}
	p.failure = p.readAll(opts)
	return p
}

func (p *project) readAll(opts Options) (err error) {
	if p.root, err = filepath.Abs(p.dir); err != nil {
		return err
	}
	if opts.DB != "" && !engine.SharedDB(opts.DB) {
		if p.database, err = filepath.Abs(opts.DB); err != nil {
			return err
		}
	}
	for _, pattern := range projectFiles {
		p.watch(filepath.Join(p.dir, pattern))
	}
	names, err := agentNames(p.dir)
	if err != nil {
		return err
	}
	if p.env, err = ReadEnv(p.dir); err != nil {
		return err
	}
	p.env.named = map[string]bool{}
	if opts.Model != "" {
		if p.override, err = p.overrideModel(opts.Model); err != nil {
			return OverrideError{fmt.Errorf("--model %s: %w", opts.Model, err)}
		}
	}
	if missing, ok := p.override.(unavailable); ok {
		p.newFile("--model " + opts.Model).lacks = []fault{{message: missing.lack.Error()}}
	}
	p.files = append(p.files, p.readSharedTools()...)
	p.servers = p.readServerList()
	for _, name := range names {
		p.definitions[name] = p.readAgent(name)
		p.watchCases(name)
	}
	return nil
}

// projectFiles are what any load looks at, beside the files that those name.
var projectFiles = []string{
	".env", serversFile, toolsDir + "/*.yaml", toolsDir + "/*.yml",
	AgentsDir + "/*.md", AgentsDir + "/*/" + AgentFile,
	AgentsDir + "/*/skills", AgentsDir + "/*/tests/*.yaml", AgentsDir + "/*/tests/*.yml",
}

// watch notes a file on which the load depends, whether or not it exists.
func (p *project) watch(path string) {
	if path, err := filepath.Abs(path); err == nil {
		p.watched = append(p.watched, path)
	}
}

// newFile returns a file whose faults and lacks count as the project's.
func (p *project) newFile(path string) *file {
	f := &file{path: path}
	p.files = append(p.files, f)
	return f
}

func (p *project) err() error {
	errs := []error{p.failure}
	for _, f := range p.files {
		errs = append(errs, f.err())
	}
	return errors.Join(errs...)
}

func (p *project) lacks() (lines []string) {
	for _, f := range p.files {
		lines = append(lines, f.describe(f.lacks)...)
	}
	return lines
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName reports why name cannot be an agent's.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name an agent: use 1 to 64 of a-z, A-Z, 0-9, hyphen and underscore", name)
	}
	return nil
}

func agentNames(dir string) ([]string, error) {
	root := filepath.Join(dir, AgentsDir)
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file: name the project's folder, which holds %s/", dir, AgentsDir)
	}
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(root, entry.Name())
		if strings.HasPrefix(name, ".") {
			continue
		}
		info, err := os.Stat(path) // follows links, unlike entry
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
			names = append(names, name)
		case filepath.Ext(name) == ".md" && !strings.EqualFold(name, "README.md"):
			return nil, fmt.Errorf("%s: an agent is a folder; move this file to %s", path, filepath.Join(root, "<name>", AgentFile))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("found no %s: name a project's folder, or make a project with `atelier init DIR --template NAME`",
			filepath.Join(root, "<name>", AgentFile))
	}
	return names, nil
}
