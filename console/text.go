package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/semel-go/semel/internal/printable"
)

// words returns a state, an outcome or a status as people write it.
func words(name any) string {
	return printable.Block(strings.ReplaceAll(fmt.Sprint(name), "_", " "))
}

const (
	maxShown = 64 << 10
	// maxIndent bounds the growth of indented JSON.
	maxIndent = 16
)

// excerpt is a payload as a page shows it.
type excerpt struct {
	Text string
	Size int64
	Cut  bool
}

func excerptOf(data []byte) excerpt {
	e := excerpt{Size: int64(len(data)), Cut: len(data) > maxShown}
	var indented bytes.Buffer
	if data = data[:min(len(data), maxShown)]; isShallow(data) && json.Indent(&indented, data, "", "  ") == nil {
		data = indented.Bytes()
	}
	e.Text = printable.Block(string(data))
	return e
}

func isShallow(data []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for depth := 0; depth <= maxIndent; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return true
		case token == json.Delim('['), token == json.Delim('{'):
			depth++
		case token == json.Delim(']'), token == json.Delim('}'):
			depth--
		}
	}
	return false
}

// number groups a count's digits.
func number(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// span returns a length of time in its two largest units.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		if d%large < small {
			return fmt.Sprintf("%d %s", d/large, largeName)
		}
		return fmt.Sprintf("%d %s %d %s", d/large, largeName, d%large/small, smallName)
	}
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return two(time.Minute, "min", time.Second, "s")
	case d < day:
		return two(time.Hour, "h", time.Minute, "min")
	}
	return two(day, "d", time.Hour, "h")
}

// compact returns a round number in few characters, for an axis.
func compact(n int64) string {
	value, unit := float64(n), 0
	for ; value >= 1000 && unit < 4; unit++ {
		value /= 1000
	}
	return fmt.Sprintf("%.3g%s", value, []string{"", "k", "M", "G", "T"}[unit])
}
