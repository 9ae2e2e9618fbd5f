package httpcall

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/semel-go/semel/runner"
)

// Headers are those that one run was given. No error repeats a value, nor a variable's name,
// which may be a secret that the shell has put in its place.
type Headers struct {
	// Variables maps each name to the variable that holds its value, or to "".
	Variables map[string]string
	// Values holds those that were given directly.
	Values map[string]string
}

const (
	maxHeaders     = 32
	maxHeaderValue = 16 << 10
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// net/http sets these itself, whatever it is given.
	transportHeaders = []string{"Content-Length", "Transfer-Encoding", "Trailer"}
)

// ParseHeaders reads the texts of --header and of --header-env.
func ParseHeaders(direct, fromEnv []string) (Headers, error) {
	h := Headers{Variables: map[string]string{}, Values: map[string]string{}}
	if len(direct)+len(fromEnv) > maxHeaders {
		return h, fmt.Errorf("a call has %d headers at most", maxHeaders)
	}
	for i, text := range slices.Concat(direct, fromEnv) {
		isDirect, separator := i < len(direct), "="
		if isDirect {
			separator = ":"
		}
		name, rest, _ := strings.Cut(text, separator)
		name, rest = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(rest)
		switch _, repeated := h.Variables[name]; {
		case isDirect && (!isName(token, name) || !oneLine(rest)):
			return h, fmt.Errorf("--header takes 'Name: value', with a value of one line and 1 to %d bytes", maxHeaderValue)
		case !isDirect && (!isName(token, name) || !isName(variableName, rest)):
			return h, errors.New("--header-env takes Name=VARIABLE, with the variable's name and no $")
		case repeated:
			return h, fmt.Errorf("the header %s is given twice; join its values with commas", name)
		case slices.Contains(transportHeaders, name):
			return h, fmt.Errorf("the header %s follows from the body; leave it out", name)
		case isDirect:
			h.Variables[name], h.Values[name] = "", rest
		default:
			h.Variables[name] = rest
		}
	}
	return h, nil
}

func oneLine(value string) bool {
	return value != "" && len(value) <= maxHeaderValue && !strings.ContainsFunc(value, unicode.IsControl)
}

// resolve returns these headers and the required ones, with their values.
func (h Headers) resolve(required map[string]string) (http.Header, error) {
	variables, header := map[string]string{}, http.Header{}
	maps.Copy(variables, required)
	maps.Copy(variables, h.Variables)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value, given := h.Values[name]
		if !given && variables[name] == "" {
			return nil, fmt.Errorf("the call has the header %s, whose value is never stored; give it with --header or --header-env", name)
		}
		if !given {
			value = strings.TrimSpace(os.Getenv(variables[name]))
		}
		if !oneLine(value) {
			return nil, fmt.Errorf("the variable that --header-env named for the header %s is not set to one line of 1 to %d bytes", name, maxHeaderValue)
		}
		header.Set(name, value)
	}
	return header, nil
}

// A call's parameters never change. So a header that comes later, such as a token after a
// 401, is named in the reason for the retry, which is stored before anything is sent.
const addedMark = "; it adds the headers: "

// resend returns the headers for another request about a stored call, and what the reason
// for that must end with.
func (h Headers) resend(q Request, c runner.Call) (_ http.Header, suffix string, err error) {
	required := map[string]string{}
	for _, e := range c.Events {
		_, names, _ := strings.Cut(e.Reason, addedMark)
		for name := range strings.FieldsSeq(names) {
			required[name] = ""
		}
	}
	maps.Copy(required, q.Headers)
	added := slices.DeleteFunc(slices.Sorted(maps.Keys(h.Variables)), func(name string) bool { _, had := required[name]; return had })
	if len(added) > 0 && c.InDoubt() { // It could name another account, where the key is new.
		return nil, "", fmt.Errorf("the attempt that may have run had no header %s, so no resend may have it", added[0])
	} else if len(added) > 0 {
		suffix = addedMark + strings.Join(added, " ")
	}
	header, err := h.resolve(required)
	return header, suffix, err
}

// isName bounds the length itself, since a pattern that did would slow every start of the command.
func isName(form *regexp.Regexp, text string) bool { return len(text) <= 255 && form.MatchString(text) }
