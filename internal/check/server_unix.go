//go:build unix

package check

import (
	"os"
	"os/exec"
	"syscall"
)

// shell gives the command a process group of its own, so that a signal reaches a
// server behind a wrapper such as go run or npm.
func shell(command string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", command) //nolint:gosec,noctx // It is the user's own command, and server.stop ends it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func terminate(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) }
func killAll(p *os.Process)   { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
