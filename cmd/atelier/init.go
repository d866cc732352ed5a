package main

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"atelier/cmd/atelier/templates"
	"atelier/engine/project"
)

// A new agent starts on a scripted model, so that its project loads without a key.
const (
	newAgentFile = `---
description: Say here what this agent is for. A supervisor reads it when it chooses.
model: scripted:rules.yaml
# For a real model, replace the line above:
# model: {id: "compatible:qwen3", base_url: "http://127.0.0.1:8080/v1"}
starters:
  - {label: Say hello, message: Hello}
---
You are a careful assistant. Answer briefly, and say so when you do not know.
`
	newAgentRules = `# The first rule that applies gives the reply.
- say: |
    You wrote: ${message}

    I am a scripted model with one rule. Add more to rules.yaml, or name a real model in AGENTS.md.
`
)

func initCommand() *cobra.Command {
	var template, agentName string
	choices := strings.Join(templates.Names(), ", ")
	cmd := &cobra.Command{
		Use:     "init DIR",
		Short:   "Write a project to edit, or add an agent to one",
		Example: "  atelier init shop --template helpdesk\n  atelier init shop --agent greeter",
		Args:    folders(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if template == "" && agentName == "" {
				return usage("say what to write: --template NAME (one of %s), or --agent NAME", choices)
			}
			files, err := initFiles(template, agentName)
			if err != nil {
				return usageError{err}
			}
			dir := args[0]
			if _, taken := obstacle(filepath.Join(dir, ".gitignore")); !taken && template == "" {
				files[".gitignore"] = []byte(project.StateDir + "/\n.env\n")
			}
			if err := files.create(dir); err != nil {
				return err
			}
			for _, name := range files.names() {
				cmd.Println("Wrote", filepath.Join(dir, name))
			}
			cmd.Println("\nNext: atelier serve", dir)
			return nil
		},
	}
	cmd.Flags().StringVar(&template, "template", "", "write the built-in project of this `name`: "+choices)
	cmd.Flags().StringVar(&agentName, "agent", "", "add an agent of this `name`")
	return cmd
}

func initFiles(template, agentName string) (files fileSet, err error) {
	files = fileSet{}
	if template != "" {
		if files, err = templateFiles(template); err != nil {
			return nil, err
		}
	}
	if agentName == "" {
		return files, nil
	}
	if err := project.CheckName(agentName); err != nil {
		return nil, err
	}
	folder := path.Join(project.AgentsDir, agentName)
	if _, taken := files[path.Join(folder, project.AgentFile)]; taken {
		return nil, fmt.Errorf("the template %s already has an agent named %s: choose another name", template, agentName)
	}
	files[path.Join(folder, project.AgentFile)] = []byte(newAgentFile)
	files[path.Join(folder, "rules.yaml")] = []byte(newAgentRules)
	return files, nil
}
