package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/semel-go/semel/internal/check"
)

// Below minTableWidth, columns would hold a word or two a line.
const minTableWidth = 72

func (e *explanation) text(width int) string {
	p, checks := &page{width: width}, map[check.Verdict]int{}
	for _, s := range e.Scenarios {
		p.paragraph("", s.Name+": "+s.Summary)
		p.WriteString("\n")
		p.steps(s.Steps)
		for _, c := range s.Checks {
			checks[c.Verdict]++
			if p.paragraph(string(c.Verdict)+"  ", c.Name); c.Verdict == check.Fail {
				p.paragraph("      got   ", c.Got)
				p.paragraph("      want  ", c.Want)
			}
		}
		if s.Error != "" {
			p.paragraph("", "inconclusive: "+s.Error)
		}
		p.WriteString("\n")
	}
	p.paragraph("", "This run does not show:")
	for _, limit := range e.NotShown {
		p.paragraph("  - ", limit)
	}
	p.WriteString("\n")
	p.paragraph("", fmt.Sprintf("Verdict: %s (%d checks passed, %d failed; %s, %s)", e.Verdict, checks[check.Pass], checks[check.Fail], e.Database, e.Go))
	return p.String()
}

func (p *page) steps(steps []playedStep) {
	rows := [][]string{{"#", "Caller", "Service", "Data", "Receipts"}}
	for i, s := range steps {
		rows = append(rows, []string{strconv.Itoa(i + 1), s.Caller, s.Service, s.Data, s.Receipts})
	}
	if p.width < minTableWidth {
		p.stack(rows[0], rows[1:])
		return
	}
	widths := fitColumns(rows, p.width)
	var rules []string
	for _, width := range widths {
		rules = append(rules, strings.Repeat("-", width))
	}
	for _, row := range slices.Insert(rows, 1, rules) {
		p.row(row, widths, columnGap)
	}
	p.WriteString("\n")
}

func (p *page) stack(headings []string, rows [][]string) {
	for _, row := range rows {
		p.paragraph("", "Step "+row[0])
		for i := 1; i < len(row); i++ {
			if row[i] != "" {
				p.paragraph(fmt.Sprintf("  %-10s", headings[i]), row[i])
			}
		}
		p.WriteString("\n")
	}
}
