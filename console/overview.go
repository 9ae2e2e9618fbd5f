package console

import (
	"context"
	"slices"
	"time"

	"github.com/semel-go/semel/internal/inspect"
	"github.com/semel-go/semel/runner"
)

// period is a range that the plots can show.
type period struct {
	Name   string
	width  time.Duration
	bars   int
	layout string
}

var periods = []period{
	{"1h", time.Minute, 60, "15:04"},
	{"24h", 30 * time.Minute, 48, "15:04"},
	{"7d", 3 * time.Hour, 56, "Jan 2"},
	{"30d", 12 * time.Hour, 60, "Jan 2"},
}

const (
	// plottedCalls bounds the plot of calls, which no index orders by time.
	plottedCalls = 500
	shownStuck   = 5
)

type overviewPage struct {
	Periods         []period
	Period          period
	Stats           runner.Stats
	Stuck           []runner.Call
	Receipts, Calls plot
}

func (v *visit) overview(ctx context.Context) (_ view, err error) {
	p := overviewPage{Periods: periods, Period: periods[1]}
	if i := slices.IndexFunc(periods, func(p period) bool { return p.Name == v.param("period") }); i >= 0 {
		p.Period = periods[i]
	}
	if v.Ledger != nil {
		if p.Receipts, err = v.plotReceipts(ctx, p.Period); err != nil {
			return view{}, err
		}
	}
	if v.Journal != nil {
		if p.Stats, err = v.Journal.Stats(ctx); err == nil {
			p.Stuck, err = v.Journal.Calls(ctx, runner.CallFilter{Stuck: true, Limit: shownStuck})
		}
		if err == nil {
			p.Calls, err = v.plotCalls(ctx, p.Period)
		}
		if err != nil {
			return view{}, err
		}
	}
	return view{template: "overview", Title: "Overview", Section: "./", Data: p}, nil
}

func (v *visit) plotReceipts(ctx context.Context, p period) (plot, error) {
	buckets, err := v.Ledger.Count(ctx, v.Now, p.width, p.bars)
	if err != nil {
		return plot{}, err
	}
	columns := make([]column, len(buckets))
	for i, b := range buckets {
		columns[i] = column{b.Start, b.Counts[:], b.Estimated}
	}
	return plotOf("receipts", p, inspect.Outcomes[:], columns), nil
}

var callOutcomes = []runner.Outcome{runner.Applied, runner.Rejected, runner.Sealed, runner.Unsent, runner.Refused, runner.Unknown}

func (v *visit) plotCalls(ctx context.Context, p period) (plot, error) {
	calls, err := v.Journal.Calls(ctx, runner.CallFilter{Limit: plottedCalls})
	if err != nil {
		return plot{}, err
	}
	first := v.Now.Truncate(p.width).Add(-time.Duration(p.bars-1) * p.width)
	columns := make([]column, p.bars)
	for i := range columns {
		columns[i] = column{start: first.Add(time.Duration(i) * p.width), counts: make([]int64, len(callOutcomes))}
	}
	plotted := 0
	for _, c := range calls {
		if since, outcome := c.Events[0].Time.Sub(first), slices.Index(callOutcomes, c.Outcome); since >= 0 && outcome >= 0 {
			columns[min(int(since/p.width), p.bars-1)].counts[outcome]++
			plotted++
		}
	}
	result := plotOf("calls", p, callOutcomes, columns)
	if plotted == plottedCalls {
		result.OnlyNewest = plottedCalls
	}
	return result, nil
}
