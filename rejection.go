package semel

import "encoding/json"

// Rejection is a final no. A handler returns one as its error; its writes are undone,
// unless KeepWrites is set, and the rejection is saved, so a delayed twin cannot succeed after
// the caller heard it.
type Rejection struct {
	// Code is for programs, such as "out_of_stock".
	Code string `json:"code"`
	// Detail is for people.
	Detail string `json:"detail,omitempty"`
	// Conflict is set by Guard.
	Conflict *Conflict `json:"conflict,omitempty"`
	// Data is anything else that the caller should get, as JSON.
	Data json.RawMessage `json:"data,omitempty"`
	// KeepWrites commits the handler's writes with the rejection, such as the row of a
	// declined charge. It is not stored.
	KeepWrites bool `json:"-"`
}

// Reject returns a *Rejection.
func Reject(code, detail string) error { return &Rejection{Code: code, Detail: detail} }

func (r *Rejection) Error() string {
	if r.Detail == "" {
		return "semel: rejected: " + r.Code
	}
	return "semel: rejected: " + r.Code + ": " + r.Detail
}
