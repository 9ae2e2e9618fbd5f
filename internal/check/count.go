package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"strconv"
	"strings"

	"github.com/semel-go/semel/internal/strictjson"
)

// maxReads is how often a value is read before it is taken to be restless.
const maxReads = 10

func (f *File) reading(r read, as headers) (request, error) {
	return f.request(write{Method: http.MethodGet, Path: r.Path}, "", as)
}

// look reads a value once.
func (p *probe) look(what string, r read, as headers) string {
	get, err := p.file.reading(r, as)
	if err != nil {
		p.giveUp("the %s cannot be read: %v", what, err)
	}
	a := p.target.exchange(p.ctx, get)
	value, err := r.extract(a)
	if err != nil {
		p.record("read of the "+what, get, a)
		p.giveUp("the %s cannot be read: %v", what, err)
	}
	return value
}

// observe reads a value until it has stood still for the quiet time, since an effect may follow its answer.
func (p *probe) observe(what string, r read, as headers) string {
	value := p.look(what, r, as)
	for range maxReads - 1 {
		p.pause(p.file.Quiet)
		last := value
		if value = p.look(what, r, as); value == last {
			p.steps = append(p.steps, Step{What: what, Request: p.show("GET " + r.Path), Value: p.show(value)})
			return value
		}
	}
	p.giveUp("the %s keeps changing; nothing else may write during the run", what)
	return ""
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// extract returns a header, a number, a string or the length of an array.
func (r read) extract(a answer) (string, error) {
	if a.status/100 != 2 {
		return "", errors.New(a.String())
	}
	if r.Pointer == nil {
		if value := a.header.Get(r.Header); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the answer has no header %s", r.Header)
	}
	value, err := strictjson.Parse(a.body)
	if err != nil {
		return "", err
	}
	for _, name := range strings.Split(*r.Pointer, "/")[1:] {
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		value = object[unescapePointer.Replace(name)]
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(array) {
			value = array[i]
		}
	}
	switch v := value.(type) {
	case json.Number:
		return v.String(), nil
	case string:
		return v, nil
	case []any:
		return strconv.Itoa(len(v)), nil
	}
	return "", fmt.Errorf("the answer has no number, text or array at %q", *r.Pointer)
}

// number is exact, so that neither a large balance nor cents hide an effect.
func (p *probe) number(text string) *big.Rat {
	value, _ := strictjson.Parse([]byte(text)) // It bounds the exponent.
	digits, _ := value.(json.Number)
	n, ok := new(big.Rat).SetString(digits.String())
	if !ok {
		p.giveUp("the count is %q, which is not a number", text)
	}
	return n
}

func decimal(n *big.Rat) string {
	digits, _ := n.FloatPrec()
	return n.FloatString(digits)
}

// meter counts one caller's effects since a start.
type meter struct {
	*probe
	as headers
	// unit is what one write adds to the count.
	unit, start *big.Rat
}

func (p *probe) meter(as headers, unit *big.Rat) *meter {
	return &meter{p, as, unit, p.number(p.observe("count", p.file.Count, as))}
}

// lap returns how far the count has moved, and starts again from there.
func (m *meter) lap() *big.Rat {
	from := m.start
	m.start = m.number(m.observe("count", m.file.Count, m.as))
	return new(big.Rat).Sub(m.start, from)
}

// effects is lap in writes.
func (m *meter) effects() int {
	moved := m.lap()
	n, err := strconv.Atoi(new(big.Rat).Quo(moved, m.unit).RatString())
	if err != nil {
		m.giveUp("the count moved by %s, and one write moves it by %s; nothing else may write during the run", decimal(moved), decimal(m.unit))
	}
	return n
}

// calibrate learns what one write does to the count. Without that, a count that
// stands still would prove nothing.
func (p *probe) calibrate(as headers) *big.Rat {
	m := p.meter(as, nil)
	var moves [2]*big.Rat
	for i := range moves {
		p.must("write under a new key", p.keyed(p.file.Write, newKey(), as))
		if moves[i] = m.lap(); moves[i].Sign() == 0 {
			p.giveUp("a write under a new key did not move the count; check count, or raise quiet if effects come late")
		}
	}
	if moves[0].Cmp(moves[1]) != 0 {
		p.giveUp("two equal writes moved the count by %s and by %s", decimal(moves[0]), decimal(moves[1]))
	}
	return moves[0]
}

// apply sends a first attempt that must simply work.
func (m *meter) apply(r request) answer {
	a := m.must("first attempt", r)
	if n := m.effects(); n != 1 {
		m.giveUp("an undisturbed write had %d effects", n)
	}
	return a
}

// retry resends a request that has had so many effects, and wants a success and one effect in all.
func (m *meter) retry(r request, before int) answer {
	a := m.insist("retry", r)
	n := before + m.effects()
	if n > 1 {
		m.fail("one key had %d effects", n)
	}
	m.wantSuccess("retry", a, m.fresh)
	if n < 1 {
		m.fail("the retry was told of a success, but the key had %d effects", n)
	}
	return a
}
