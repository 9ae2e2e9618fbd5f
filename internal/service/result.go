package service

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/semel-go/semel/internal/store"
)

// maxResult is the size of the largest result, of a write or a read.
const maxResult = 4 << 20

// appendRow adds a row to a result, as a JSON object with the columns in order.
func appendRow(out []byte, columns []store.Column, row store.Row) (_ []byte, err error) {
	out = append(out, '{')
	for i, c := range columns {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(out, c.Name); err == nil {
			out, err = appendValue(append(out, ':'), c.Type, row[i])
		}
		if err != nil {
			return nil, &store.Error{Class: store.Failed, Reason: fmt.Sprintf("column %q has no JSON form", c.Name), Cause: err}
		}
	}
	if len(out) > maxResult {
		return nil, &store.Error{Class: store.Failed, Reason: fmt.Sprintf("the result is larger than %d bytes", maxResult)}
	}
	return append(out, '}'), nil
}

func appendValue(out []byte, sqlType string, value any) ([]byte, error) {
	switch v := value.(type) {
	case int64:
		if sqlType == "BOOLEAN" || sqlType == "BOOL" {
			return strconv.AppendBool(out, v != 0), nil
		}
		return strconv.AppendInt(out, v, 10), nil
	case string:
		if (sqlType == "JSON" || sqlType == "JSONB") && json.Valid([]byte(v)) {
			return appendJSON(out, json.RawMessage(v))
		}
	}
	return appendJSON(out, value)
}

func appendJSON(out []byte, value any) ([]byte, error) {
	data, err := json.Marshal(value)
	return append(out, data...), err
}
