//go:build !unix

package toolkit

import "os/exec"

// runWithChildren has no process groups here: a stop ends only the program itself.
func runWithChildren(cmd *exec.Cmd, _ stragglers) error { return cmd.Run() }
