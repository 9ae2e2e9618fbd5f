package sqlite

import (
	"regexp"
	"strings"
	"testing"

	modernc "modernc.org/sqlite"

	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// action is one thing that SQLite says that a statement does.
type action struct {
	code          modernc.AuthorizerActionCode
	first, second string
}

// witness returns a function that compiles a statement, and never runs it.
func witness(f *testing.F) func(sql string) (actions []action, compiles bool) {
	conn, err := (&modernc.Driver{}).Open(":memory:")
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = conn.Close() })
	table, err := conn.Prepare("CREATE TABLE a (b)")
	if err == nil {
		defer table.Close()
		_, err = table.Exec(nil) //nolint:staticcheck // It has no context to pass.
	}
	var seen []action
	if err == nil {
		err = conn.(modernc.AuthorizerRegisterer).RegisterAuthorizer(func(code modernc.AuthorizerActionCode, first, second, _, _ string) modernc.AuthorizerReturnCode {
			if seen = append(seen, action{code, first, second}); code == modernc.AuthPragma {
				return modernc.AuthorizerIgnore // It would take effect at once.
			}
			return modernc.AuthorizerOK
		})
	}
	if err != nil {
		f.Fatal(err)
	}
	return func(sql string) ([]action, bool) {
		seen = nil
		stmt, err := conn.Prepare(sql)
		if err != nil {
			return seen, false
		}
		defer stmt.Close()
		return seen, handleOf(stmt, "pstmt") != 0
	}
}

// fraction matches a number of which SQLite's pragmas, like readPragma, take only the start.
var fraction = regexp.MustCompile(`^-?[\d_]*(\.|e[+-])`)

// FuzzClassify holds what is read from a statement's text against SQLite's authorizer.
func FuzzClassify(f *testing.F) {
	for _, sql := range []string{
		"BEGIN IMMEDIATE", "/**/ end transaction", "COMMIT", "ROLLBACK TRANSACTION", "EXPLAIN COMMIT", "rollback to savepoint 'Semel_Handler'",
		"SAVEPOINT [semel_handler]", "RELEASE semel_handler", "ROLLBACK TRANSACTION semel_handler TO semel_handler",
		"ATTACH 'x' AS y", "DETACH y", "DROP TABLE a", "CREATE INDEX i ON a (b)", "ALTER TABLE a ADD c",
		"WITH c AS (SELECT 1) INSERT INTO a SELECT * FROM c", "UPDATE a SET b = changes ()", `SELECT "last_insert_rowid"()`,
		`EXPLAIN PRAGMA main."Synchronous"(0)`, "PRAGMA synchronous = ''", "PRAGMA synchronous = OFF junk", "PRAGMA foreign_keys", "PRAGMA a.0",
		"PRAGMA foreign_keys == ON", "PRAGMA foreign_keys = +1", "PRAGMA cache_size = - 2",
	} {
		f.Add(sql)
	}
	compile := witness(f)
	f.Fuzz(func(t *testing.T, script string) {
		sql, _ := sqltext.Cut(script)
		if strings.Contains(sql, "\x00") { // prepare refuses it.
			return
		}
		s := classify(sql)
		if s.kind == savepoint {
			sql = renameSavepoint(sql)
		}
		actions, compiles := compile(sql)
		for _, a := range actions {
			// A pragma has set its value even if a syntax error follows.
			if (compiles || a.code == modernc.AuthPragma && a.second != "") && !s.accountsFor(a) {
				t.Errorf("%q is read as %+v, and SQLite reports %+v", sql, s, a)
			}
		}
	})
}

func (s statement) accountsFor(a action) bool {
	if a.code == modernc.AuthPragma {
		// The authorizer cannot tell an empty value from none.
		sameValue := s.value == strings.ToLower(a.second) || a.second == "" || s.value != "" && fraction.MatchString(strings.ToLower(a.second))
		return s.kind == pragma && s.name == strings.ToLower(a.first) && sameValue
	}
	if _, explained := (&sqltext.Scanner{SQL: s.sql}).Verb(); explained {
		return s.kind == query || s.kind == pragma
	}
	switch a.code {
	case modernc.AuthTransaction:
		return s.kind == map[string]kind{"BEGIN": begin, "COMMIT": commit, "ROLLBACK": rollback}[a.first]
	case modernc.AuthSavepoint:
		return s.kind == savepoint && !strings.EqualFold(a.second, store.Savepoint)
	case modernc.AuthAttach, modernc.AuthDetach:
		return s.kind == bare
	case modernc.AuthCreateTable, modernc.AuthCreateIndex, modernc.AuthCreateView, modernc.AuthCreateTrigger, modernc.AuthAlterTable, modernc.AuthDropTable:
		return s.kind == schema
	case modernc.AuthInsert, modernc.AuthUpdate, modernc.AuthDelete:
		return s.kind == write || s.kind == query || s.kind == schema || s.kind == bare
	case modernc.AuthFunction:
		return a.second != "changes" && a.second != "last_insert_rowid" || asksForLastWrite(s.sql)
	}
	return true
}
