package main

import (
	"fmt"
	"math"

	"github.com/semel-go/semel/internal/printable"
)

// table is rows of anybody's text. Each row prints as one line, so that a key can be copied
// and a line found with grep.
type table [][]string

// maxCell is how many characters of a cell are shown. --json has them all.
const maxCell = 400

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// field adds a label and its value, unless that is empty.
func (t *table) field(label, value string) {
	if value != "" {
		t.add(label, value)
	}
}

func (t table) String() string {
	if len(t) == 0 {
		return ""
	}
	rows := make([][]string, len(t))
	for i, row := range t {
		for _, cell := range row {
			if short := fmt.Sprintf("%.*s", maxCell, cell); short != cell {
				cell = short + "…"
			}
			rows[i] = append(rows[i], printable.Text(cell))
		}
	}
	var p page
	widths := fitColumns(rows, math.MaxInt32)
	for _, row := range rows {
		p.row(row, widths, columnGap)
	}
	return p.String()
}
