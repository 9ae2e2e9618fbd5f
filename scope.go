package semel

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/payload"
)

// Scope names one intent. Its three parts are kept apart, and compared byte for byte.
type Scope struct {
	// Caller comes from authentication and includes the tenant. Up to 255 bytes of text.
	Caller string
	// Purpose is the operation's name. Up to 255 bytes of text.
	Purpose string
	// Key is chosen by the caller: 1 to 255 printable ASCII characters.
	Key string
}

func (s Scope) check(keyless bool) error {
	if err := errors.Join(payload.CheckName("caller", s.Caller), payload.CheckName("purpose", s.Purpose)); err != nil {
		return fail(ErrInvalid, err)
	}
	if err := checkKey(s.Key); err != nil && !keyless {
		return fail(ErrInvalidKey, err)
	}
	return nil
}

func checkKey(key string) error {
	if i := strings.IndexFunc(key, func(r rune) bool { return r < ' ' || r > '~' }); i >= 0 {
		return fmt.Errorf("byte %d of the key is not printable ASCII", i+1)
	}
	if strings.HasPrefix(key, datedPrefix) && !datedKey.MatchString(key) {
		return fmt.Errorf("a key that starts with %s must go on with a UUIDv7 in lower case", datedPrefix)
	}
	return payload.CheckName("key", key)
}

// A dated key has a prefix of its own, since a plain UUIDv7 may be an old entity's id.
// The prefix is reserved so that pruning can find dated keys, in order, in the index.
const datedPrefix = "semel1_"

var datedKey = regexp.MustCompile(`^` + datedPrefix + `[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$`)

// NewKey returns a random key that carries today's date. Make one for each intent and
// keep it for every retry. Receipts of dated keys are deleted after their retention;
// those of other keys leave a small record for ever.
func NewKey() string {
	var r [10]byte
	rand.Read(r[:])
	r[0], r[2] = r[0]&0x0f|0x70, r[2]&0x3f|0x80 // The UUID's version and variant.
	return fmt.Sprintf("%s-%x-%x-%x", keysFrom(time.Now()), r[:2], r[2:4], r[4:])
}

// keysFrom returns the start of every key dated t, which sorts after all earlier ones.
func keysFrom(t time.Time) string {
	ms := max(0, t.UnixMilli())
	return fmt.Sprintf("%s%08x-%04x", datedPrefix, ms>>16, ms&0xffff)
}

// keyDate returns a valid key's date in Unix milliseconds, if it has one.
func keyDate(key string) (ms int64, dated bool) {
	uuid, dated := strings.CutPrefix(key, datedPrefix)
	if dated {
		ms, _ = strconv.ParseInt(uuid[:8]+uuid[9:13], 16, 64)
	}
	return ms, dated
}
