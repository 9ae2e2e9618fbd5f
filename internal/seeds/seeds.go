// Package seeds runs a test once for each of a range of seeds.
package seeds

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// Each runs f as the subtests seed=1 to seed=n, or up to SEMEL_SEEDS if that is more. It
// stops at the first failure. It reports whether all ran and passed, and so whether
// totals over them mean anything.
func Each(t *testing.T, n int, f func(*testing.T, *rand.Rand)) (complete bool) {
	t.Helper()
	if text := os.Getenv("SEMEL_SEEDS"); text != "" {
		asked, err := strconv.Atoi(text)
		if err != nil {
			t.Fatalf("SEMEL_SEEDS must be a number: %v", err)
		}
		n = max(n, asked)
	}
	ran := 0
	for seed := 1; seed <= n; seed++ {
		name := fmt.Sprint("seed=", seed)
		if !t.Run(name, func(t *testing.T) {
			ran++
			f(t, rand.New(rand.NewPCG(uint64(seed), 0))) //nolint:gosec // It is meant to repeat.
		}) {
			t.Logf("to run it again: SEMEL_SEEDS=%d go test -run '%s/%s$'", seed, t.Name(), name)
			return false
		}
	}
	return ran == n
}
