package dbtest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Link is a network between one process and PostgreSQL, which a test can break.
type Link struct {
	// URL is the database's, by way of the link.
	URL string
	// gate is locked while nothing passes.
	gate sync.RWMutex
	cut  atomic.Pointer[cut]
}

type cut struct {
	marker  []byte
	deliver bool
}

// NewLink lasts until the test ends.
func NewLink(t testing.TB, address string) *Link {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	through, query := *target, target.Query()
	query.Set("sslmode", "disable") // so that statements can be recognised
	through.Host, through.RawQuery = listener.Addr().String(), query.Encode()
	l := &Link{URL: through.String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.carry(client, target.Host)
		}
	}()
	return l
}

// Freeze holds all traffic, as a pause of the process would, until thaw is called.
func (l *Link) Freeze() (thaw func()) {
	l.gate.Lock()
	return sync.OnceFunc(l.gate.Unlock)
}

// CutAtCommit breaks the next connection that sends marker as it sends its COMMIT, which the server gets only if deliver is set.
func (l *Link) CutAtCommit(marker string, deliver bool) { l.cut.Store(&cut{[]byte(marker), deliver}) }

// HasCut reports whether that has happened.
func (l *Link) HasCut() bool { return l.cut.Load() == nil }

func (l *Link) carry(client net.Conn, host string) {
	defer func() { _ = client.Close() }() // either side may have gone
	server, err := net.Dial("tcp", host)  //nolint:noctx // it ends with its client
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		l.pump(client, server, func([]byte) bool { return true })
		_ = client.Close()
	}()
	var marked *cut
	l.pump(server, client, func(sent []byte) bool {
		if c := l.cut.Load(); c != nil && bytes.Contains(sent, c.marker) {
			marked = c
		}
		if marked == nil || !bytes.HasSuffix(sent, []byte("commit\x00")) || !l.cut.CompareAndSwap(marked, nil) {
			return true
		}
		if _ = client.Close(); marked.deliver {
			_, _ = server.Write(sent)
		}
		return false
	})
}

func (l *Link) pump(to io.Writer, from io.Reader, passes func([]byte) bool) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		l.gate.RLock()
		l.gate.RUnlock() //nolint:staticcheck // it only waits
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
