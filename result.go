package semel

import (
	"encoding/json"
	"errors"
)

// answer is what a handler said, in the form that is stored.
type answer struct {
	outcome Outcome
	result  []byte
	// undo is set if the handler's writes must go.
	undo bool
}

// answerOf returns an error only if the handler failed.
func answerOf(result []byte, err error) (answer, error) {
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		if rejection == nil {
			return answer{}, errors.New("the handler returned a nil *semel.Rejection as its error")
		}
		result, err = json.Marshal(rejection)
		return answer{Rejected, result, !rejection.KeepWrites}, err
	}
	if result == nil {
		result = []byte{} // NULL means expired.
	}
	return answer{outcome: Applied, result: result}, err
}
