package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/semel-go/semel/internal/printable"
)

const (
	defaultWidth = 80
	minWidth     = 24
	columnGap    = "  "
)

func terminalWidth() int {
	width, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	if width <= 0 {
		width, _, _ = term.GetSize(int(os.Stdout.Fd()))
	}
	if width <= 0 {
		return defaultWidth
	}
	return max(width, minWidth)
}

// page is text whose lines fit a width.
type page struct {
	strings.Builder
	width int
}

// paragraph hangs text from a label.
func (p *page) paragraph(label, text string) {
	p.row([]string{label, text}, []int{len(label), p.width - len(label)}, "")
}

// fitColumns gives each column what it needs, and narrows the widest until all fit.
func fitColumns(rows [][]string, total int) []int {
	widths := make([]int, len(rows[0]))
	excess := len(columnGap)*(len(widths)-1) - total
	for i := range widths {
		for _, row := range rows {
			for _, line := range wrap(row[i], total) {
				widths[i] = max(widths[i], utf8.RuneCountInString(line))
			}
		}
		excess += widths[i]
	}
	for range excess {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

func (p *page) row(cells []string, widths []int, gap string) {
	columns, height := make([][]string, len(cells)), 0
	for i, cell := range cells {
		columns[i] = wrap(cell, widths[i])
		height = max(height, len(columns[i]))
	}
	for y := range height {
		line := ""
		for i, column := range columns {
			part := ""
			if y < len(column) {
				part = column[y]
			}
			line += fmt.Sprintf("%-*s%s", widths[i], part, gap)
		}
		p.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

// wrap keeps a text's own line breaks, and adds more.
func wrap(text string, width int) (lines []string) {
	for own := range strings.Lines(text) {
		for rest := []rune(printable.Text(strings.TrimSuffix(own, "\n"))); len(rest) > 0; {
			var line []rune
			line, rest = breakLine(rest, width)
			lines = append(lines, string(line))
		}
	}
	return lines
}

// breakLine splits text at the last space, comma or colon that fits, or else inside a word.
func breakLine(text []rune, width int) (line, rest []rune) {
	if len(text) <= width {
		return text, nil
	}
	for i := width; i > 0; i-- {
		if text[i] == ' ' {
			return text[:i], text[i+1:]
		}
		if text[i-1] == ',' || text[i-1] == ':' {
			return text[:i], text[i:]
		}
	}
	return text[:width], text[width:]
}
