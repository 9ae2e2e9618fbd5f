package check

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func shell(command string) *exec.Cmd {
	cmd := exec.Command("cmd")
	// The shell has rules of its own for quotes, which Go's escaping would break.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + command + `"`}
	return cmd
}

// terminate kills, since Windows has no signal that asks another console's process to end.
func terminate(p *os.Process) { killAll(p) }

func killAll(p *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
}
