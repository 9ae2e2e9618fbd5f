// Package check tests any HTTP API for retry safety, by counting the effects of real
// writes under real faults.
package check

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"math/big"
	"net"
	"runtime"

	"github.com/semel-go/semel/internal/printable"
)

// Options are what the file must not decide.
type Options struct {
	// AllowRemote permits a host other than loopback.
	AllowRemote bool
	// Progress, if set, hears of each check as it begins.
	Progress func(number, total int, name string)

	// Tests replace the network and the trusted certificates.
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	roots *x509.CertPool
}

// run is what the checks share.
type run struct {
	credentials
	file   *File
	target *target
	server *server // Nil without a start command.
	// unit is what one write of the first caller adds to the count.
	unit      *big.Rat
	revisions []Revision
}

// Run makes real writes, and starts and kills the server if the file says how. A server
// that cannot be reached or observed gives an inconclusive report, and no error.
func Run(ctx context.Context, f *File, options Options) (_ *Report, err error) {
	r := &run{file: f, revisions: []Revision{}}
	if r.target, err = newTarget(f, options); err != nil {
		return nil, err
	}
	if r.credentials, err = f.credentials(); err != nil {
		return nil, err
	}
	if f.Start != "" {
		r.server = &server{run: r}
		defer r.server.stop(ctx)
		if err := r.server.start(ctx); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	report := r.audit(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return report, nil
}

func (r *run) audit(ctx context.Context) *Report {
	report := &Report{
		Verdict: Pass, URL: printable.Text(r.file.URL), NotShown: r.file.notShown(),
		Go: runtime.Version(), Database: printable.Text(cmp.Or(r.file.Database, "unknown")),
	}
	report.Calibration = r.play(ctx, check{name: "calibration", play: func(p *probe) string {
		r.unit = p.calibrate(p.first)
		return "one write moves the count by " + decimal(r.unit)
	}})
	wanted := r.file.wanted()
	for i, c := range wanted {
		result := Result{Name: c.name, Verdict: Inconclusive, Reason: "not run, since effects cannot be counted"}
		if r.unit != nil && ctx.Err() == nil {
			if r.target.Progress != nil {
				r.target.Progress(i+1, len(wanted), c.name)
			}
			result = r.play(ctx, c)
		}
		report.Checks, report.Verdict = append(report.Checks, result), report.Verdict.And(result.Verdict)
	}
	report.Revisions = r.revisions
	return report
}

func (f *File) notShown() []string {
	limits := []string{
		fmt.Sprintf("Effects that the count does not reflect, or that come after it has stood still for %v.", f.Quiet),
		"Races and crash windows that this run did not happen to hit.",
		"Other operations, several nodes, power loss, and retries after the server's keys expire.",
	}
	for _, name := range f.Skip {
		limits = append(limits, "The check "+name+", which the file skips.")
	}
	return limits
}
