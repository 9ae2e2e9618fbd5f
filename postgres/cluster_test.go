//go:build unix

package postgres_test

import (
	"fmt"
	"net/http"
	"net/url"
	"syscall"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

// applies waits until the node has applied the key.
func (n *node) applies(t *testing.T, key string) {
	t.Helper()
	eventually(t, key+" to be applied", func() bool { return n.write(t.Context(), key).outcome == semel.Applied })
}

func TestNodesAreKilledAndStopped(t *testing.T) {
	d := tuned(t)
	a, nodes := newApp(t, d, semel.Config{}), newNodes(t, d.Address)
	l := startLoad(t, nodes)
	for i, n := range nodes {
		other := nodes[(i+1)%len(nodes)]
		l.progress(t)
		key := fmt.Sprint("killed-", i)
		done := n.stall(t, key)
		n.kill(t)
		equal(t, "the killed node's answer", receive(t, done), reply{})
		other.applies(t, key)
		a.wantStored(t, key, semel.Applied)
		n.start(t)
		if i == 0 {
			continue // A stop takes the whole timeout, so there is one for each kind of handle.
		}

		l.progress(t)
		key = fmt.Sprint("stopped-", i)
		done = n.stall(t, key)
		check(t, n.cmd.Process.Signal(syscall.SIGSTOP))
		// Its sockets stay open, so only the database's own limit frees the key.
		equal(t, "a twin's status", other.write(t.Context(), key).status, http.StatusConflict)
		eventually(t, "the seal", func() bool { return other.seal(t.Context(), key).outcome == semel.Sealed })
		check(t, n.cmd.Process.Signal(syscall.SIGCONT))
		if late := receive(t, done); late.outcome != semel.Sealed && late.status < http.StatusInternalServerError {
			t.Errorf("the node woke up and answered %+v", late)
		}
		a.wantStored(t, key, semel.Sealed)
	}
	l.progress(t)
	l.verify(t, a.audit)
}

func TestNodeIsStoppedInALane(t *testing.T) {
	d := tuned(t)
	a, nodes := newApp(t, d, semel.Config{}), newNodes(t, d.Address)
	n, other := nodes[0], nodes[1]
	done := n.stall(t, "k")
	check(t, n.cmd.Process.Signal(syscall.SIGSTOP))
	awaitSessions(t, a.audit, 1, `state = 'idle in transaction'`)
	equal(t, "a twin's outcome", other.write(t.Context(), "k").outcome, semel.Applied)
	awaitSessions(t, a.audit, 0, `state = 'idle in transaction'`) // Only the database's own limit ends the group.
	check(t, n.cmd.Process.Signal(syscall.SIGCONT))
	if late := receive(t, done); late.outcome != semel.Applied && late.status < http.StatusInternalServerError {
		t.Errorf("the node woke up and answered %+v", late)
	}
	a.wantStored(t, "k", semel.Applied)
	n.applies(t, "next")
}

func TestDatabaseIsAway(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	d := testdb.Database{Postgres: true, Address: server.URL()}
	testdb.Exec(t, d.Audit(t), createEffects)
	nodes := newNodes(t, d.Address)
	l := startLoad(t, nodes)
	l.progress(t)

	server.Crash()
	for _, n := range nodes {
		for range 10 { // Enough to use up the dead connections, and then fail to make one.
			for _, r := range []reply{n.write(t.Context(), "away"), n.seal(t.Context(), "away")} {
				if r.status != http.StatusServiceUnavailable || r.outcome != "" {
					t.Errorf("got %+v, want a 503", r)
				}
			}
		}
	}
	check(t, server.Start(noSync))
	for _, n := range nodes {
		n.applies(t, "away")
	}
	l.progress(t)
	l.verify(t, d.Audit(t))
}

func TestFailover(t *testing.T) {
	t.Parallel()
	t.Run("standby in step", func(t *testing.T) { failOver(t, false) })
	t.Run("standby behind", func(t *testing.T) { failOver(t, true) })
}

func failOver(t *testing.T, behind bool) {
	primary := ownServer(t)
	standby := standbyOf(t, primary)
	d := testdb.Database{Postgres: true, Address: primary.URL()}
	audit := d.Audit(t)
	testdb.Exec(t, audit, createEffects)
	// The standby comes first, so a node that took any server would take the wrong one.
	both := edited(with(d, "target_session_attrs", "read-write"), func(u *url.URL) {
		u.Host = fmt.Sprintf("127.0.0.1:%d,%s", standby.Port, u.Host)
	})
	nodes := newNodes(t, both.Address)
	l := startLoad(t, nodes)
	l.progress(t)
	l.progress(t)

	if behind { // Commits that the standby never gets are those that a failover loses.
		standby.Crash()
		eventually(t, "a commit that waits for the standby", func() bool {
			return testdb.Value[bool](t, audit, `SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
		})
	}
	primary.Crash()
	if behind {
		check(t, standby.Start(noSync))
	}
	check(t, standby.Promote())

	for i, n := range nodes {
		n.applies(t, fmt.Sprint("promoted-", i))
	}
	l.progress(t)
	l.verify(t, testdb.Database{Postgres: true, Address: standby.URL()}.Audit(t))
}
