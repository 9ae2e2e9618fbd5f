package semelhttp

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// Whatever stands around it, a value stays one segment of the path and one value of the query.
func FuzzExpand(f *testing.F) {
	for _, value := range []string{"plain", "../a", "..", "", "a?b#c&d=e", "%2F", "{v}", "é \x00\r\n", "@other.example"} {
		f.Add("café bar", value)
	}
	f.Fuzz(func(t *testing.T, fixed, value string) {
		params, _ := json.Marshal(map[string]string{"v": value})
		_, _ = expand(fixed, params)
		_, _ = expand("http://host/{v}", []byte(value))
		if !utf8.ValidString(value) || strings.ContainsAny(fixed, "/?#%{") || strings.Contains(value, "\x00") {
			return
		}
		address, err := expand("http://host/"+fixed+"/{v}?q={v}", params)
		if (err != nil) != (value == "" || value == "." || value == "..") {
			t.Fatalf("%q gave %v", value, err)
		} else if err != nil {
			return
		}
		parsed, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		segments := strings.Split(parsed.EscapedPath(), "/")
		last, _ := url.PathUnescape(segments[len(segments)-1])
		if query := parsed.Query(); parsed.Host != "host" || len(segments) != 3 || last != value || len(query) != 1 || query.Get("q") != value {
			t.Fatalf("%q is sent as %s", value, parsed)
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{"", " ", "7", "0.5", "-1", "1e999", "0x1p9999", "NaN", "Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if wait, ok := retryAfter(value, time.Unix(1_800_000_000, 0)); wait < 0 || !ok && wait != 0 {
			t.Fatalf("%q gave %v, %v", value, wait, ok)
		}
	})
}
