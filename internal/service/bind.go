package service

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/strictjson"
)

// bind checks the parameters as sent, and returns the SQL value of each declared one.
func (op *Operation) bind(d *store.Dialect, sent map[string]any) ([]any, error) {
	for name := range sent {
		if op.paramIndex(name) < 0 {
			unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(sent)), func(name string) bool { return op.paramIndex(name) >= 0 })
			return nil, fmt.Errorf("unknown parameter %.80q", unknown[0])
		}
	}
	values := make([]any, len(op.Params))
	for i, p := range op.Params {
		var err error
		value, given := sent[p.Name]
		switch {
		case given:
			err = p.validate(value)
		case p.Required():
			return nil, fmt.Errorf("parameter %q is required", p.Name)
		default:
			value = p.Schema["default"]
		}
		if err == nil {
			values[i], err = p.toSQL(d, value)
		}
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", p.Name, err)
		}
	}
	return values, nil
}

// sqlType returns the PostgreSQL type of a parameter that is a number or a boolean, or null.
func (p *Param) sqlType() string {
	if p.compiled.Types == nil {
		return ""
	}
	types := slices.DeleteFunc(p.compiled.Types.ToStrings(), func(t string) bool { return t == "null" })
	return map[string]string{"integer": "bigint", "number": "numeric", "number integer": "numeric", "boolean": "boolean"}[strings.Join(types, " ")]
}

// toSQL gives PostgreSQL every value as text, which it reads exactly into any type.
func (p *Param) toSQL(d *store.Dialect, value any) (any, error) {
	switch v := value.(type) {
	case json.Number:
		if d == store.SQLite {
			return p.number(string(v))
		}
		if !p.bigint {
			return string(v), nil
		}
		n, err := p.number(string(v))
		return fmt.Sprint(n), err
	case bool:
		if d == store.Postgres {
			return strconv.FormatBool(v), nil
		}
	case strictjson.Value:
		data, err := v.MarshalJSON() // Marshal would scan it once more.
		return string(data), err
	case map[string]any, []any:
		data, err := strictjson.Marshal(v)
		return string(data), err
	}
	return value, nil
}

// number returns a value that is exactly the number written, or an error.
func (p *Param) number(text string) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && !p.fractional {
		return n, nil
	}
	exact, _ := new(big.Rat).SetString(text)
	f, _ := exact.Float64()
	shortest, finite := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, 64))
	// Above 2^53 a float's shortest form names a different integer than the one it holds.
	fitsFloat := finite && shortest.Cmp(exact) == 0
	fitsInt := exact.IsInt() && exact.Num().IsInt64()
	switch {
	case fitsInt && (!p.fractional || exact.Num().BitLen() > 53):
		return exact.Num().Int64(), nil
	case exact.IsInt() && !p.fractional:
		return nil, fmt.Errorf("%s does not fit in 64 bits", text)
	case fitsFloat:
		return f, nil
	}
	return nil, fmt.Errorf("SQLite would round %s; send it as a string, or in whole units", text)
}
