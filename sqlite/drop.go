package sqlite

import (
	"fmt"
	"strings"

	"github.com/semel-go/semel/internal/sqltext"
	"github.com/semel-go/semel/internal/store"
)

// checkDrop refuses a DROP TABLE that would delete or change rows of other tables. Migration
// tools rebuild a table that way, and count on foreign keys being off, as other drivers have them.
func (n *native) checkDrop(sql string) error {
	if scanner := (sqltext.Scanner{SQL: sql}); !scanner.Next().Is("DROP") || !scanner.Next().Is("TABLE") {
		return nil
	}
	tokens := sqltext.Scanner{SQL: sql}.All()
	table := tokens[len(tokens)-2].Unquoted()
	var children [][2]string
	if err := n.send(`SELECT child.name, key."from" FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS key
		WHERE child.type = 'table' AND child.name <> key."table" COLLATE NOCASE AND key.on_delete NOT IN ('NO ACTION', 'RESTRICT')
		AND lower(key."table") = lower(?1)`, &store.Statement{Args: []any{table}, Each: func(r store.Row) error {
		children = append(children, [2]string{r.Text(0), r.Text(1)})
		return nil
	}}); err != nil {
		return err
	}
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	for _, child := range children {
		if row, err := n.firstRow("SELECT 1 FROM " + quote(child[0]) + " WHERE " + quote(child[1]) + " IS NOT NULL"); err != nil {
			return err
		} else if row != nil {
			return fmt.Errorf("sqlite: dropping %q would delete or change rows of %q: to rebuild it, run PRAGMA foreign_keys = OFF first; to lose them, delete its rows first", table, child[0])
		}
	}
	return nil
}
