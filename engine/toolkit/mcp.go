package toolkit

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"time"
)

// DefaultStartTimeout is the default of MCPServer.StartTimeout.
const DefaultStartTimeout = 30 * time.Second

const (
	firstReconnect = 500 * time.Millisecond
	lastReconnect  = 30 * time.Second
	// probeInterval is how often a server at a URL is asked for its tools. Unlike
	// a program, it can go away without a sign.
	probeInterval = time.Minute
)

// MCPServer says how to reach an MCP server: by running a program, or at a URL.
type MCPServer struct {
	// Run is the program and its arguments, for the stdio transport. Dir and Env
	// are as for a Command.
	Run []string
	Dir string
	Env map[string]string

	// URL is an endpoint of the streamable HTTP transport. Headers go to its
	// origin and nowhere else.
	URL     string
	Headers map[string]string

	// Timeout cuts a call off, and is DefaultTimeout if zero. It does not run
	// while a person is being asked.
	Timeout time.Duration
	// StartTimeout bounds connecting and listing the tools.
	StartTimeout time.Duration
	// Secrets are values by name. Where the server repeats one, ${NAME} takes its place.
	Secrets map[string]string
	// Unavailable, if set, is why the server must not be contacted. Calls fail with it.
	Unavailable error
}

func (s MCPServer) timeout() time.Duration { return cmp.Or(s.Timeout, DefaultTimeout) }

func (s MCPServer) startTimeout() time.Duration { return cmp.Or(s.StartTimeout, DefaultStartTimeout) }

// MCPOptions are the parts of a client that Update cannot change.
type MCPOptions struct {
	// Cache is a file that keeps the tool list. The next client then has tools
	// before its server has started, and their calls wait for it.
	Cache string
	// Changed is called when Status may have changed. It must not block.
	Changed func()
}

// MCPStatus is what a client knows of its server.
type MCPStatus struct {
	// Tools is the last list that the server gave, sorted by name.
	Tools []MCPTool
	// Skipped explains each tool that was left out of Tools.
	Skipped []string
	// Listed says that Tools came from the server as it is now set up, and not
	// from the cache or from before an Update.
	Listed bool
	// Err is why the server is down. It stays until a connection succeeds.
	Err error
}

// MCPClient keeps a connection to one MCP server, and makes it again when it
// is lost. It is safe for concurrent use.
type MCPClient struct {
	name    string
	options MCPOptions
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	server  MCPServer
	// abandon ends the work on the present server.
	abandon context.CancelFunc
	status  MCPStatus
	session *mcpSession
	// connecting is set while an attempt is under way, or due at once.
	connecting bool
}

// ConnectMCP returns at once, and connects in the background. Name starts the
// names of the server's tools.
func ConnectMCP(name string, server MCPServer, options MCPOptions) *MCPClient {
	c := &MCPClient{name: name, options: options, server: server, abandon: func() {}, connecting: true}
	c.changed.L = &c.mu
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.status.Tools, _ = c.bind(server, readMCPCache(options.Cache))
	c.workers.Go(func() {
		for c.ctx.Err() == nil {
			c.mu.Lock()
			ctx, abandon := context.WithCancel(c.ctx)
			server := c.server
			c.abandon = abandon
			c.mu.Unlock()
			c.keepConnected(ctx, server)
			abandon()
		}
	})
	return c
}

// Update moves the client to other settings, and does nothing if they are the
// same. Running calls finish on the old connection.
func (c *MCPClient) Update(server MCPServer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reflect.DeepEqual(server, c.server) {
		return
	}
	c.abandon()
	c.server, c.session, c.connecting = server, nil, true
	c.status = MCPStatus{Tools: c.status.Tools}
	c.changed.Broadcast()
}

// Status returns what is known now. Its slices must not be changed.
func (c *MCPClient) Status() MCPStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Wait returns the Status once the server has listed its tools or failed, or ctx has ended.
func (c *MCPClient) Wait(ctx context.Context) MCPStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	await(ctx, &c.changed, func() bool { return c.status.Listed || c.status.Err != nil })
	return c.status
}

// Close cuts running calls off, and returns when the server's program has ended.
func (c *MCPClient) Close() {
	c.cancel()
	c.mu.Lock()
	c.session, c.connecting, c.status.Err = nil, false, errMCPClosed
	c.changed.Broadcast()
	c.mu.Unlock()
	c.workers.Wait()
}

