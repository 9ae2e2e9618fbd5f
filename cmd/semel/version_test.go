package main

import (
	"runtime"
	"testing"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	s.prints(0, []string{"version"}, "semel version "+builtVersion+" "+runtime.Version())
	s.prints(0, []string{"version", "--json"}, `"version": "`+builtVersion+`"`)
	s.prints(0, []string{"--version"}, "semel version "+builtVersion)
}
