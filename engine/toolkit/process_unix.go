//go:build unix

package toolkit

import (
	"os/exec"
	"syscall"
)

// watchScript kills its own process group when its input closes, which the
// kernel sees to however the server dies. Linux's parent-death signal would
// reach the program, but not the program's children.
const watchScript = `read -r _; kill -s KILL 0`

// runWithChildren runs cmd in a new process group, which a watcher leads. The
// whole group is killed if cmd's context ends, or the server dies, before cmd
// has exited.
func runWithChildren(cmd *exec.Cmd, afterwards stragglers) error {
	watcher := exec.Command("/bin/sh", "-c", watchScript)
	watcher.Env = []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The pipe stays open until watcher.Wait, and nothing is written to it.
	if _, err := watcher.StdinPipe(); err != nil {
		return err
	}
	if err := watcher.Start(); err != nil {
		return err
	}
	group := watcher.Process.Pid
	defer func() {
		if afterwards == killStragglers {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
	}()

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.Cancel = func() error {
		// Some programs, such as timeout, move to a group of their own.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		return syscall.Kill(-group, syscall.SIGKILL)
	}
	return cmd.Run()
}
