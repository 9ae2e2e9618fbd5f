package postgres

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semel-go/semel/internal/store"
)

// exactRow converts a row from PostgreSQL's text form, in which nothing is rounded.
func exactRow(rows pgx.Rows) (store.Row, error) {
	row, types := make(store.Row, len(rows.RawValues())), rows.Conn().TypeMap()
	for i, raw := range rows.RawValues() {
		if raw == nil {
			continue
		}
		text := string(raw)
		value, err := jsonValue(types, rows.FieldDescriptions()[i].DataTypeOID, text)
		if err != nil {
			return nil, err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		row[i] = store.Typed{Text: text, JSON: data}
	}
	return row, nil
}

// jsonValue returns what to encode for a value. A type with no JSON form of its own is its text.
func jsonValue(types *pgtype.Map, oid uint32, text string) (any, error) {
	scan := func(into any) error { return types.Scan(oid, pgtype.TextFormatCode, []byte(text), into) }
	switch oid {
	case pgtype.BoolOID:
		return strconv.ParseBool(text)
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
		if json.Valid([]byte(text)) { // NaN and the infinities are not.
			return json.RawMessage(text), nil
		}
	case pgtype.ByteaOID:
		var data []byte
		err := scan(&data)
		return data, err
	case pgtype.TimestamptzOID, pgtype.TimestampOID:
		var t time.Time
		switch err := scan(&t); {
		case err != nil: // An infinity.
		case oid == pgtype.TimestampOID:
			return t.Format("2006-01-02T15:04:05.999999"), nil
		default:
			return t.UTC().Format(time.RFC3339Nano), nil
		}
	}
	if t, known := types.TypeForOID(oid); known {
		if array, ok := t.Codec.(*pgtype.ArrayCodec); ok {
			return jsonArray(types, array.ElementType.OID, text)
		}
	}
	return text, nil
}

func jsonArray(types *pgtype.Map, element uint32, text string) (any, error) {
	var array pgtype.Array[*string]
	err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array)
	values := make([]any, len(array.Elements))
	for i, e := range array.Elements {
		if e != nil && err == nil {
			values[i], err = jsonValue(types, element, *e)
		}
	}
	// The elements come flat. Each dimension but the first gathers them into rows.
	for d := len(array.Dims) - 1; d > 0; d-- {
		var rows []any
		for size := int(array.Dims[d].Length); len(values) > 0; values = values[size:] {
			rows = append(rows, values[:size])
		}
		values = rows
	}
	return values, err
}
