package main

import (
	"strings"
	"testing"
)

// The last word of an answer tells the shell to offer any file (:0), none (:4), or those with these endings (:8).
func TestCompletion(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"receipts s":               "seal show :4",
		"receipts list --outcome ": "applied rejected sealed in_progress forgotten :4",
		"receipts list --db ":      ":0",
		"receipts list --caller ":  ":4",
		"receipts show ":           ":4",
		"calls settle --as ":       "applied rejected sealed unsent :4",
		"calls list --journal ":    ":0",
		"explain lost-reply ":      ":4",
		"serve ":                   "yaml yml :8",
		"check ":                   "yaml yml :8",
		"backup ":                  ":0",
	} {
		out, _ := finish(t, 0, nil, and([]string{"__completeNoDesc"}, strings.Split(typed, " ")...)...)
		if got := strings.Join(strings.Fields(out), " "); got != want {
			t.Errorf("%q offers %q, want %q", typed, got, want)
		}
	}
	shell{T: t}.prints(0, []string{"__complete", "explain", ""}, "lost-reply\t")
}
