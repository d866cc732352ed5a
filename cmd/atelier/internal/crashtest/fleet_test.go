package crashtest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	workers = 6
	// taskSlots is how many tasks the fleet can run at once.
	taskSlots = workers - 1
)

// fleet is the servers under test: one process at a time, on one SQLite file.
type fleet struct {
	t           *testing.T
	binary, dir string
	ledgerURL   string

	mu      sync.Mutex
	current *process
	// replaced is closed when there is a new current.
	replaced chan struct{}
}

// process is one life of a server. It signs its calls to the ledger with its number.
type process struct {
	number int
	cmd    *exec.Cmd
	log    bytes.Buffer
	client *http.Client
	// ready is closed once url is set, or the process has ended without one.
	ready chan struct{}
	url   string

	mu     sync.RWMutex
	doomed bool
}

func newFleet(t *testing.T, ledgerURL string) *fleet {
	f := &fleet{t: t, binary: filepath.Join(t.TempDir(), "atelier"), dir: t.TempDir(), ledgerURL: ledgerURL, replaced: make(chan struct{})}
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", f.binary, "atelier/cmd/atelier").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, os.CopyFS(f.dir, os.DirFS("testdata/project")))
	f.start(1)
	t.Cleanup(func() { f.end(f.current) })
	return f
}

func (f *fleet) start(number int) {
	p := &process{number: number, ready: make(chan struct{})}
	p.client = &http.Client{Transport: &http.Transport{DialContext: p.dial, MaxIdleConnsPerHost: 32}}
	p.cmd = exec.Command(f.binary, "serve", "--addr", "127.0.0.1:0", "--workers", strconv.Itoa(workers))
	p.cmd.Env = []string{"LEDGER_URL=" + f.ledgerURL, "COMPATIBLE_BASE_URL=" + f.ledgerURL, fmt.Sprintf("PROCESS_KEY=process-%d", number)}
	p.cmd.Dir, p.cmd.Stderr = f.dir, &p.log
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(f.t, err)
	require.NoError(f.t, p.cmd.Start())
	go func() {
		defer close(p.ready)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if address, found := strings.CutPrefix(lines.Text(), "API"); found {
				p.url = strings.TrimSpace(address)
				return
			}
		}
	}()
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.replaced)
	f.current, f.replaced = p, make(chan struct{})
}

// kill sends a process SIGKILL and starts the next, without waiting until that is ready.
// It calls warn just before, and what that returns once the process is dead.
func (f *fleet) kill(warn func(process int) (dead func())) {
	p := f.current
	dead := warn(p.number)
	f.end(p)
	dead()
	f.start(p.number + 1)
}

var (
	alarming = regexp.MustCompile(`level=ERROR|panic|DATA RACE`)
	// crashLimitLine is left to the checks, which know whether the run made progress.
	crashLimitLine = regexp.MustCompile(`.*a run keeps crashing the process.*`)
)

func (f *fleet) end(p *process) {
	p.mu.Lock()
	p.doomed = true
	p.mu.Unlock()
	_, _ = p.cmd.Process.Kill(), p.cmd.Wait() // the state says how it ended
	p.client.CloseIdleConnections()
	assert.False(f.t, p.cmd.ProcessState.Exited() || alarming.Match(crashLimitLine.ReplaceAll(p.log.Bytes(), nil)), "process %d (%s) logged:\n%s", p.number, p.cmd.ProcessState, &p.log)
}

// dial never reaches for the port of a dead process, which another program may have by now.
func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.doomed {
		return nil, errUnsent
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

var errUnsent = errors.New("the process was killed before the request was sent")

func (p *process) killed() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.doomed
}

// pick waits for a process that serves. It returns nil if ctx ends first.
func (f *fleet) pick(ctx context.Context) *process {
	for {
		f.mu.Lock()
		p, replaced := f.current, f.replaced
		f.mu.Unlock()
		select {
		case <-p.ready:
			if p.url != "" && !p.killed() {
				return p
			}
		case <-ctx.Done():
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return nil
		}
	}
}
