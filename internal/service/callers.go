package service

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Tokens maps the hash of each bearer token to its caller. Looking up a hash takes no
// longer for a guess that is nearly right.
type Tokens map[[sha256.Size]byte]string

// Tokens reads the callers' tokens from the environment.
func (f *File) Tokens() (Tokens, error) {
	tokens := Tokens{}
	for _, c := range f.Callers {
		token := strings.TrimSpace(os.Getenv(c.tokenEnv.text))
		if token == "" {
			// The name is not repeated, since people paste the token itself there.
			return nil, f.locate(mistakeAt(c.tokenEnv.node, "the variable that token_env names for caller %q is not set", c.Name))
		}
		hash := sha256.Sum256([]byte(token))
		if other, taken := tokens[hash]; taken {
			return nil, f.locate(mistakeAt(c.tokenEnv.node, "callers %q and %q have the same token", other, c.Name))
		}
		tokens[hash] = c.Name
	}
	return tokens, nil
}

// Caller returns the name of the caller that has this token.
func (t Tokens) Caller(token string) (name string, known bool) {
	name, known = t[sha256.Sum256([]byte(token))]
	return name, known
}

// CallerNames returns the declared callers, or Local if there are none.
func (f *File) CallerNames() []string {
	if len(f.Callers) == 0 {
		return []string{Local}
	}
	names := make([]string, len(f.Callers))
	for i, c := range f.Callers {
		names[i] = c.Name
	}
	return names
}

// Authorize refuses an operation that is not on the caller's allow list.
func (f *File) Authorize(caller, operation string) error {
	if len(f.Callers) == 0 && caller == Local {
		return nil
	}
	for _, c := range f.Callers {
		if c.Name == caller && (c.allow == nil || slices.Contains(c.allow, operation)) {
			return nil
		}
	}
	return fmt.Errorf("caller %q may not use %q", caller, operation)
}
