package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"atelier/engine"
	"atelier/engine/llm"
	"atelier/engine/project"
	"atelier/web"
)

func serveCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "serve [DIR]",
		Short: "Serve the project in DIR, or in the working directory, and reload it on save",
		Args:  folders(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := projectDir(args)
			env, err := project.ReadEnv(dir)
			if err != nil {
				return err
			}
			if err := s.resolve(cmd.Flags(), env); err != nil {
				return err
			}
			if s.db = cmp.Or(s.db, defaultDB(dir)); s.background { // Links must outlast it.
				s.publicURL = cmp.Or(s.publicURL, "http://"+cmp.Or(env.Get("ATELIER_ADDR"), defaultAddr))
			}
			p, err := project.Open(cmd.Context(), dir, project.Options{Model: s.model, DB: s.db})
			if err != nil {
				return fmt.Errorf("cannot load the project:\n%w", err)
			}
			return serve(cmd, s, dir, []*project.Project{p})
		},
	}
	s.register(cmd.Flags(), "DIR/"+project.StateDir+"/atelier.db")
	cmd.Flags().BoolVar(&s.background, "background", false, "")
	_ = cmd.Flags().MarkHidden("background") // the flag exists
	return cmd
}

// serve runs the projects' agents until the command's context ends, and closes the projects.
// The .env in envDir has the keys of the models that forks name.
func serve(cmd *cobra.Command, s settings, envDir string, projects []*project.Project) error {
	defer closeAll(projects)
	ctx := cmd.Context()
	if ctx.Err() != nil { // while a server was starting
		return nil
	}
	if s.background {
		return serveInBackground(ctx, s, envDir, projects)
	}
	logger := s.logs.logger(cmd.ErrOrStderr())
	agents := agentsOf(statesOf(projects))
	h, err := openHost(ctx, s, serving, engine.Config{Agents: agents, NewModel: modelsOf(envDir), Logger: logger})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, h.windDown) // while requests end
	defer follow(ctx, projects, h.engine, logger)()
	defer h.engine.StartSchedules()()

	addresses := fmt.Sprintf("API       %s\nStudio    %[1]s%s", h.url, web.HomePath)
	if s.role == roleWorker {
		addresses = "Health    " + h.url + "/ok"
	}
	cmd.Printf("Agents    %s\nDatabase  %s\n%s\n", agentNames(agents), engine.DBName(s.db), addresses)
	return errors.Join(h.serve(ctx), h.close())
}

func modelsOf(envDir string) func(string) (llm.Model, error) {
	return func(name string) (llm.Model, error) { return project.NewModel(envDir, name) }
}

func defaultDB(dir string) string { return filepath.Join(dir, project.StateDir, "atelier.db") }
