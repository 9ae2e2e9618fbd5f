package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// result is what one contender measured in one setting.
type result struct {
	name string
	series
	reads      series
	pruneRates []float64
	// startup and peakMiB are zero unless it has a server.
	startup time.Duration
	peakMiB int
}

func (s series) rate() float64 { return quantile(s.rates, 0.5) }

func (s series) refusedShare() string { return percent(s.refused, s.refused+len(s.latencies)) }

// times returns the ratio to a peer's rate, or nothing if the peer is r or did not run.
func (r result) times(peer string, all []result) string {
	i := slices.IndexFunc(all, func(other result) bool { return other.name == peer })
	if i < 0 || r.name == peer {
		return ""
	}
	return rounded(r.rate() / all[i].rate())
}

// cell has all figures of a result, as the survey shows them.
func (r result) cell(all []result) string {
	text := grouped(r.rate())
	if ratio := r.times(byHandName, all); ratio != "" {
		text += " (" + ratio + "×)"
	}
	text += ", " + spread(r.latencies)
	if r.peakMiB > 0 {
		text += fmt.Sprintf(", %d MiB", r.peakMiB)
	}
	if r.refused > 0 {
		text += ", " + r.refusedShare() + " refused"
	}
	if len(r.reads.latencies) > 0 {
		text += "; reads " + grouped(r.reads.rate()) + ", " + spread(r.reads.latencies)
	}
	if r.pruneRates != nil {
		text += "; prunes " + grouped(quantile(r.pruneRates, 0.5))
	}
	return text
}

// spread returns p50 and p99.
func spread(latencies []float64) string {
	if len(latencies) == 0 {
		return ""
	}
	return rounded(quantile(latencies, 0.5)) + "/" + rounded(quantile(latencies, 0.99)) + " ms"
}

// grouped returns a whole number with commas.
func grouped(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// rounded keeps two digits at least.
func rounded(x float64) string {
	switch {
	case x < 1:
		return fmt.Sprintf("%.2f", x)
	case x < 10:
		return fmt.Sprintf("%.1f", x)
	}
	return grouped(x)
}

func percent(part, whole int) string {
	return fmt.Sprintf("%v%%", math.Round(1000*float64(part)/float64(whole))/10)
}

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
