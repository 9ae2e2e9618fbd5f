package check

import (
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"
)

// credentials are the headers that tell the callers apart.
type credentials struct {
	first, other headers
	// secrets holds every value from the environment, in each form in which a server may echo it.
	secrets []string
}

func (f *File) credentials() (c credentials, err error) {
	if c.first, err = c.read(f, "caller", f.Caller); err != nil {
		return c, err
	}
	if f.OtherCaller != nil && !slices.Contains(f.Skip, "other-caller") {
		if c.other, err = c.read(f, "other_caller", *f.OtherCaller); err == nil && maps.Equal(c.first, c.other) {
			err = f.mistake("other_caller", "has the same credentials as caller")
		}
	}
	// Longest first, so that no secret is left half hidden by another that it holds.
	slices.SortFunc(c.secrets, func(a, b string) int { return len(b) - len(a) })
	return c, err
}

func (c *credentials) read(f *File, section string, who caller) (headers, error) {
	found := headers{}
	for _, name := range slices.Sorted(maps.Keys(who.HeadersEnv)) {
		value, err := c.secret(f, section+".headers_env."+name, who.HeadersEnv[name])
		if err != nil {
			return nil, err
		}
		found[name] = value
	}
	if who.TokenEnv != "" {
		token, err := c.secret(f, section+".token_env", who.TokenEnv)
		if err != nil {
			return nil, err
		}
		found["Authorization"] = "Bearer " + token
	}
	return merge(who.Headers, found), nil
}

func (c *credentials) secret(f *File, field, variable string) (string, error) {
	value := strings.TrimSpace(os.Getenv(variable))
	// The name is not repeated: it may be a credential that was pasted in its place.
	if value == "" {
		return "", f.mistake(field, "must be the name of an environment variable that is set, without a $")
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", f.mistake(field, "names a variable whose value is not one line")
	}
	withoutScheme := value[strings.LastIndex(value, " ")+1:]
	for _, secret := range []string{value, withoutScheme} {
		quoted, _ := json.Marshal(secret)
		inJSON := string(quoted[1 : len(quoted)-1])
		c.secrets = append(c.secrets, secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(secret))
	}
	return value, nil
}

// hide must see a text before it is cut short, which could split a secret.
func (c *credentials) hide(text string) string {
	var pairs []string
	for _, secret := range c.secrets {
		pairs = append(pairs, secret, "[hidden]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
