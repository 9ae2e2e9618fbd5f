package semelhttp

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
)

// ETag returns the strong entity tag of a version.
func ETag(version int64) string { return `"` + strconv.FormatInt(version, 10) + `"` }

// IfMatch returns the version in the request's If-Match, to be given to semel.Guard. Its
// error, passed to Error, is a 428 if the header is missing or names no one version, and a
// 412 if its tag is weak or not from ETag, since that can never match.
func IfMatch(r *http.Request) (version int64, err error) {
	tag := strings.TrimSpace(strings.Join(r.Header.Values("If-Match"), ","))
	if tag == "" || tag == "*" || strings.Contains(tag, ",") {
		return 0, wire.PreconditionRequired.New("If-Match must hold the one ETag that you read")
	}
	if version, err = strconv.ParseInt(strings.Trim(tag, `"`), 10, 64); err != nil || tag != ETag(version) {
		return 0, wire.PreconditionFailed.New("If-Match holds %.80q, which is no strong ETag of this resource; send it as it came, with its quotes", tag)
	}
	return version, nil
}

// problemFor is wire.Explain, with a stale version under If-Match as a failed precondition.
func problemFor(r *http.Request, log *slog.Logger, purpose string, err error) *wire.Problem {
	if rejection, ok := errors.AsType[*semel.Rejection](err); ok && rejection.Conflict != nil && r.Header["If-Match"] != nil {
		return wire.Rejected(http.StatusPreconditionFailed, rejection)
	}
	return wire.Explain(r.Context(), log, purpose, err)
}
