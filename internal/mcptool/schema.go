package mcptool

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/semel-go/semel/internal/strictjson"
)

// object is a JSON object of a schema.
type object = map[string]any

// withKey returns an input schema with the key as one more required argument. It is JSON,
// because the SDK encodes a tool's schema anew for each call.
func withKey(input any) (json.RawMessage, error) {
	data, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	parsed, err := strictjson.Parse(data) // It keeps large limits exact.
	if err != nil {
		return nil, err
	}
	schema, _ := parsed.(object)
	if schema["type"] != "object" {
		return nil, errors.New("its request must be a JSON object")
	}
	properties, _ := schema["properties"].(object)
	if properties == nil {
		properties = object{}
	}
	for name := range properties {
		if strings.EqualFold(name, KeyArgument) {
			return nil, fmt.Errorf("the field %q is reserved for the key", name)
		}
	}
	properties[KeyArgument] = object{"type": "string", "description": keyDescription}
	required, _ := schema["required"].([]any)
	schema["properties"], schema["required"] = properties, append(required, KeyArgument)
	return json.Marshal(schema)
}

// receiptSchema returns the input schema of the look-up and the seal.
func receiptSchema(purposes []string) (json.RawMessage, error) {
	return json.Marshal(object{
		"type": "object", "required": []string{purposeArgument, KeyArgument}, "additionalProperties": false,
		"properties": object{
			purposeArgument: object{"type": "string", "enum": purposes, "description": "The tool that was called."},
			KeyArgument:     object{"type": "string", "description": "The key of that call, exactly as it was sent."},
		},
	})
}
