package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/project"
	"atelier/handlers"
)

func serveCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "serve [DIR]",
		Short: "Serve the project in DIR, or in the working directory",
		Args:  folders(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := "."
			if len(args) > 0 {
				dir = args[0]
			}
			env, err := project.ReadEnv(dir)
			if err != nil {
				return err
			}
			if err := s.resolve(cmd.Flags(), env); err != nil {
				return err
			}
			s.db = cmp.Or(s.db, filepath.Join(dir, stateDir, "atelier.db"))
			agents, err := project.Load(dir, project.Options{Model: s.model})
			if err != nil {
				return fmt.Errorf("cannot load the project:\n%w", err)
			}
			return serve(cmd, s, agents)
		},
	}
	s.register(cmd.Flags(), "DIR/"+stateDir+"/atelier.db")
	return cmd
}

// serve runs the agents until the command's context ends.
func serve(cmd *cobra.Command, s settings, agents []*agent.Agent) error {
	ctx := cmd.Context()
	// Opening the engine resumes unfinished runs, which a busy port would then cut off.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is in use, perhaps by another Atelier: stop that program, or choose another port with --addr", s.addr)
	}
	if err != nil {
		return fmt.Errorf("%w: choose another address with --addr", err)
	}
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	eng, err := engine.Open(ctx, engine.Config{DB: s.db, Workers: s.workers, Agents: agents, Logger: logger})
	if err != nil {
		return errors.Join(err, listener.Close())
	}

	names := make([]string, len(agents))
	for i, a := range agents {
		names[i] = a.Name()
	}
	cmd.Printf("Agents    %s\nDatabase  %s\nStudio    http://%s/studio/ui/\n", strings.Join(names, ", "), s.db, listener.Addr())
	err = handlers.New(eng, handlers.Config{Logger: logger}).Serve(ctx, listener)
	return errors.Join(err, eng.Close())
}
