// Package dated makes and reads keys that carry their date.
package dated

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Prefix marks a dated key, since a plain UUIDv7 may be an old entity's id. It is reserved so
// that pruning can find dated keys, in order, in the index.
const Prefix = "semel1_"

var wellFormed = regexp.MustCompile(`^` + Prefix + `[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$`)

// Malformed reports a key that has the prefix and is no dated key.
func Malformed(key string) bool {
	return strings.HasPrefix(key, Prefix) && !wellFormed.MatchString(key)
}

// Key returns a key dated t, with 74 bits from random, which gives numbers in [0, 1).
func Key(t time.Time, random func() float64) string {
	high, low := uint64(random()*(1<<26)), uint64(random()*(1<<48))
	return fmt.Sprintf("%s-7%03x-%04x-%012x", From(t), high>>14, 0x8000|high&0x3fff, low)
}

// From returns the start of every key dated t, which sorts after all earlier ones.
func From(t time.Time) string {
	ms := max(0, t.UnixMilli())
	return fmt.Sprintf("%s%08x-%04x", Prefix, ms>>16, ms&0xffff)
}

// Date returns the date in Unix milliseconds of a key that is not Malformed, if it has one.
func Date(key string) (ms int64, dated bool) {
	uuid, dated := strings.CutPrefix(key, Prefix)
	if dated {
		ms, _ = strconv.ParseInt(uuid[:8]+uuid[9:13], 16, 64)
	}
	return ms, dated
}
