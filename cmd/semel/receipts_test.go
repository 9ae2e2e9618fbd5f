package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

func (s shell) receipts(args ...string) []string {
	return slices.Concat([]string{"receipts"}, args, []string{"--db", s.journal.Address})
}

// withReceipts makes the tables, and returns a function that stores an applied receipt so many days old.
func (s shell) withReceipts() func(days int, caller, key, result string) {
	s.prints(0, []string{"migrate", "--db", s.journal.Address})
	db := s.journal.Audit(s.T)
	return func(days int, caller, key, result string) {
		s.Helper()
		if _, err := db.ExecContext(s.Context(), `INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome, result) VALUES ($1, $2, 'pay', $3, 'applied', $4)`,
			time.Now().AddDate(0, 0, -days).UnixNano(), key, caller, []byte(result)); err != nil {
			s.Fatal(err)
		}
	}
}

// listed spells out the fields that other programs depend on.
type listed struct {
	Receipts []struct {
		Key string `json:"key"`
	} `json:"receipts"`
	Next    string `json:"next"`
	Partial bool   `json:"partial"`
}

// lists checks a page's keys, and returns its next.
func (s shell) lists(code int, keys string, flags ...string) string {
	s.Helper()
	page := printedJSON[listed](s.T, s.prints(code, and(s.receipts("list", "--json"), flags...)))
	if got := fmt.Sprint(page.Receipts); got != keys || page.Receipts == nil || page.Partial != (code == 5) {
		s.Errorf("%q: got %+v, want %s", flags, page, keys)
	}
	return page.Next
}

func TestReceiptsShowAndSeal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	p := launch(t, 1, servertest.File(t, servertest.Bank), s.journal)[0]
	seal := func(key string, more ...string) []string {
		return and(s.receipts("seal", key, "--caller", "local", "--purpose", "deposit", "--reason", "it gave up", "--by", "on-call"), more...)
	}
	deposit(p, "paid").Applied(`{"balance":1}`)
	s.prints(0, s.receipts("show", ` "paid"`), "applied: it happened", `{"balance":1}`)
	s.prints(0, s.receipts("show", "paid", "--json"), `"outcome": "applied"`, `"body": "{\"balance\":1}"`, `"request": null`)
	s.prints(1, s.receipts("show", "lost"), "not a final no")
	s.prints(0, s.receipts("list", "--key", "lost"), "not a final no")
	s.prints(0, s.receipts("show", "paid", "--caller", "locl", "--purpose", "deposit"), "absent", "in other scopes")

	s.prints(1, seal("paid", "--caller", "locl"), "nothing was sealed")
	s.prints(3, seal("paid"), "applied")
	s.prints(0, seal("lost"), "sealed: it did not happen", "on-call", "it gave up")
	deposit(p, "lost").Problem(410, "sealed", "use_new_key")
	s.prints(0, seal("paid", "--purpose", "open", "--force"), "sealed", "in other scopes")
	s.prints(1, s.receipts("show", "paid"), "several receipts", "deposit", "open")
	s.prints(0, s.receipts("show", "paid", "--purpose", "deposit"), "applied")
	s.lists(0, "[{paid} {lost}]", "--outcome", "Sealed")
}

func TestReceiptsListIsPagedAndInert(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const hostile = "\x1b[2J\u009b\u202e\nforged"
	store := s.withReceipts()
	store(3, "ada", "a", "1")
	store(2, "\u202eada", "b", hostile+"\xff")
	store(0, "ada", "c", "3")
	next := s.lists(0, "[{c} {b}]", "--limit", "2")
	s.prints(0, s.receipts("list", "--limit", "2"), "--before "+next)
	if next = s.lists(0, "[{a}]", "--limit", "2", "--before", next); next != "" {
		t.Errorf("the last page names another, %q", next)
	}
	s.lists(0, "[{b}]", "--since", "60h", "--until", "1d")
	s.lists(0, "[{c} {a}]", "--caller", "ada", "--purpose", "pay")
	s.prints(0, s.receipts("list", "--caller", "nobody"), "No receipts match.")
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"show", "b"}, {"show", "b", "--json"}} {
		if out := s.prints(0, s.receipts(args...), `\u202eada`); strings.ContainsAny(out, "\x1b\u009b\u202e") || strings.Contains(out, "\nforged") {
			t.Errorf("%q printed %q", args, out)
		}
	}
}

