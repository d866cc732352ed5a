package toolkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// shownLines is how much of a program's output explains its failure.
const shownLines = 20

// mcpProgram is a server that runs as a child, on the stdio transport.
type mcpProgram struct {
	name    string
	secrets masker
	stdin   *os.File
	stdout  *io.PipeReader
	kill    context.CancelFunc
	// exited is closed once state and failure are set.
	exited  chan struct{}
	state   *os.ProcessState // nil if it never started
	failure error

	mu  sync.Mutex
	log tail
}

func startMCPProgram(server MCPServer, secrets masker) (*mcpProgram, error) {
	if len(server.Run) == 0 {
		return nil, errors.New("it has neither a program to run nor a URL; give one")
	}
	if info, err := os.Stat(server.Dir); server.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("there is no folder %s to run it in; make it, or correct cwd", server.Dir)
	}
	input, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stdout, output := io.Pipe()
	ctx, kill := context.WithCancel(context.Background())
	p := &mcpProgram{name: server.Run[0], secrets: secrets, stdin: stdin, stdout: stdout, kill: kill, exited: make(chan struct{})}

	cmd := exec.CommandContext(ctx, findOnPath(p.name, server.Env["PATH"]), server.Run[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = server.Dir, childEnvironment(server.Env), pipeGrace
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, p
	go func() {
		p.failure = runWithChildren(cmd, killStragglers)
		p.state = cmd.ProcessState
		// The pipes close last, so that whoever finds them closed can learn why.
		close(p.exited)
		_, _ = input.Close(), output.Close()
	}()
	return p, nil
}

// findOnPath looks for a program on the PATH that a server's own Env sets, as other clients do.
func findOnPath(program, path string) string {
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) && filepath.Base(program) == program {
			return found
		}
	}
	return program
}

// Write takes what the program prints apart from its messages.
func (p *mcpProgram) Write(output []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(output)
}

// Connect implements mcp.Transport.
func (p *mcpProgram) Connect(ctx context.Context) (mcp.Connection, error) {
	messages := editLines(io.NopCloser(p.stdout), func(line []byte) []byte {
		message, err := jsonrpc.DecodeMessage(line)
		if err != nil { // a banner or a stray print, of which the SDK would die
			_, _ = p.Write(line)
			return nil
		}
		return markForm(line, message, "")
	})
	conn, err := (&mcp.IOTransport{Reader: messages, Writer: p.stdin, MaxLineLength: -1}).Connect(ctx)
	return programConn{conn, p}, err
}

type programConn struct {
	mcp.Connection
	program *mcpProgram
}

// Write returns when ctx ends, even if the program has stopped reading.
func (c programConn) Write(ctx context.Context, message jsonrpc.Message) error {
	written := make(chan error, 1)
	go func() { written <- c.Connection.Write(ctx, message) }()
	var err error
	select {
	case err = <-written:
		if err != nil {
			return err
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if call := mcpCallOf(ctx); call != nil {
		call.sent.Store(true)
	}
	return err
}

// Close asks the program to end by closing its input, and gives it a moment.
func (c programConn) Close() error {
	err := c.Connection.Close()
	select {
	case <-c.program.exited:
	case <-time.After(closeGrace):
	}
	return err
}

func (p *mcpProgram) cut() {
	p.kill()
	_, _ = p.stdin.Close(), p.stdout.Close()
	<-p.exited
}

func (p *mcpProgram) explain(err error) error {
	switch {
	case errors.Is(err, errMCPSilent):
		err = fmt.Errorf("%w; check that the command starts an MCP server on standard input and output, or raise startupTimeout", err)
	case serverError(err) == nil && !errors.Is(err, errMessageTooLong) && p.hasExited():
		if p.state == nil {
			return p.startError()
		}
		err = fmt.Errorf("%s ended (%s); run its command yourself to see why, and check its args and env", p.name, p.state)
	}
	if said := p.lastLines(); said != "" {
		return fmt.Errorf("%w. It last printed:\n%s", err, said)
	}
	return err
}

func (p *mcpProgram) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *mcpProgram) startError() error {
	switch {
	case !errors.Is(p.failure, exec.ErrNotFound) && !errors.Is(p.failure, syscall.ENOENT):
		return fmt.Errorf("%s could not start: %w; check that it is an executable program", p.name, p.failure)
	case strings.Contains(p.name, " "): // and so may hold a key
		program, _, _ := strings.Cut(p.name, " ")
		return fmt.Errorf(`there is no program "%s …"; give only the program as command, and the rest as args`, program)
	}
	return fmt.Errorf("the program %s was not found; install it, or give its path as command", p.name)
}

func (p *mcpProgram) lastLines() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := strings.Split(p.secrets.Mask(text(p.log.kept)), "\n")
	if p.log.dropped > 0 {
		lines = lines[1:] // the cut may have split a secret
	}
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
}