var errMCPClosed = errors.New("its connection was closed")

func (c *MCPClient) keepConnected(ctx context.Context, server MCPServer) {
	for wait := firstReconnect; ctx.Err() == nil; wait = min(2*wait, lastReconnect) {
		began := time.Now()
		err := server.Unavailable
		if err == nil {
			err = c.stayConnected(ctx, server)
		}
		c.report(ctx, func() { c.session, c.connecting, c.status.Err = nil, false, err })
		if time.Since(began) > lastReconnect {
			wait = firstReconnect
		}

		pause, cancel := context.WithTimeout(ctx, wait)
		c.mu.Lock()
		await(pause, &c.changed, func() bool { return c.connecting }) // a call cuts the pause short
		c.connecting = c.ctx.Err() == nil
		c.mu.Unlock()
		cancel()
	}
}

// stayConnected makes one connection, and returns why it ended.
func (c *MCPClient) stayConnected(ctx context.Context, server MCPServer) error {
	s, err := openMCPSession(ctx, server)
	if err != nil {
		return err
	}
	defer c.retire(s)
	var probe <-chan time.Time
	if server.URL != "" {
		probe = time.Tick(probeInterval)
	}
	for {
		switch listed, err := s.list(ctx); {
		case err == nil:
			tools, skipped := c.bind(server, listed)
			c.report(ctx, func() {
				c.session, c.connecting, s.doubted = s, false, false
				c.status = MCPStatus{Tools: tools, Skipped: skipped, Listed: true}
				writeMCPCache(c.options.Cache, listed)
			})
		case c.inUse(s): // a server may be too busy with a call to answer
			c.report(ctx, func() { s.doubted = false })
		default:
			return err
		}
		select {
		case <-s.stale:
		case <-probe:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// report makes a change, unless the server that it concerns has been abandoned.
func (c *MCPClient) report(ctx context.Context, change func()) {
	c.mu.Lock()
	before := c.status
	if ctx.Err() == nil {
		change()
		c.changed.Broadcast()
	}
	after := c.status
	c.mu.Unlock()
	if c.options.Changed != nil && !after.equal(before) {
		c.options.Changed()
	}
}

func (c *MCPClient) inUse(s *mcpSession) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.users > 0
}

// retire closes a session after its last call. An idle one is closed before the
// next is opened, since the program may hold a port or a lock.
func (c *MCPClient) retire(s *mcpSession) {
	c.mu.Lock()
	s.doubted = true
	c.mu.Unlock()
	if !c.inUse(s) {
		s.close()
		return
	}
	c.workers.Go(func() {
		c.mu.Lock()
		await(c.ctx, &c.changed, func() bool { return s.users == 0 })
		c.mu.Unlock()
		s.close()
	})
}

// acquire returns the session for a call. If the server is down, it waits for one more attempt.
func (c *MCPClient) acquire(ctx context.Context) (*mcpSession, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for tried := false; ; tried = true {
		settled := await(ctx, &c.changed, func() bool {
			if c.session != nil {
				return !c.session.doubted && c.session.ctx.Err() == nil
			}
			tried = tried || c.connecting
			return !c.connecting
		})
		switch {
		case !settled:
			return nil, ctx.Err()
		case c.session != nil:
			c.session.users++
			return c.session, nil
		case tried || c.ctx.Err() != nil:
			return nil, c.status.Err
		}
		c.connecting = true
		c.changed.Broadcast()
	}
}

// release ends a call's use of a session. If the server left it unanswered, the session is tested.
func (c *MCPClient) release(s *mcpSession, unanswered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.users--
	if unanswered {
		s.doubted = true
		s.relist()
	}
	c.changed.Broadcast()
}

// await waits on cond, whose lock the caller holds, and reports whether holds
// came true before ctx ended.
func await(ctx context.Context, cond *sync.Cond, holds func() bool) bool {
	defer context.AfterFunc(ctx, func() {
		cond.L.Lock()
		defer cond.L.Unlock()
		cond.Broadcast()
	})()
	for !holds() {
		if ctx.Err() != nil {
			return false
		}
		cond.Wait()
	}
	return true
}
