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
	urlParts    = regexp.MustCompile(`(?s)^([^/]*//[^/?]*)([^?]*)(.*)$`)
	placeholder = regexp.MustCompile(`\{\w+\}`)
)

// expand puts the fields of params in a URL's path and query, and never in its host.
func expand(template string, params []byte) (address string, err error) {
	if !strings.Contains(template, "{") {
		return template, nil
	}
	parts := urlParts.FindStringSubmatch(template)
	value, _ := strictjson.Parse(params)
	fields, isObject := value.(map[string]any)
	if parts == nil || !isObject {
		return "", errors.New("a URL with a {field} needs parameters that are a JSON object")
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
	address = parts[1] + fill(parts[2], url.PathEscape, true) + fill(parts[3], url.QueryEscape, false)
	return address, err
}
