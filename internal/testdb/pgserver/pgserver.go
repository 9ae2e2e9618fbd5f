// Package pgserver runs throwaway PostgreSQL servers from the installed binaries, for
// tests and benchmarks.
package pgserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing says that PostgreSQL is not installed, and what to do.
var ErrMissing = errors.New("PostgreSQL is not installed: install the package postgresql, or set SEMEL_TEST_POSTGRES to a server's URL")

// Binaries returns the folder of PostgreSQL's programs: the one on PATH, or else Debian's newest.
func Binaries() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/[0-9][0-9]/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", ErrMissing
}

// Server is a PostgreSQL server on loopback that trusts the user postgres.
type Server struct {
	// Dir is the server's own folder. Its data is in Dir/data.
	Dir  string
	Port int
	bin  string
	cmd  *exec.Cmd
}

// New prepares a server that has no data yet, with its folder in parent or, if that is
// empty, in the temporary folder.
func New(parent string) (s *Server, err error) {
	s = &Server{}
	if s.bin, err = Binaries(); err != nil {
		return nil, err
	}
	if s.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if s.Dir, err = Folder(parent); err != nil {
		return nil, err
	}
	return s, nil
}

// Start creates and starts a server. Each setting is "name=value".
func Start(parent string, settings ...string) (*Server, error) {
	s, err := New(parent)
	if err != nil {
		return nil, err
	}
	if err = s.Run("initdb", "-D", "data", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"); err == nil {
		err = s.Start(settings...)
	}
	if err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

// Run runs one of PostgreSQL's programs in the server's folder.
func (s *Server) Run(program string, args ...string) error {
	if out, err := Command(s.Dir, filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

// Start starts the server on its data, and waits until it answers.
func (s *Server) Start(settings ...string) error {
	args := []string{"-D", "data", "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", ""}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := Command(s.Dir, filepath.Join(s.bin, "postgres"), args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	if err := Await(s.URL()); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start: %w: %s", err, said)
	}
	return nil
}

// Await waits until the server at url takes a connection.
func Await(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		if conn, err := pgx.Connect(ctx, url); err == nil {
			return conn.Close(ctx)
		} else if ctx.Err() != nil {
			return err
		}
	}
}

// URL returns the address of the database postgres.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.Port)
}

// Crash ends the server and its sessions at once, with no checkpoint.
func (s *Server) Crash() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(crashSignal) // It may be dead already.
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// Remove ends the server and deletes its folder.
func (s *Server) Remove() {
	s.Crash()
	_ = os.RemoveAll(s.Dir)
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort() (int, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
