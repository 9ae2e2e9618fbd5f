package console

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// column counts each outcome in one stretch of time.
type column struct {
	start     time.Time
	counts    []int64
	estimated bool
}

// plot is a chart of stacked bars. Its lengths are percentages, so it fits any width and its
// labels keep their size.
type plot struct {
	// Of is the route that lists what it counts.
	Of     string
	Bars   []bar
	Ticks  []tick
	Series []series
	Total  int64
	// Top and Middle label the grid.
	Top, Middle int64
	Estimated   bool
	// OnlyNewest is the number of rows plotted, if older ones are left out.
	OnlyNewest int64
}

type bar struct {
	X, Width  percent
	Parts     []part
	Title     string
	Estimated bool
}

type part struct {
	Outcome   string
	Y, Height percent
}

type tick struct {
	X     percent
	Label string
}

type series struct {
	Outcome string
	Total   int64
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// thinnest keeps one rejection among thousands visible.
const thinnest percent = 1

func plotOf[Outcome ~string](of string, p period, outcomes []Outcome, columns []column) plot {
	result := plot{Of: of, Series: make([]series, len(outcomes))}
	var tallest int64
	for _, c := range columns {
		var sum int64
		for i, count := range c.counts {
			result.Series[i] = series{string(outcomes[i]), result.Series[i].Total + count}
			sum += count
		}
		tallest, result.Total, result.Estimated = max(tallest, sum), result.Total+sum, result.Estimated || c.estimated
	}
	result.Middle = roundUp((tallest + 1) / 2)
	result.Top = 2 * result.Middle

	step := 100 / percent(len(columns))
	for i, c := range columns {
		b := bar{X: (percent(i) + 0.12) * step, Width: 0.76 * step, Estimated: c.estimated}
		y, counts := percent(100), []string{}
		for j, count := range c.counts {
			if count > 0 {
				height := max(thinnest, 100*percent(count)/percent(result.Top))
				y -= height
				b.Parts = append(b.Parts, part{string(outcomes[j]), y, height})
				counts = append(counts, number(count)+" "+words(outcomes[j]))
			}
		}
		if b.Title = c.start.Format("Jan 2 15:04 UTC: ") + strings.Join(counts, ", "); c.estimated {
			b.Title += " (estimated)"
		}
		if b.Parts != nil {
			result.Bars = append(result.Bars, b)
		}
		if every := len(columns) / 4; i%every == every/2 {
			result.Ticks = append(result.Ticks, tick{(percent(i) + 0.5) * step, c.start.Format(p.layout)})
		}
	}
	return result
}

// roundUp returns the least number from n on that has one significant digit, and is not 0.
func roundUp(n int64) int64 {
	n = max(n, 1)
	unit := int64(math.Pow10(int(math.Log10(float64(n)))))
	return (n + unit - 1) / unit * unit
}
