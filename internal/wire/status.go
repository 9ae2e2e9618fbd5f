package wire

import (
	"net/http"

	"github.com/semel-go/semel"
)

// The failures of If-Match. Behind middleware they are saved, so the next try needs a new key.
var (
	PreconditionRequired = Kind{http.StatusPreconditionRequired, "precondition_required", UseNewKey}
	PreconditionFailed   = Kind{http.StatusPreconditionFailed, "precondition_failed", UseNewKey}
)

// OutcomeOf returns what a handler's status decides, or "" if a retry may fare better.
func OutcomeOf(status int) semel.Outcome {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return ""
	case http.StatusSeeOther:
		return semel.Applied
	}
	switch status / 100 {
	case 2:
		return semel.Applied
	case 4:
		return semel.Rejected
	}
	return ""
}
