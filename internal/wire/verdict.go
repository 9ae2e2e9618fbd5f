package wire

import (
	"errors"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// IsSemels reports a problem that a Semel receiver wrote.
func (p *Problem) IsSemels() bool { return strings.HasPrefix(p.Type, "urn:semel:") }

// Verdict returns what an answer with this problem and outcome proves to its sender: nil for
// applied, a *semel.Rejection or a *runner.Failure.
func (p *Problem) Verdict(outcome semel.Outcome) error {
	failure := &runner.Failure{Code: p.Code, Err: errors.New(p.Detail), Data: p.Data}
	switch own := p.IsSemels(); {
	case outcome == semel.Applied && own && p.Code == ResultExpired.Code:
		failure.Verdict = runner.ResultLost
	case outcome == semel.Applied:
		return nil
	case outcome == semel.Rejected:
		return &semel.Rejection{Code: p.Code, Detail: p.Detail, Conflict: p.Conflict, Data: p.Data}
	case outcome == semel.Sealed:
		failure.Verdict = runner.KeySealed
	case outcome != "", own && p.Code == KeyMismatch.Code:
		failure.Verdict = runner.Unanswerable
	case own && p.Next == FixRequest:
		failure.Verdict = runner.Denied
	}
	return failure
}
