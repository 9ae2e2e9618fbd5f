// Package sqltext cuts SQL into tokens: enough to tell code from strings and comments.
package sqltext

import "strings"

// Kind is the sort of a Token.
type Kind int

// The kinds.
const (
	End Kind = iota
	// Word is a keyword, a bare name or a number.
	Word
	// Quoted is a string or a quoted name, with its quotes.
	Quoted
	// Symbol is any other single character, or "::".
	Symbol
)

// Token is a piece of SQL that starts at byte Pos.
type Token struct {
	Kind Kind
	Text string
	Pos  int
}

// Is reports whether the token is the given word or symbol, in any letter case.
func (t Token) Is(text string) bool {
	return len(t.Text) == len(text) && strings.EqualFold(t.Text, text)
}

// Name returns the token in lower case and without quotes.
func (t Token) Name() string { return strings.ToLower(strings.Trim(t.Text, "'\"`[]")) }

// Scanner reads the tokens of SQL, skipping white space and comments.
type Scanner struct {
	SQL string
	pos int
}

// Next returns the next token. Its Kind is End once there are no more.
func (s *Scanner) Next() Token {
	s.skipBlank()
	start, kind := s.pos, Symbol
	if start == len(s.SQL) {
		return Token{End, "", start}
	}
	c := s.SQL[start]
	s.pos++
	switch {
	case c == '\'' || c == '"' || c == '`':
		kind = Quoted
		quote := s.SQL[start:s.pos]
		for s.skipPast(quote); s.take(quote); {
			s.skipPast(quote)
		}
	case c == '[':
		kind = Quoted
		s.skipPast("]")
	case isWord(c):
		kind = Word
		for s.pos < len(s.SQL) && isWord(s.SQL[s.pos]) {
			s.pos++
		}
	case c == ':':
		s.take(":")
	}
	return Token{kind, s.SQL[start:s.pos], start}
}

func (s *Scanner) skipBlank() {
	for s.pos < len(s.SQL) {
		switch c := s.SQL[s.pos]; {
		case c <= ' ':
			s.pos++
		case c == '-' && s.take("--"):
			s.skipPast("\n")
		case c == '/' && s.take("/*"):
			s.skipPast("*/")
		case c == 0xEF && s.take("\uFEFF"):
		default:
			return
		}
	}
}

func (s *Scanner) take(prefix string) bool {
	found := strings.HasPrefix(s.SQL[s.pos:], prefix)
	if found {
		s.pos += len(prefix)
	}
	return found
}

func (s *Scanner) skipPast(end string) {
	_, rest, _ := strings.Cut(s.SQL[s.pos:], end)
	s.pos = len(s.SQL) - len(rest)
}

func isWord(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// Cut returns the first statement of a script, without its semicolon, and the script
// from the next statement on. Both are empty where there is none.
func Cut(script string) (statement, rest string) {
	script = skipEmpty(script)
	if !strings.Contains(script, ";") {
		return script, ""
	}
	s := Scanner{SQL: script}
	trigger := startsTrigger(s)
	var last, beforeLast Token
	for t := s.Next(); t.Kind != End; t = s.Next() {
		// A trigger's body holds statements of its own, and closes with "; END".
		if t.Is(";") && (!trigger || beforeLast.Is(";") && last.Is("END")) {
			return script[:t.Pos], skipEmpty(script[t.Pos:])
		}
		beforeLast, last = last, t
	}
	return script, ""
}

func skipEmpty(script string) string {
	s := Scanner{SQL: script}
	for s.skipBlank(); s.take(";"); {
		s.skipBlank()
	}
	return script[s.pos:]
}

func startsTrigger(s Scanner) bool {
	if !s.Next().Is("CREATE") {
		return false
	}
	t := s.Next()
	if t.Is("TEMP") || t.Is("TEMPORARY") {
		t = s.Next()
	}
	return t.Is("TRIGGER")
}
