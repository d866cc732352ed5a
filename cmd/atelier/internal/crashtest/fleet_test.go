package crashtest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/internal/binarytest"
	"atelier/models/dbtest"
)

// lease is that of the copies on PostgreSQL. With a shorter one, a busy machine would pass for a pause.
const lease = 3 * time.Second

// fleet is the servers under test: one process on a SQLite file, or three on PostgreSQL.
type fleet struct {
	t               *testing.T
	binary, dir, db string
	ledgerURL       string
	// workers is each process's.
	workers int

	mu      sync.Mutex
	current []*process
	started int
	// changed is closed when a process has become able to serve.
	changed chan struct{}
}

// taskSlots is how many tasks a process can run at once.
func (f *fleet) taskSlots() int { return f.workers - 1 }

// process is one life of a server. It signs its calls to the ledger with its number.
type process struct {
	number int
	cmd    *exec.Cmd
	log    bytes.Buffer
	client *http.Client
	// The fleet's lock guards url and frozen.
	url    string
	frozen bool
	// paused says that it has been frozen at some time, and so may have lost writes and leases.
	paused atomic.Bool

	mu     sync.RWMutex
	doomed bool
}

func newFleet(t *testing.T, ledgerURL string) *fleet {
	f := &fleet{t: t, binary: filepath.Join(t.TempDir(), "atelier"), dir: t.TempDir(), db: dbtest.New(t), ledgerURL: ledgerURL, changed: make(chan struct{})}
	if f.current, f.workers = make([]*process, 1), 6; dbtest.OnPostgres() {
		f.current, f.workers = make([]*process, 3), 3
	}
	require.NoError(t, binarytest.Build(t.Context(), f.binary))
	require.NoError(t, os.CopyFS(f.dir, os.DirFS("testdata/project")))
	for place := range f.current {
		f.start(place)
		t.Cleanup(func() { f.end(f.current[place]) })
	}
	return f
}

// change tells those who wait for a process of what fn does.
func (f *fleet) change(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fn()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fleet) start(place int) {
	f.started++
	p := &process{number: f.started}
	p.client = &http.Client{Transport: &http.Transport{DialContext: p.dial, MaxIdleConnsPerHost: 32}}
	p.cmd = exec.Command(f.binary, "serve", "--addr", "127.0.0.1:0", "--db", f.db, "--lease", lease.String(), "--workers", strconv.Itoa(f.workers))
	p.cmd.Env = []string{"LEDGER_URL=" + f.ledgerURL, "COMPATIBLE_BASE_URL=" + f.ledgerURL, fmt.Sprintf("PROCESS_KEY=process-%d", p.number)}
	p.cmd.Dir, p.cmd.Stderr = f.dir, &p.log
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(f.t, err)
	require.NoError(f.t, p.cmd.Start())
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if address, found := strings.CutPrefix(lines.Text(), "API"); found {
				f.change(func() { p.url = strings.TrimSpace(address) })
				return
			}
		}
	}()
	f.change(func() { f.current[place] = p })
}

// kill sends a process SIGKILL and starts the next, without waiting until that is ready.
// It calls warn just before, and what that returns once the process is dead.
func (f *fleet) kill(place int, warn func(process int) (dead func())) {
	p := f.current[place]
	dead := warn(p.number)
	f.end(p)
	dead()
	f.start(place)
}

// freeze stops a process with SIGSTOP until well past its lease. It calls warn just before, and what that returns just before the end.
func (f *fleet) freeze(place int, warn func(process int) (thawing func())) {
	p := f.current[place]
	p.paused.Store(true)
	f.change(func() { p.frozen = true })
	thawing := warn(p.number)
	require.NoError(f.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(2 * lease)
	thawing()
	require.NoError(f.t, p.cmd.Process.Signal(syscall.SIGCONT))
	f.change(func() { p.frozen = false })
}

var (
	alarming = regexp.MustCompile(`level=ERROR|panic|DATA RACE`)
	// crashLimitLine is left to the checks, which know whether the run made progress.
	crashLimitLine = regexp.MustCompile(`.*a run keeps crashing the process.*`)
	// errorLine is what a process may log of the transactions that it lost while it was frozen.
	errorLine = regexp.MustCompile(`.*level=ERROR msg="(the database has a fault|[\w.]+: ).*`)
)

func (f *fleet) end(p *process) {
	p.mu.Lock()
	p.doomed = true
	p.mu.Unlock()
	_, _ = p.cmd.Process.Kill(), p.cmd.Wait() // the state says how it ended
	p.client.CloseIdleConnections()
	log := crashLimitLine.ReplaceAll(p.log.Bytes(), nil)
	if p.paused.Load() {
		log = errorLine.ReplaceAll(log, nil)
	}
	assert.False(f.t, p.cmd.ProcessState.Exited() || alarming.Match(log), "process %d (%s) logged:\n%s", p.number, p.cmd.ProcessState, &p.log)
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

// pick waits for a process that serves, and chooses any. It returns nil if ctx ends first.
func (f *fleet) pick(ctx context.Context) *process {
	for {
		f.mu.Lock()
		serving, changed := slices.DeleteFunc(slices.Clone(f.current), func(p *process) bool { return p.url == "" || p.frozen || p.killed() }), f.changed
		f.mu.Unlock()
		if len(serving) > 0 {
			return serving[rand.N(len(serving))]
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
