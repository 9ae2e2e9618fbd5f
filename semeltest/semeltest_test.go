package semeltest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semeltest"
)

func TestFaultsTellSafeHandlersFromOthers(t *testing.T) {
	type faults = []semeltest.Fault
	for _, http2 := range []bool{false, true} {
		s := newShop(t, http2)
		for i, c := range []struct {
			path   string
			faults faults
			// orders is their number after each attempt. Only the last attempt is answered.
			orders []int
		}{
			{"/naive", nil, []int{1}},
			{"/naive", faults{semeltest.LoseReply}, []int{1, 2}},
			{"/naive", faults{semeltest.DoubleRequest}, []int{2}},
			{"/naive", faults{semeltest.LoseReply, semeltest.LoseReply, semeltest.DoubleRequest}, []int{1, 2, 4}},
			{"/new-key", faults{semeltest.CrashBeforeCommit}, []int{0, 1}},
			{"/new-key", faults{semeltest.CrashAfterCommit}, []int{1, 2}},
			{"/safe", faults{semeltest.LoseReply}, []int{1, 1}},
			{"/safe", faults{semeltest.DoubleRequest}, []int{1}},
			{"/safe", faults{semeltest.CrashBeforeCommit}, []int{0, 1}},
			{"/safe", faults{semeltest.CrashAfterCommit}, []int{1, 1}},
			{"/safe", faults{semeltest.LoseReply, semeltest.CrashBeforeCommit, semeltest.CrashAfterCommit}, []int{0, 1, 1}},
		} {
			s.Arm(c.faults...)
			item := fmt.Sprint("item-", i)
			for attempt, wantOrders := range c.orders {
				want := lost
				if attempt == len(c.orders)-1 {
					want = "201 /orders/" + item + " " + item
				}
				got := send(s.Server, http.MethodPost, c.path, item)
				if orders := testdb.Value[int](t, s.db, `SELECT count(*) FROM orders WHERE item = ?`, item); got != want || orders != wantOrders {
					t.Errorf("%s %v, HTTP/2 %v, attempt %d: got %q and %d orders, want %q and %d", c.path, c.faults, http2, attempt+1, got, orders, want, wantOrders)
				}
			}
		}
	}
}

func TestFaultThatNeverFiresFailsTheTest(t *testing.T) {
	for armed, want := range map[semeltest.Fault]string{
		semeltest.LoseReply:        "LoseReply was armed and never fired: it needs a write",
		semeltest.CrashAfterCommit: "opened with Faults.Context",
		"Flood":                    "no such fault",
	} {
		user := &fakeT{}
		faults := semeltest.New(user)
		faults.Arm(armed)
		if send(serve(t, faults.Handler(http.NotFoundHandler()), false), http.MethodGet, "/", "") == lost {
			t.Errorf("%s fired on a read", armed)
		}
		if got := user.end(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPanicUnderAFaultFailsTheTest(t *testing.T) {
	for value, reports := range map[any]int{"boom": 2, http.ErrAbortHandler: 0} {
		user := &fakeT{}
		faults := semeltest.New(user)
		faults.Arm(semeltest.DoubleRequest)
		server := serve(t, faults.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(value) })), false)
		if got, failures := send(server, http.MethodPost, "/", "tea"), user.end(); got != lost || strings.Count(failures, "the handler panicked") != reports {
			t.Errorf("%v: got %q, and the failures %q", value, got, failures)
		}
	}
}

func TestCrashesIsNotAReturnOrAPanic(t *testing.T) {
	if semeltest.Crashes(func() {}) {
		t.Error("a call that returned has crashed")
	}
	defer func() {
		if p := recover(); p != "boom" {
			t.Errorf("got the panic %v", p)
		}
	}()
	semeltest.Crashes(func() { panic("boom") })
}
