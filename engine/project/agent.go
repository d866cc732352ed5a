package project

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

var (
	agentKeys = vocabulary{
		noun:  "key",
		known: []string{"description", "model", "default_tools", "workspace", "permissions", "memory", "tools", "interrupt_on", "subagents", "summarize", "limits", "budget", "timeout", "response_format", "starters", "schedules"},
		instead: map[string]string{
			"gates":  "gates are written under interrupt_on",
			"name":   "an agent has the name of its folder, so remove this",
			"prompt": "the prompt is the text below the front matter",
		},
	}
	starterKeys = vocabulary{noun: "key", known: []string{"label", "message"}}
)

// project is one reading of a project's files.
type project struct {
	// dir is the folder as the user named it, and root its absolute path.
	dir, root string
	// database is the absolute path of Options.DB, or "".
	database string
	env      Env
	override llm.Model
	// shared has the tools of tools/ by name. One whose file is faulty is zero.
	shared map[string]tool.Tool

	definitions map[string]*definition
	servers     *serverList
	files       []*file
	// failure holds the faults that belong to none of the files.
	failure error
	watched []string
	// skillFaults each give a place and what is wrong there. They do not stop a load.
	skillFaults []string
}

// definition is an agent as its own file describes it. What names other agents
// or their tools waits for link.
type definition struct {
	file      *file
	config    agent.Config
	subagents []delegation
	mcpTools  []mcpEntry
	gates     []*value
	// dollars is budget.usd. A project is linked many times, and its prices are checked once.
	dollars       *value
	pricesChecked bool
	rules         *value
}

func (p *project) readAgent(name string) *definition {
	folder := filepath.Join(p.dir, AgentsDir, name)
	d := &definition{file: p.newFile(filepath.Join(folder, AgentFile))}
	if err := CheckName(name); err != nil {
		d.file.failf(0, "the folder %v", err)
		return d
	}
	text, err := readText(d.file.path)
	if errors.Is(err, fs.ErrNotExist) {
		d.file.failf(0, "missing; write this file, or move the folder out of %s/", AgentsDir)
		return d
	}
	if err != nil {
		d.file.unreadable = err
		return d
	}
	front, prompt := d.file.split(text)
	root := d.file.parse(front)
	if root.fields("model: compatible:qwen3") != nil {
		root.checkKeys(agentKeys)
	}
	tools := root.get("tools")
	d.mcpTools, tools = p.takeMCPEntries(tools)
	shells, tools := takeExecute(tools)
	d.config = agent.Config{
		Name:        name,
		Description: root.get("description").text(),
		Prompt:      prompt,
		Model:       p.readModel(root.get("model"), name),
		Tools:       p.readTools(tools, folder),
		Starters:    readStarters(root.get("starters")),
	}
	d.config.Profile = agent.Profile{File: path.Join(AgentsDir, name, AgentFile), ModelOptions: p.modelOptions(root.get("model"))}
	p.readFiles(root, d)
	d.config.Skills, d.config.Memory = p.readSkills(d, root), readMemory(root.get("memory"))
	p.readExecute(d, root, shells)
	d.config.Summarize = readSummarize(root.get("summarize"))
	d.config.ResponseFormat = readResponseFormat(root.get("response_format"))
	d.readSpending(root)
	d.readSchedules(root.get("schedules"), root.get("model") != nil || p.override != nil)
	d.subagents = p.readSubagents(root.get("subagents"))
	d.gates = root.get("interrupt_on").fields("{send_email: true}")
	d.config.Gates = readGates(d.gates)
	return d
}

func readStarters(v *value) []agent.Starter {
	const example = "{label: Greet, message: Hello}"
	var starters []agent.Starter
	for _, entry := range v.list("[" + example + "]") {
		if entry.expect(kindMap, "a map, as in "+example) && entry.checkKeys(starterKeys) {
			starters = append(starters, agent.Starter{
				Label:   entry.require("label", "Greet").text(),
				Message: entry.require("message", "Hello").text(),
			})
		}
	}
	return starters
}
