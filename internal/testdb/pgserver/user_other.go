//go:build !linux

package pgserver

import (
	"os"
	"os/exec"
	"syscall"
)

const crashSignal = syscall.SIGQUIT

// Folder makes a temporary folder in parent that a Command can write to.
func Folder(parent string) (string, error) { return os.MkdirTemp(parent, "semel-postgres") }

// Command returns a command that runs in dir.
func Command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return cmd
}
