package dbtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Password is that of a Server's user.
const Password = "rye-and-barley"

// Server is a PostgreSQL of one test's own, which it may stop. It syncs its commits.
type Server struct {
	URL string

	t        testing.TB
	bin, dir string
	port     int
}

// NewServer starts one on loopback, with the programs that pg_config names.
func NewServer(t testing.TB) *Server {
	t.Helper()
	skipWithoutPostgres(t)
	bin, err := exec.CommandContext(t.Context(), "pg_config", "--bindir").Output()
	require.NoError(t, err, "this test starts a server of its own: install PostgreSQL")
	dir, err := os.MkdirTemp("", "atelier-postgres") //nolint:usetesting // t.TempDir is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &Server{t: t, bin: strings.TrimSpace(string(bin)), dir: dir, port: free.Addr().(*net.TCPAddr).Port}
	s.URL = fmt.Sprintf("postgres://atelier:%s@%s/postgres", Password, free.Addr())
	require.NoError(t, free.Close())
	require.NoError(t, os.Chmod(dir, 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o644))
	require.NoError(t, s.run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256", "--username=atelier", "--pwfile=password"))
	s.Start()
	t.Cleanup(func() { _ = s.run("pg_ctl", "stop", "--mode=immediate") }) // the test may have left it stopped
	return s
}

// Start returns once the server takes connections.
func (s *Server) Start() {
	s.t.Helper()
	options := fmt.Sprintf("-c port=%d -c listen_addresses=127.0.0.1 -c unix_socket_directories=''", s.port)
	require.NoError(s.t, s.run("pg_ctl", "start", "--log=log", "--options="+options))
}

// Stop ends the server in one of pg_ctl's modes: "fast" is a restart's, and "immediate" a crash.
func (s *Server) Stop(mode string) {
	s.t.Helper()
	require.NoError(s.t, s.run("pg_ctl", "stop", "--mode="+mode))
}

func (s *Server) run(program string, args ...string) error {
	line := append([]string{filepath.Join(s.bin, program), "--pgdata=data"}, args...)
	if os.Geteuid() == 0 { // whom PostgreSQL refuses
		line = append([]string{"runuser", "--user=postgres", "--"}, line...)
	}
	cmd := exec.CommandContext(context.Background(), line[0], line[1:]...)
	cmd.Dir = s.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}
