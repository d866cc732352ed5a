package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"atelier/cmd/atelier/templates"
	"atelier/engine"
	"atelier/engine/project"
)

var demoDB = filepath.Join(project.StateDir, "demo.db")

func demoCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve the built-in projects, which need no key",
		Args:  folders(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.resolve(cmd.Flags(), project.Env{}); err != nil {
				return err
			}
			s.db = cmp.Or(s.db, demoDB)
			root := s.db + "-projects"
			if engine.SharedDB(s.db) {
				root = demoDB + "-projects"
			}
			projects, err := demoProjects(cmd.Context(), root, project.Options{Model: s.model, DB: s.db})
			if err != nil {
				return err
			}
			return serve(cmd, s, root, projects)
		},
	}
	s.register(cmd.Flags(), demoDB)
	return cmd
}

// demoProjects opens every template from a copy under root, since a command tool
// needs a real folder to run in.
func demoProjects(ctx context.Context, root string, opts project.Options) (_ []*project.Project, err error) {
	var all []*project.Project
	defer func() {
		if err != nil {
			closeAll(all)
		}
	}()
	if err := os.MkdirAll(root, 0o700); err != nil { // first, or the database's folder would be open to all
		return nil, fmt.Errorf("write the demo's projects: %w; start in a folder that you can write to, or name one with --db", err)
	}
	for _, name := range templates.Names() {
		if opts.Model == "" && !templates.Scripted(name) {
			continue
		}
		dir := filepath.Join(root, name)
		files, err := templateFiles(name)
		if err != nil {
			return nil, err
		}
		if err := files.refresh(dir); err != nil {
			return nil, fmt.Errorf("write the demo's projects: %w", err)
		}
		p, err := project.Open(ctx, dir, opts)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}
