package semel

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/dated"
	"github.com/semel-go/semel/internal/fault"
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
	if dated.Malformed(key) {
		return fmt.Errorf("a key that starts with %s must go on with a UUIDv7 in lower case", dated.Prefix)
	}
	return payload.CheckName("key", key)
}

// NewKey returns a random key that carries today's date. Make one for each intent and
// keep it for every retry. Receipts of dated keys are deleted after their retention;
// those of other keys leave a small record for ever.
func NewKey() string {
	return dated.Key(time.Now(), fault.Random)
}
