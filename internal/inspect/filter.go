package inspect

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/payload"
)

// Page is part of a list, newest first.
type Page[T any] struct {
	Rows []T `json:"rows"`
	// Next continues the list, and is empty at its end.
	Next string `json:"next,omitempty"`
	// Partial is set if the search read its whole window without filling the page. Older rows
	// may match too, so even an empty page proves nothing.
	Partial bool `json:"partial,omitempty"`
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > 1000 {
		return 0, invalid("a page has 1 to 1,000 rows")
	}
	return cmp.Or(limit, 50), nil
}

// conditions builds a WHERE clause. It keeps its first error.
type conditions struct {
	terms []string
	args  []any
	err   error
}

// add takes a term with a %s for each value.
func (c *conditions) add(term string, values ...any) {
	marks := make([]any, len(values))
	for i, value := range values {
		c.args = append(c.args, value)
		marks[i] = "$" + strconv.Itoa(len(c.args))
	}
	c.terms = append(c.terms, fmt.Sprintf(term, marks...))
}

// match adds a term for a name that is set.
func (c *conditions) match(what, term string, forms ...string) {
	if forms[0] == "" {
		return
	}
	values := make([]any, len(forms))
	for i, form := range forms {
		if err := payload.CheckName(what, form); err != nil && c.err == nil {
			c.err = invalid("%w", err)
		}
		values[i] = form
	}
	c.add(term, values...)
}

func (c *conditions) where() string { return " WHERE " + strings.Join(c.terms, " AND ") }

// Tidy returns pasted text without the white space and the quotes around it.
func Tidy(text string) string {
	text = strings.TrimSpace(text)
	if n := len(text); n > 2 && text[0] == text[n-1] && strings.ContainsRune("\"'`", rune(text[0])) {
		return text[1 : n-1]
	}
	return text
}

// forms returns a name as typed, if it can be one, and tidied. Either may be what is stored.
func forms(name string) []string {
	tidy := Tidy(name)
	if tidy == "" || payload.CheckName("", name) != nil {
		name = tidy
	}
	return []string{name, tidy}
}

// ParseAge reads whole days, such as 7d, or a duration that is not negative.
func ParseAge(text string) (age time.Duration, ok bool) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * 24 * time.Hour, true
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// ParseTime reads a time in RFC 3339, a date with or without a time of day in UTC, or an age
// such as 90m or 7d. Empty text is the zero time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if age, ok := ParseAge(text); ok {
		return now.Add(-age), nil
	}
	stamp := strings.Replace(strings.TrimSuffix(strings.ToUpper(text), " UTC"), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, stamp); err == nil {
			return t, nil
		}
	}
	return time.Time{}, invalid("%.40q is no time: write 2026-03-01, 2026-03-01 14:30 (UTC), RFC 3339, or an age such as 90m or 7d", text)
}
