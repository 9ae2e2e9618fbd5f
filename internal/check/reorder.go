package check

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// reorder reverses the fields of every object in valid JSON, and reports whether any moved.
// Arrays keep their order and numbers their digits.
func reorder(value []byte) (text string, moved bool) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	first, _ := decoder.Token()
	isObject := first == json.Delim('{')
	if !isObject && first != json.Delim('[') {
		return string(value), false
	}
	var parts []string
	for decoder.More() {
		var label string
		if isObject {
			name, _ := decoder.Token()
			quoted, _ := json.Marshal(name)
			label = string(quoted) + ": "
		}
		var element json.RawMessage
		if decoder.Decode(&element) != nil {
			return string(value), false
		}
		inner, innerMoved := reorder(element)
		parts, moved = append(parts, label+inner), moved || innerMoved
	}
	if !isObject {
		return "[" + strings.Join(parts, ", ") + "]", moved
	}
	slices.Reverse(parts)
	return "{" + strings.Join(parts, ", ") + "}", moved || len(parts) > 1
}
