package check

import (
	"fmt"
	"strings"
)

// Text is the report for people. It has the steps of passed checks only if verbose is set.
func (r *Report) Text(verbose bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Retry safety of %s\n\n", r.URL)
	r.Calibration.writeTo(&out, verbose)
	tally := map[Verdict]int{}
	for _, c := range r.Checks {
		c.writeTo(&out, verbose)
		tally[c.Verdict]++
	}
	out.WriteString("\nThis run does not show:\n")
	for _, limit := range r.NotShown {
		fmt.Fprintf(&out, "  - %s\n", limit)
	}
	fmt.Fprintf(&out, "\nVerdict: %s (%d passed, %d failed, %d inconclusive)\n", r.Verdict, tally[Pass], tally[Fail], tally[Inconclusive])
	return out.String()
}

func (r Result) writeTo(out *strings.Builder, verbose bool) {
	fmt.Fprintf(out, "%-12s  %-18s  %s\n", r.Verdict, r.Name, r.Reason)
	if len(r.Steps) == 0 || r.Verdict == Pass && !verbose {
		return
	}
	for i, repeats := 0, 0; i < len(r.Steps); i++ {
		if repeats++; i+1 < len(r.Steps) && r.Steps[i+1] == r.Steps[i] {
			continue
		}
		out.WriteString("    ")
		if repeats > 1 {
			fmt.Fprintf(out, "%d × ", repeats)
		}
		fmt.Fprintln(out, r.Steps[i].text())
		repeats = 0
	}
	if r.Verdict == Fail {
		fmt.Fprintf(out, "    Usual cause: %s\n    Cure: %s\n", r.Cause, r.Cure)
	}
	out.WriteString("\n")
}

func (s Step) text() string {
	if s.Value != "" {
		return s.What + ": " + s.Value
	}
	line := s.What
	if s.Request != "" {
		line += strings.TrimRight(": "+s.Request+" "+s.Body, " ")
	}
	if s.Key != "" {
		line += fmt.Sprintf(" (key %.8s)", s.Key)
	}
	switch {
	case s.Error != "":
		line += "\n      -> no answer: " + s.Error
	case s.Status != 0:
		line += strings.TrimRight(fmt.Sprintf("\n      -> %d %s", s.Status, s.Answer), " ")
	}
	return line
}
