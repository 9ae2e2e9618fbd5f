package testdb

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/semel-go/semel/internal/testdb/pgserver"
)

// bouncer is the PgBouncer of this test process, in front of the shared server.
var bouncer struct {
	once sync.Once
	cmd  *exec.Cmd
	dir  string
	host string
	err  error
}

var errNoBouncer = errors.New("PgBouncer is not installed: install the package pgbouncer")

// bounced returns the URL of the same database through PgBouncer in transaction mode.
func bounced(t *testing.T, direct string) string {
	t.Helper()
	bouncer.once.Do(func() { bouncer.err = startBouncer() })
	if errors.Is(bouncer.err, errNoBouncer) {
		Skip(t, bouncer.err)
	} else if bouncer.err != nil {
		t.Fatal(bouncer.err)
	}
	return throughBouncer(direct)
}

func throughBouncer(direct string) string {
	u, _ := url.Parse(direct)
	u.Host, u.RawQuery = bouncer.host, "sslmode=disable&default_query_exec_mode=exec"
	return u.String()
}

func startBouncer() (err error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return errNoBouncer
		}
	}
	port, err := pgserver.FreePort()
	if err != nil {
		return err
	}
	if bouncer.dir, err = pgserver.Folder(""); err != nil {
		return err
	}
	server, _ := url.Parse(shared.url)
	login := "user=" + server.User.Username()
	if password, ok := server.User.Password(); ok {
		login += " password=" + password
	}
	// Round robin, so that consecutive transactions of a client meet different sessions.
	config := fmt.Sprintf(`[databases]
* = host=%s port=%s %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_idle_timeout = 2
max_client_conn = 1000
`, server.Hostname(), cmp.Or(server.Port(), "5432"), login, port)
	if err := os.WriteFile(filepath.Join(bouncer.dir, "pgbouncer.ini"), []byte(config), 0o644); err != nil {
		return err
	}
	cmd := pgserver.Command(bouncer.dir, program, "pgbouncer.ini")
	if err := cmd.Start(); err != nil {
		return err
	}
	bouncer.cmd, bouncer.host = cmd, fmt.Sprint("127.0.0.1:", port)
	return pgserver.Await(throughBouncer(shared.url))
}

func stopBouncer() {
	if bouncer.cmd != nil {
		_ = bouncer.cmd.Process.Kill()
		_ = bouncer.cmd.Wait()
		_ = os.RemoveAll(bouncer.dir)
	}
}
