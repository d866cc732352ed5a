//go:build unix

package main

import "syscall"

// ownSession keeps a child alive when the terminal closes.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
