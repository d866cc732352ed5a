//go:build !linux

package models

import "syscall"

// boundSilence has no option to set outside Linux.
func boundSilence(string, string, syscall.RawConn) error { return nil }
