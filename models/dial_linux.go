package models

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// boundSilence ends a connection whose sent data goes unacknowledged, during which no keep-alive is sent.
func boundSilence(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(maxSilence.Milliseconds())) // a Unix socket has no such option
	})
}