func TestReceiptsListNeverHidesAPartialSearch(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.withReceipts()(1, "rare", "old", "1")
	testdb.Exec(t, s.journal.Audit(t), fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
		INSERT INTO semel_receipts (created_ns, key, purpose, caller, outcome) SELECT %d + i, 'k' || i, 'pay', 'ada', 'applied' FROM n`, time.Now().UnixNano()))
	if stdout, stderr := finish(t, 5, nil, s.receipts("list", "--caller", "rare")...); stdout != "" || !strings.HasPrefix(stderr, "The search is not complete") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
	s.lists(0, "[{old}]", "--caller", "rare", "--before", s.lists(5, "[]", "--caller", "rare"))
	s.lists(0, "[{old}]", "--caller", "rare", "--search-all")
	s.prints(0, s.receipts("seal", "new", "--caller", "rare", "--purpose", "pay", "--reason", "it gave up"), "sealed")
}

func TestReceiptsPrune(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	key := dated.Key(time.Now().AddDate(0, 0, -100), func() float64 { return 0 })
	store := s.withReceipts()
	store(400, "ada", "ancient", "first")
	store(100, "ada", key, "second")
	store(60, "ada", "kept", "third")
	s.prints(2, s.receipts("prune"), "needs --retention")
	s.prints(2, s.receipts("prune", "--retention", "6m"), "minutes or months")
	s.prints(2, s.receipts("prune", "--retention", "90d", "--delete-undated", "30d"), "at least --retention")
	prune := s.receipts("prune", "--retention", "90d")
	s.prints(0, and(prune, "--dry-run", "--delete-undated", "365d"), "nothing was changed", "Undated")
	s.prints(0, s.receipts("show", "ancient"), "first")

	s.prints(0, and(prune, "--json"), `"deleted": 1`, `"undated": 0`, `"expired": 1`, `"dry_run": false`)
	s.prints(0, s.receipts("show", "ancient"), "applied", "not kept")
	s.prints(5, s.receipts("seal", key, "--caller", "ada", "--purpose", "pay", "--reason", "to learn"), "forgotten")
	s.prints(0, and(prune, "--delete-undated", "365d"), "can run again")
	s.lists(0, "[{kept}]")
	s.prints(0, s.receipts("show", "kept"), "third")
}

func TestOperatorsMistakesLeaveNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for message, args := range map[string][]string{
		"--key is empty":      s.receipts("list", "--key", ""),
		"is no time":          s.receipts("list", "--since", "3/4/2026"),
		"earlier than":        s.receipts("list", "--since", "1h", "--until", "2h"),
		"takes one KEY":       s.receipts("show", " "),
		"needs --caller":      s.receipts("seal", "k", "--reason", "why"),
		"seal needs --reason": s.receipts("seal", "k", "--caller", "ada", "--purpose", "pay"),
		"list needs --db":     {"receipts", "list"},
	} {
		s.prints(2, args, message)
	}
	folder, message := t.TempDir(), "there is no database"
	commands := [][]string{
		s.receipts("list"), s.receipts("show", "k"), s.receipts("prune", "--retention", "30d"),
		s.receipts("seal", "k", "--caller", "ada", "--purpose", "pay", "--reason", "why", "--force"),
		{"console", "--db", s.journal.Address, "--listen", "127.0.0.1:0"},
	}
	if s.journal.Postgres {
		message = "neither a ledger nor a journal"
	} else {
		folder = filepath.Dir(s.journal.Address)
		commands = append(commands, []string{"backup", "--db", s.journal.Address, filepath.Join(folder, "copy.db")})
	}
	for _, args := range commands {
		s.prints(1, args, message)
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the folder holds %v: %v", left, err)
	}
	s.prints(0, callTo(newProvider(t, replyWith(200, "ok")).URL, "one"))
	s.prints(1, s.receipts("list"), "a journal and no ledger")
}

func TestProgressIsForLongWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := startProgress(&out)
		for i := range 6 {
			p.report("step %d", i)
			time.Sleep(600 * time.Millisecond)
		}
		if out.String() != "step 2\nstep 4\n" {
			t.Errorf("got %q", &out)
		}
	})
}
