package semelhttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/semel-go/semel/internal/strictjson"
)

var (
	urlParts    = regexp.MustCompile(`(?s)^([^/]*//[^/?#]*)([^?#]*)([^#]*)`)
	placeholder = regexp.MustCompile(`\{[\pL\d_.-]+\}`)
	// One of these in a path makes net/url encode it anew, and turn a value's %2F into a slash.
	unescaped = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@/?%\[\]-]+`)
)

// expand puts the fields of params in a URL's path and query, and never in its host.
func expand(template string, params []byte) (address string, err error) {
	parts := urlParts.FindStringSubmatch(template)
	if parts == nil {
		return template, nil // It is no URL, and its request says so.
	}
	if strings.Contains(parts[1], "{") {
		return "", errors.New("a URL may have a {field} in its path or query, and not in its host")
	}
	var fields map[string]any
	if placeholder.MatchString(parts[2] + parts[3]) {
		value, _ := strictjson.Parse(params)
		if fields, _ = value.(map[string]any); fields == nil {
			return "", errors.New("a URL with a {field} needs parameters that are a JSON object")
		}
	}
	fill := func(part string, escape func(string) string, inPath bool) string {
		return placeholder.ReplaceAllStringFunc(part, func(name string) (text string) {
			switch v := fields[name[1:len(name)-1]].(type) {
			case string:
				text = v
			case json.Number:
				text = string(v)
			case bool:
				text = strconv.FormatBool(v)
			default:
				err = fmt.Errorf("the parameters have no text, number or boolean for %s", name)
			}
			if err == nil && inPath && (text == "" || text == "." || text == "..") {
				err = fmt.Errorf("%s is %q, which would lead to another path", name, text)
			}
			return escape(text)
		})
	}
	rest := fill(parts[2], url.PathEscape, true) + fill(parts[3], url.QueryEscape, false)
	return parts[1] + unescaped.ReplaceAllStringFunc(rest, url.PathEscape), err
}
