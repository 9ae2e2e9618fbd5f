package pgserver

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

const crashSignal = syscall.SIGQUIT

// account returns the user to run as, since PostgreSQL refuses root, or nil for oneself.
func account() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	uid, gid := uint64(65534), uint64(65534) // nobody
	if u, err := user.Lookup("postgres"); err == nil {
		uid, _ = strconv.ParseUint(u.Uid, 10, 32)
		gid, _ = strconv.ParseUint(u.Gid, 10, 32)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// Folder makes a temporary folder in parent that a Command can write to.
func Folder(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "semel-postgres")
	if owner := account(); err == nil && owner != nil {
		err = os.Chown(dir, int(owner.Uid), int(owner.Gid))
	}
	return dir, err
}

// Command returns a command that does not run as root, and ends when this process does.
func Command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account(), Pdeathsig: crashSignal}
	return cmd
}
