package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/engine"
	"atelier/engine/llm"
	"atelier/engine/project"
	"atelier/handlers"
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
			s.db = cmp.Or(s.db, filepath.Join(dir, project.StateDir, "atelier.db"))
			p, err := project.Open(cmd.Context(), dir, project.Options{Model: s.model, DB: s.db})
			if err != nil {
				return fmt.Errorf("cannot load the project:\n%w", err)
			}
			return serve(cmd, s, dir, []*project.Project{p})
		},
	}
	s.register(cmd.Flags(), "DIR/"+project.StateDir+"/atelier.db")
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
	agents := agentsOf(statesOf(projects))
	// Opening the engine resumes unfinished runs, which a busy port would then cut off.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use, perhaps by another Atelier: stop that program, or choose another port with --addr", s.addr)
	}
	if err != nil {
		return fmt.Errorf("%w: choose another address with --addr", err)
	}
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	newModel := func(name string) (llm.Model, error) { return project.NewModel(envDir, name) }
	eng, err := engine.Open(ctx, engine.Config{DB: s.db, Workers: s.workers, Agents: agents, NewModel: newModel, Logger: logger})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer follow(ctx, projects, eng, logger)()
	defer eng.StartSchedules()()

	cmd.Printf("Agents    %s\nDatabase  %s\nAPI       http://%s\nStudio    http://%[3]s/studio/ui/\n", agentNames(agents), s.db, listener.Addr())
	err = handlers.New(eng, handlers.Config{Logger: logger, Origins: s.origins}).Serve(ctx, listener)
	return errors.Join(err, eng.Close())
}
