package semel

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/dated"
)

// dateByUUID reads a dated key as RFC 9562 lays out a UUIDv7.
func dateByUUID(text string) (ms int64, valid bool) {
	id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(id) != 16 || id[6]>>4 != 7 {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(id) >> 16), text == fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// FuzzDatedKey holds which keys are valid, what their date is, and that they sort by it,
// since pruning deletes a range of keys and records a date.
func FuzzDatedKey(f *testing.F) {
	const sample = "semel1_01a2b3c4-d5e6-7f80-9123-456789abcdef"
	for _, key := range []string{
		sample, sample + "\n", sample[:20], "semel1_" + strings.ToUpper(sample[7:]), strings.Replace(sample, "-7", "-4", 1), sample[7:],
		"semel1_ffffffff-ffff-7fff-ffff-ffffffffffff", NewKey(), "", "é", " ~", strings.Repeat("k", 255), strings.Repeat("k", 256),
	} {
		f.Add(key, int64(0))
		f.Add(key, int64(1))
	}
	f.Fuzz(func(t *testing.T, key string, distance int64) {
		uuid, wantDated := strings.CutPrefix(key, "semel1_")
		wantDate, valid := dateByUUID(uuid)
		if !wantDated {
			wantDate, valid = 0, len(key) >= 1 && len(key) <= 255
			for _, c := range []byte(key) {
				valid = valid && c >= 0x20 && c < 0x7f
			}
		}
		if err := checkKey(key); (err == nil) != valid {
			t.Fatalf("%q: got %v, and valid is %v", key, err, valid)
		} else if !valid {
			return
		}
		date, isDated := dated.Date(key)
		if date != wantDate || isDated != wantDated {
			t.Errorf("%q: got %d, %v; want %d, %v", key, date, isDated, wantDate, wantDated)
		}
		if cutoff := date + distance; isDated && cutoff < 1<<48 && (key < dated.From(time.UnixMilli(cutoff))) != (date < cutoff) {
			t.Errorf("%q sorts on the wrong side of %d", key, cutoff)
		}
	})
}
