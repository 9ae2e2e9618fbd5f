package check

import "encoding/xml"

// Verdict is what a check found. What could not be observed never passes.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// And returns the verdict on two things together: the worse one.
func (v Verdict) And(other Verdict) Verdict {
	if v == Pass || other == Fail {
		return other
	}
	return v
}

// Report is the evidence of a run. Its text is printable and holds no credentials.
type Report struct {
	XMLName xml.Name `json:"-" xml:"audit"`
	Verdict Verdict  `json:"verdict" xml:"verdict,attr"`
	URL     string   `json:"url" xml:"url,attr"`
	Go      string   `json:"go" xml:"go,attr"`
	// Database is as the file states it, since HTTP does not show it.
	Database string `json:"database" xml:"database,attr"`
	// Calibration shows that effects can be counted. Unless it passes, no check is run.
	Calibration Result     `json:"calibration" xml:"calibration"`
	Checks      []Result   `json:"checks" xml:"check"`
	Revisions   []Revision `json:"revisions" xml:"revision"`
	NotShown    []string   `json:"not_shown" xml:"notShown"`
}

// Result is one check's verdict and what lies behind it.
type Result struct {
	Name    string  `json:"name" xml:"name,attr"`
	Verdict Verdict `json:"verdict" xml:"verdict,attr"`
	Reason  string  `json:"reason" xml:"reason"`
	// Cause and Cure are the usual ones, for a failure.
	Cause string `json:"cause,omitempty" xml:"cause,omitempty"`
	Cure  string `json:"cure,omitempty" xml:"cure,omitempty"`
	Steps []Step `json:"steps,omitempty" xml:"step"`
}

// Step is an attempt, an observed value, or something done to the server.
type Step struct {
	What    string `json:"what" xml:"what,attr"`
	Request string `json:"request,omitempty" xml:"request,attr,omitempty"`
	Key     string `json:"key,omitempty" xml:"key,attr,omitempty"`
	Body    string `json:"body,omitempty" xml:"body,omitempty"`
	Status  int    `json:"status,omitempty" xml:"status,attr,omitempty"`
	Answer  string `json:"answer,omitempty" xml:"answer,omitempty"`
	Error   string `json:"error,omitempty" xml:"error,omitempty"`
	// Value is the count or the version.
	Value string `json:"value,omitempty" xml:"value,attr,omitempty"`
}

// Revision is the server's decision on a versioned write under a new key.
type Revision struct {
	Expected         string `json:"expected" xml:"expected,attr"`
	Current          string `json:"current" xml:"current,attr"`
	MutationAccepted bool   `json:"mutation_accepted" xml:"mutationAccepted,attr"`
}
