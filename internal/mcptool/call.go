package mcptool

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/internal/strictjson"
	"github.com/semel-go/semel/internal/wire"
)

// call is a tool call whose caller is known.
type call struct {
	*mcp.CallToolParamsRaw
	caller string
}

// Arguments are a write's arguments without the key. Nothing else of a call has a part in
// its fingerprint: a resend has another id, and may have another _meta.
type Arguments struct {
	// Params holds them as wire.Params gives them.
	Params map[string]any
	sent   strictjson.Value
}

// JSON returns them as an object. Each value keeps its bytes, as it would in an HTTP body.
func (a Arguments) JSON() []byte {
	object := append(make([]byte, 0, len(a.sent.Source())), '{')
	for field := range a.sent.Members() {
		name := string(field.Name())
		if name == KeyArgument {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		quoted, _ := json.Marshal(name)
		object = append(append(append(object, quoted...), ':'), field.Source()...)
	}
	return append(object, '}')
}

// arguments returns all that was sent, with null as nothing.
func (c call) arguments() []byte {
	if string(c.Arguments) == "null" {
		return nil
	}
	return c.Arguments
}

func (c call) params() (map[string]any, error) { return wire.Params(c.arguments()) }

// parse separates the key from the other arguments.
func (c call) parse() (_ Arguments, key string, err error) {
	sent, err := wire.Object(c.arguments())
	if err != nil {
		return Arguments{}, "", err
	}
	params := sent.Fields()
	key, err = c.takeKey(params)
	return Arguments{params, sent}, key, err
}

// takeKey removes the key's argument from params, and returns the key that counts. A host's
// key that is malformed does not give way to the model's, which would be another scope.
func (c call) takeKey(params map[string]any) (string, error) {
	value, given := c.Meta[MetaKey]
	if !given {
		value, given = params[KeyArgument]
	}
	delete(params, KeyArgument)
	if !given {
		return "", wire.MissingKey.New("the call needs the argument %s, with the same value on every repeat", KeyArgument)
	}
	key, isText := value.(string)
	if !isText {
		return "", wire.InvalidKey.New("the key must be a string")
	}
	return key, nil
}

// checkScope is wire.CheckScope for a call.
func (c call) checkScope(purpose string) error {
	for _, part := range [...]struct{ name, actual string }{{MetaCaller, c.caller}, {MetaPurpose, purpose}} {
		if value, given := c.Meta[part.name]; given {
			if expected, _ := value.(string); expected != part.actual {
				return wire.WrongScope.New("%s says %.80q, and this call has %q", part.name, expected, part.actual)
			}
		}
	}
	return nil
}
