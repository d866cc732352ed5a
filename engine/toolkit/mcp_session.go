package toolkit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"atelier/engine/internal/release"
)

const (
	// handshakeProtocol is the last version of MCP that starts with initialize.
	handshakeProtocol = "2025-11-25"
	// closeGrace is how long a server gets to end by itself.
	closeGrace = 2 * time.Second
	// maxListedTools ends a list whose pages never do.
	maxListedTools = 5000
)

// mcpWire is a transport that can be cut, and can say what went wrong on it.
type mcpWire interface {
	mcp.Transport
	// explain puts a failure in a user's words, with the fix.
	explain(err error) error
	// cut ends the connection, whatever the other side does, and waits for that.
	cut()
}

// mcpSession is one connection to a server.
type mcpSession struct {
	sdk     *mcp.ClientSession
	wire    mcpWire
	server  MCPServer
	secrets masker
	calls   *mcpCalls
	// ctx ends with the connection, and its cause says why.
	ctx context.Context
	end context.CancelCauseFunc
	// stale gets a signal when the tools should be listed again.
	stale chan struct{}

	// The client's lock guards these.
	users int
	// doubted keeps new calls waiting, until the server answers or is replaced.
	doubted bool
}

// openMCPSession prefers the handshake to the newest protocol, with which the SDK
// would open. Many programs die of a request that precedes initialize, and a tool
// written for the handshake cannot send its forms without it. An HTTP server that
// keeps no session is the reverse: only the newest protocol can carry its forms.
func openMCPSession(ctx context.Context, server MCPServer) (*mcpSession, error) {
	s, refused, err := dialMCP(ctx, server, handshakeProtocol)
	if err == nil && server.URL != "" && s.sdk.ID() == "" {
		s.close()
	} else if !refused {
		return s, err
	}
	s, _, err = dialMCP(ctx, server, "")
	return s, err
}

// dialMCP also reports whether it was the server's own reply that failed it.
func dialMCP(ctx context.Context, server MCPServer, protocol string) (_ *mcpSession, refused bool, err error) {
	s := &mcpSession{server: server, secrets: newMasker(server.Secrets), stale: make(chan struct{}, 1)}
	s.calls = newMCPCalls(server.timeout())
	if server.URL != "" {
		s.wire, err = newMCPEndpoint(server)
	} else {
		s.wire, err = startMCPProgram(server, s.secrets)
	}
	if err != nil {
		return nil, false, errors.New(s.secrets.Mask(err.Error()))
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "atelier", Version: release.Name()}, &mcp.ClientOptions{
		// The default claims roots, which would replace the folders in a file server's arguments.
		Capabilities:                &mcp.ClientCapabilities{},
		ElicitationHandler:          s.elicit,
		ProgressNotificationHandler: s.showProgress,
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { s.relist() },
	})

	ctx, cancel := context.WithTimeout(ctx, server.startTimeout())
	defer cancel()
	keep := context.AfterFunc(ctx, s.wire.cut) // parts of Connect do not watch ctx
	s.sdk, err = client.Connect(ctx, s.wire, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	if inTime := keep(); err != nil || !inTime {
		failure := s.startError(ctx, err)
		s.wire.cut()
		if s.sdk != nil {
			_ = s.sdk.Close() // its wire is cut
		}
		return nil, serverError(err) != nil, failure
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	go func() { s.end(s.explain(s.sdk.Wait())) }()
	return s, false, nil
}

var errMCPSilent = errors.New("it did not answer")

func (s *mcpSession) startError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = fmt.Errorf("%w within %s", errMCPSilent, s.server.startTimeout())
	}
	return s.explain(err)
}

// explain leaves only text, so that no secret hides in a wrapped error.
func (s *mcpSession) explain(err error) error {
	if err == nil {
		err = errors.New("the connection was closed")
	}
	return errors.New(s.secrets.maskError(s.wire.explain(err).Error()))
}

// errRejected is the SDK's mark on an error that came with a failed HTTP request.
// That request may be another than the call's own, such as one to resume its stream.
var errRejected = &jsonrpc.Error{Code: -32005}

// serverError returns the JSON-RPC error with which a server replied, if err holds one.
func serverError(err error) *jsonrpc.Error {
	if reply, ok := errors.AsType[*jsonrpc.Error](err); ok && reply.Code != errRejected.Code {
		return reply
	}
	return nil
}

// relist has the tools listed again, which also shows whether the server still answers.
func (s *mcpSession) relist() {
	select {
	case s.stale <- struct{}{}:
	default:
	}
}

func (s *mcpSession) list(ctx context.Context) ([]listedTool, error) {
	ctx, cancel := context.WithTimeout(ctx, s.server.startTimeout())
	defer cancel()
	var listed []listedTool
	for t, err := range s.sdk.Tools(ctx, nil) {
		switch reply := serverError(err); {
		case reply != nil && reply.Code == jsonrpc.CodeMethodNotFound:
			return nil, errors.New("it offers no tools, and Atelier uses nothing else of a server; take it out of the agents' tools")
		case err != nil:
			return nil, s.startError(ctx, err)
		case len(listed) == maxListedTools:
			return nil, fmt.Errorf("its list of tools had not ended after %d; have its author check nextCursor", maxListedTools)
		}
		listed = append(listed, newListedTool(t, s.secrets))
	}
	return listed, nil
}

func (s *mcpSession) close() {
	s.end(errMCPClosed)
	overdue := time.AfterFunc(closeGrace, s.wire.cut)
	defer overdue.Stop()
	_ = s.sdk.Close() // nothing more is wanted of the server
	s.wire.cut()
}
