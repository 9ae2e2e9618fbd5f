package console

import (
	"errors"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
)

// problem is a failure in words for the operator.
type problem struct {
	status        int
	Title, Detail string
}

func (p *problem) Error() string { return p.Detail }

func notFound(detail string) error { return &problem{http.StatusNotFound, "Not found", detail} }

func badInput(detail string) error { return &problem{http.StatusBadRequest, "Check the input", detail} }

var (
	errNoLedger  = notFound("This database has no ledger, so it holds no receipts.")
	errNoJournal = notFound("This database has no journal, so it holds no calls or tasks.")
)

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	for _, known := range []struct {
		err    error
		status int
		title  string
	}{
		{semel.ErrInvalid, http.StatusBadRequest, "Check the input"},
		{semel.ErrInvalidKey, http.StatusBadRequest, "Check the key"},
		{runner.ErrNotFound, http.StatusNotFound, "Not in the journal"},
		{runner.ErrState, http.StatusConflict, "Not possible now"},
		{semel.ErrInProgress, http.StatusConflict, "Still in progress, so nothing was sealed"},
	} {
		if errors.Is(err, known.err) {
			return &problem{known.status, known.title, sentence(strings.TrimPrefix(strings.TrimPrefix(err.Error(), known.err.Error()+": "), "semel: "))}
		}
	}
	return &problem{http.StatusServiceUnavailable, "No answer from the database", sentence(err.Error()) + " This says nothing of any outcome. Look again in a moment."}
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}
