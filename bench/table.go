package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// table is printed as Markdown. Rows and columns stand in the order in which they were first set.
type table struct {
	rows    []rowName
	columns []string
	cells   map[rowName]map[string]string
}

type rowName struct{ setting, contender string }

// row returns the function that sets a row's cells.
func (t *table) row(setting, contender string) func(column, cell string) {
	name := rowName{setting, contender}
	if t.cells == nil {
		t.cells = map[rowName]map[string]string{}
	}
	if t.cells[name] == nil {
		t.rows, t.cells[name] = append(t.rows, name), map[string]string{}
	}
	return func(column, cell string) {
		if !slices.Contains(t.columns, column) {
			t.columns = append(t.columns, column)
		}
		t.cells[name][column] = cell
	}
}

func (t *table) print(title string) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Printf("\n### %s\n\n", title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	line := func(cells []string) { fmt.Fprintf(w, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	line(append([]string{"Setting", "Contender"}, t.columns...))
	line(append([]string{"---", "---"}, slices.Repeat([]string{"--:"}, len(t.columns))...))
	for i, name := range t.rows {
		cells := []string{name.setting, strings.ReplaceAll(name.contender, "*", `\*`)}
		if i > 0 && name.setting == t.rows[i-1].setting {
			cells[0] = ""
		}
		for _, column := range t.columns {
			cells = append(cells, t.cells[name][column])
		}
		line(cells)
	}
	_ = w.Flush() // There is nowhere else to print.
}
