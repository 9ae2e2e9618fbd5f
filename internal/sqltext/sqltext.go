// Package sqltext cuts SQL into tokens: enough to tell code from strings and comments.
package sqltext

import (
	"regexp"
	"strings"
)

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
func (t Token) Name() string { return strings.ToLower(t.Unquoted()) }

// Unquoted returns what a name or a string stands for.
func (t Token) Unquoted() string {
	if t.Kind != Quoted || len(t.Text) < 2 {
		return t.Text
	}
	quote, inside := t.Text[:1], t.Text[1:len(t.Text)-1]
	if quote == "[" { // Brackets have no escape.
		return inside
	}
	return strings.ReplaceAll(inside, quote+quote, quote)
}

// Scanner reads the tokens of SQL, skipping white space and comments.
type Scanner struct {
	SQL string
	// Postgres selects PostgreSQL's quotes and comments in place of SQLite's.
	Postgres bool
	pos      int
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
	case s.Postgres && s.takePostgresString(start):
		kind = Quoted
	case c == '\'' || c == '"' || c == '`' && !s.Postgres:
		kind = Quoted
		quote := s.SQL[start:s.pos]
		for s.skipPast(quote); s.take(quote); {
			s.skipPast(quote)
		}
	case c == '[' && !s.Postgres:
		kind = Quoted
		s.skipPast("]")
	case isWord(c):
		kind = Word
		for s.pos < len(s.SQL) && isWord(s.SQL[s.pos]) {
			s.pos++
		}
		s.takeSubscript(start)
	case c == ':':
		s.take(":")
	}
	return Token{kind, s.SQL[start:s.pos], start}
}

// All returns the remaining tokens, and last the one of Kind End.
func (s Scanner) All() []Token {
	tokens := []Token{s.Next()}
	for tokens[len(tokens)-1].Kind != End {
		tokens = append(tokens, s.Next())
	}
	return tokens
}

func (s *Scanner) skipBlank() {
	for s.pos < len(s.SQL) {
		switch c := s.SQL[s.pos]; {
		case c <= ' ':
			s.pos++
		case c == '-' && s.take("--"):
			s.skipLine()
		case c == '/' && s.take("/*"):
			s.skipComment()
		case c == 0xEF && s.take("\uFEFF"):
		default:
			return
		}
	}
}

// skipLine skips the rest of a -- comment. In PostgreSQL a carriage return ends it too.
func (s *Scanner) skipLine() {
	for s.pos < len(s.SQL) && s.SQL[s.pos] != '\n' && (s.SQL[s.pos] != '\r' || !s.Postgres) {
		s.pos++
	}
}

// skipComment skips the rest of a /* comment. In PostgreSQL they nest.
func (s *Scanner) skipComment() {
	for depth := 1; depth > 0 && s.pos < len(s.SQL); {
		switch {
		case s.take("*/"):
			depth--
		case s.Postgres && s.take("/*"):
			depth++
		default:
			s.pos++
		}
	}
}

var subscript = regexp.MustCompile(`^(::[\w$[:^ascii:]]*)*\([^\s)]*\)`)

// takeSubscript extends the word at start if it names a parameter such as $a(b), between
// whose parentheses SQLite sees no quote, comment or semicolon.
func (s *Scanner) takeSubscript(start int) {
	afterMark := start > 0 && strings.IndexByte(":@#", s.SQL[start-1]) >= 0
	if !s.Postgres && (afterMark || s.SQL[start] == '$') {
		s.pos += len(subscript.FindString(s.SQL[s.pos:]))
	}
}

var dollarQuote = regexp.MustCompile(`^\$([A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

// takePostgresString reads a dollar-quoted or an escape string, if one begins at start.
func (s *Scanner) takePostgresString(start int) bool {
	switch c := s.SQL[start]; {
	case c == '$':
		tag := dollarQuote.FindString(s.SQL[start:])
		if tag != "" {
			s.pos = start + len(tag)
			s.skipPast(tag)
		}
		return tag != ""
	case c|0x20 == 'e' && s.take("'"):
		for s.pos < len(s.SQL) {
			if !s.take(`\\`) && !s.take(`\'`) && !s.take("''") {
				if s.pos++; s.SQL[s.pos-1] == '\'' {
					break
				}
			}
		}
		return true
	}
	return false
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

// Cut returns the first statement of a SQLite script, without its semicolon, and the script
// from the next statement on. Both are empty where there is none.
func Cut(script string) (statement, rest string) { return Scanner{SQL: script}.Cut() }

// Cut is the function Cut in the scanner's dialect.
func (s Scanner) Cut() (statement, rest string) {
	s.skipEmpty()
	start := s.pos
	if !strings.Contains(s.SQL[start:], ";") {
		return s.SQL[start:], ""
	}
	trigger := !s.Postgres && startsTrigger(s)
	var last, beforeLast Token
	for t := s.Next(); t.Kind != End; t = s.Next() {
		// A trigger's body holds statements of its own, and closes with "; END".
		if t.Is(";") && (!trigger || beforeLast.Is(";") && last.Is("END")) {
			s.skipEmpty()
			return s.SQL[start:t.Pos], s.SQL[s.pos:]
		}
		beforeLast, last = last, t
	}
	return s.SQL[start:], ""
}

func (s *Scanner) skipEmpty() {
	for s.skipBlank(); s.take(";"); {
		s.skipBlank()
	}
}

// Verb reads a SQLite statement's first word, past an EXPLAIN [QUERY PLAN] if it has one.
func (s *Scanner) Verb() (verb Token, explained bool) {
	verb = s.Next()
	explained = verb.Is("EXPLAIN")
	for verb.Is("EXPLAIN") || verb.Is("QUERY") || verb.Is("PLAN") {
		verb = s.Next()
	}
	return verb, explained
}

func startsTrigger(s Scanner) bool {
	if verb, _ := s.Verb(); !verb.Is("CREATE") {
		return false
	}
	t := s.Next()
	if t.Is("TEMP") || t.Is("TEMPORARY") {
		t = s.Next()
	}
	return t.Is("TRIGGER")
}
