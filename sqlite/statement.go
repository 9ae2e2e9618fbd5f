package sqlite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// kind says where a statement may run. It is read from the text, because a pragma takes
// effect as soon as SQLite compiles it, and an authorizer does not see cached statements.
type kind int

const (
	// query may read or write: SQLite's own verdict decides.
	query kind = iota
	write
	schema
	begin
	commit
	rollback
	savepoint
	pragma
	// bare cannot run inside a transaction.
	bare
)

var verbs = []struct {
	word string
	kind kind
}{
	{"SELECT", query}, {"UPDATE", write}, {"INSERT", write}, {"DELETE", write}, {"REPLACE", write},
	{"SAVEPOINT", savepoint}, {"RELEASE", savepoint}, {"BEGIN", begin}, {"COMMIT", commit}, {"END", commit}, {"ROLLBACK", rollback},
	{"CREATE", schema}, {"DROP", schema}, {"ALTER", schema}, {"REINDEX", schema}, {"ANALYZE", schema},
	{"PRAGMA", pragma}, {"VACUUM", bare}, {"ATTACH", bare}, {"DETACH", bare},
}

// statement is one statement, classified.
type statement struct {
	sql  string
	kind kind
	// name and value are a pragma's, in lower case.
	name, value string
}

func classify(sql string) statement {
	s := statement{sql: sql}
	scanner := sqltext.Scanner{SQL: sql}
	verb, explained := scanner.Verb()
	for _, v := range verbs {
		if verb.Is(v.word) {
			s.kind = v.kind
			break
		}
	}
	switch {
	case s.kind == pragma:
		s.name, s.value = readPragma(&scanner)
	case explained:
		s.kind = query
	case s.kind == rollback:
		for t := scanner.Next(); t.Kind != sqltext.End; t = scanner.Next() {
			if t.Is("TO") {
				s.kind = savepoint
			}
		}
	}
	return s
}

// renameSavepoint keeps a statement from hiding or releasing its member's own savepoint.
// An operation inside a caller's transaction sets one of the same name, and a rollback of
// the member would stop there and leave the rest to be committed with the group.
func renameSavepoint(sql string) string {
	var name sqltext.Token // It is the last word. An earlier one may name the transaction.
	scanner := sqltext.Scanner{SQL: sql}
	for t := scanner.Next(); t.Kind != sqltext.End; t = scanner.Next() {
		name = t
	}
	if strings.EqualFold(name.Unquoted(), store.Savepoint) {
		return sql[:name.Pos] + store.Savepoint + "_nested" + sql[name.Pos+len(name.Text):]
	}
	return sql
}

// readPragma reads "[schema.]name", then "= value" or "(value)" if there is one.
func readPragma(scanner *sqltext.Scanner) (name, value string) {
	name = scanner.Next().Name()
	if scanner.Next().Is(".") {
		name = scanner.Next().Name()
		scanner.Next()
	}
	t := scanner.Next()
	for t.Is("=") || t.Is("+") { // SQLite reads == as =, and +1 as 1.
		t = scanner.Next()
	}
	if t.Is("-") {
		return name, "-" + scanner.Next().Name()
	}
	return name, cmp.Or(t.Name(), t.Text) // '' is a value too: for synchronous, it means NORMAL.
}

// fixedPragmas holds the settings that the guarantees rest on, with their allowed values.
var fixedPragmas = map[string][]string{
	"synchronous":          {"full", "2", "extra", "3"},
	"journal_mode":         {"wal"},
	"locking_mode":         {"normal"},
	"fullfsync":            on,
	"checkpoint_fullfsync": on,
	"wal_autocheckpoint":   {"0"},
	"query_only":           {"off", "0", "false", "no"},
}

var on = []string{"on", "1", "true", "yes"}

// harmlessPragmas take a value and still leave nothing behind for a neighbour to meet.
var harmlessPragmas = []string{
	"table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list",
	"foreign_key_check", "integrity_check", "quick_check", "user_version", "application_id", "defer_foreign_keys",
}

// checkPragma refuses a pragma that would weaken durability.
func (s statement) checkPragma() error {
	if allowed, fixed := fixedPragmas[s.name]; fixed && s.value != "" && !slices.Contains(allowed, s.value) {
		return fmt.Errorf("sqlite: PRAGMA %s stays at %s, which durable shared commits depend on", s.name, allowed[0])
	}
	return nil
}

// changesConnection reports a pragma whose effect would outlive its transaction.
func (s statement) changesConnection() bool {
	return s.value != "" && !slices.Contains(harmlessPragmas, s.name)
}

// asksForLastWrite reports a call of a function that only the writer can answer.
func asksForLastWrite(sql string) bool {
	scanner := sqltext.Scanner{SQL: sql}
	var last sqltext.Token
	for t := scanner.Next(); t.Kind != sqltext.End; last, t = t, scanner.Next() {
		if t.Is("(") && (last.Name() == "last_insert_rowid" || last.Name() == "changes") {
			return true
		}
	}
	return false
}
