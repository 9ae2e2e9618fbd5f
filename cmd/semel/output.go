package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"golang.org/x/term"

	"github.com/semel-go/semel/internal/printable"
)

// printJSON prints a value, with escapes for the characters that JSON allows and a terminal acts on.
func printJSON(out io.Writer, value any) error {
	var plain, escaped strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, escaped.String())
	return err
}

// printBytes prints data as it is, except to a terminal.
func printBytes(out io.Writer, data []byte) error {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		var safe []byte
		for line := range strings.Lines(string(data)) {
			safe = fmt.Appendln(safe, printable.Text(strings.TrimRight(line, "\r\n")))
		}
		data = safe
	}
	_, err := out.Write(data)
	return err
}

// progress tells of long work once a second, so short work says nothing.
type progress struct {
	out  io.Writer
	last time.Time
}

func startProgress(out io.Writer) *progress { return &progress{out, time.Now()} }

func (p *progress) report(format string, args ...any) {
	if time.Since(p.last) >= time.Second {
		p.last = time.Now()
		fmt.Fprintf(p.out, format+"\n", args...)
	}
}

// timeText returns a time as tables show it, or "" for none.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) (text string) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += separator
		}
		text += part
	}
	return text
}
