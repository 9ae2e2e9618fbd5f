package check

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/semel-go/semel/internal/strictjson"
)

const (
	keyMark     = "{{key}}"
	versionMark = "{{version}}"
	maxWait     = 10 * time.Minute
)

var (
	headerName  = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	methodName  = regexp.MustCompile(`^[A-Z]+$`)
	jsonPointer = regexp.MustCompile(`^(/([^~/]|~[01])*)*$`)
	placeholder = regexp.MustCompile(`\{\{ *\w+ *\}\}|\$\{\w+\}`)
)

func (f *File) validate() error {
	var err error
	// The URL is not repeated, since it may hold a password.
	switch f.base, err = url.Parse(strings.TrimSuffix(f.URL, "/")); {
	case err != nil, f.base.Scheme != "http" && f.base.Scheme != "https", f.base.Hostname() == "", strings.ContainsAny(f.URL, "?#"):
		return f.mistake("url", "must be like http://127.0.0.1:8080, with no query")
	case f.base.User != nil:
		return f.mistake("url", "must not hold credentials; name their variables under caller")
	case !headerName.MatchString(f.KeyHeader):
		return f.mistake("key_header", "must be the name of a header")
	}
	mistakes := []error{
		f.validHeaders("headers", f.Headers), f.validCaller("caller", f.Caller),
		f.validWrite("write", f.Write, keyMark), f.validWrite("changed", f.Changed, keyMark), f.validRead("count", f.Count),
		f.validWait("timeout", f.Timeout), f.validWait("patience", f.Patience), f.validWait("quiet", f.Quiet), f.validSkip(),
	}
	if f.Changed.equal(f.Write) {
		mistakes = append(mistakes, f.mistake("changed", "must differ from write: give it another body, such as another amount"))
	}
	if f.OtherCaller != nil {
		mistakes = append(mistakes, f.validCaller("other_caller", *f.OtherCaller))
	}
	if v := f.Versioned; v != nil {
		mistakes = append(mistakes, f.validWrite("versioned.write", v.Write, keyMark, versionMark), f.validRead("versioned.version", v.Version))
		if v.Write.fill("", "1").equal(v.Write.fill("", "2")) {
			mistakes = append(mistakes, f.mistake("versioned.write", "must have %s in its path, body or headers", versionMark))
		}
	}
	return cmp.Or(mistakes...)
}

func (f *File) validWrite(field string, w write, marks ...string) error {
	if !methodName.MatchString(w.Method) {
		return f.mistake(field+".method", "must be a method in capitals, such as POST")
	}
	err := cmp.Or(f.validPath(field+".path", w.Path, marks...), f.validHeaders(field+".headers", w.Headers, marks...), f.validMarks(field+".body", w.Body, marks))
	if err == nil && w.Body != "" && f.isJSON(w) {
		if _, err := strictjson.Parse([]byte(w.fill("1", "1").Body)); err != nil {
			return f.mistake(field+".body", "must be JSON, unless a Content-Type header says otherwise: %v", err)
		}
	}
	return err
}

func (f *File) isJSON(w write) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(f.contentType(w)), ";")
	return strings.HasSuffix(strings.TrimSpace(mediaType), "json")
}

func (f *File) validRead(field string, r read) error {
	switch err := f.validPath(field+".path", r.Path); {
	case err != nil:
		return err
	case (r.Pointer == nil) == (r.Header == ""):
		return f.mistake(field, "needs either a pointer, such as /balance, or a header")
	case r.Pointer != nil && !jsonPointer.MatchString(*r.Pointer):
		return f.mistake(field+".pointer", "must be a JSON pointer, such as /balance or /rows/0/total")
	}
	return nil
}

func (f *File) validPath(field, path string, marks ...string) error {
	if path == "" {
		return f.mistake(field, "is missing")
	}
	if _, err := url.ParseRequestURI(path); err != nil || path[0] != '/' || strings.ContainsAny(path, " #") {
		return f.mistake(field, "must start with / and be percent-encoded; the host belongs in url")
	}
	return f.validMarks(field, path, marks)
}

// validMarks refuses a placeholder that would be sent as it stands.
func (f *File) validMarks(field, text string, marks []string) error {
	for _, found := range placeholder.FindAllString(text, -1) {
		if !slices.Contains(marks, found) {
			return f.mistake(field, "has %s, which nothing replaces: a write knows %s, a versioned write %s too, and variables are named under caller", found, keyMark, versionMark)
		}
	}
	return nil
}

func (f *File) validHeaders(section string, h headers, marks ...string) error {
	own := []string{"Content-Length", "Transfer-Encoding", http.CanonicalHeaderKey(f.KeyHeader)}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		field := section + "." + name
		switch canonical := http.CanonicalHeaderKey(name); {
		case !headerName.MatchString(name):
			return f.mistake(field, "is not the name of a header")
		case slices.Contains(own, canonical):
			return f.mistake(field, "is set by semel check; remove it")
		case canonical == "Authorization" && !strings.HasSuffix(section, "_env"):
			return f.mistake(field, "is a credential; name its variable in token_env or headers_env under caller")
		case strings.ContainsFunc(h[name], unicode.IsControl):
			return f.mistake(field, "must be one line")
		}
		if err := f.validMarks(field, h[name], marks); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) validCaller(field string, c caller) error {
	return cmp.Or(f.validHeaders(field+".headers", c.Headers), f.validHeaders(field+".headers_env", c.HeadersEnv))
}

func (f *File) validWait(field string, d time.Duration) error {
	if d <= 0 || d > maxWait {
		return f.mistake(field, "must be above zero and 10m at most")
	}
	return nil
}

func (f *File) validSkip() error {
	var names []string
	for _, c := range checks {
		names = append(names, c.name)
	}
	for _, name := range f.Skip {
		if !slices.Contains(names, name) {
			return f.mistake("skip", "has the unknown check %q; known are %s", name, strings.Join(names, ", "))
		}
	}
	if len(f.wanted()) == 0 {
		return f.mistake("skip", "leaves nothing to check")
	}
	return nil
}
