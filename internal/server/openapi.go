package server

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/semel-go/semel/internal/service"
)

// components holds the parts of the OpenAPI document that no service file changes.
//
//go:embed openapi.json
var components json.RawMessage

// object is a JSON object of the OpenAPI document.
type object = map[string]any

func ref(path string) object { return object{"$ref": "#/components/" + path} }

// describe returns the OpenAPI 3.1 document of a service.
func describe(f *service.File) object {
	paths := object{"/healthz": object{"get": object{"operationId": "semel_health", "security": []object{}, "responses": responses("Healthy")}}}
	var purposes []string
	for _, op := range f.Operations {
		if op.Writes {
			purposes = append(purposes, op.Name)
			paths["/ops/"+op.Name] = object{"post": describeWrite(op)}
		} else {
			paths["/ops/"+op.Name] = object{"get": describeRead(op)}
		}
	}
	if len(purposes) > 0 {
		scope := []object{{"name": "purpose", "in": "path", "required": true, "schema": object{"type": "string", "enum": purposes}}, ref("parameters/KeyQuery")}
		receipt := func(id, summary string) object {
			return object{"operationId": id, "summary": summary, "parameters": scope, "responses": responses("Receipt")}
		}
		paths["/receipts/{purpose}"] = object{"get": receipt("semel_lookup", "Look up a key's outcome. Absent is not final.")}
		paths["/receipts/{purpose}/seal"] = object{"post": receipt("semel_seal", "Return a key's outcome, or close the key so that it never gets one.")}
	}
	document := object{"openapi": "3.1.0", "info": object{"title": f.Title(), "version": "1"}, "paths": paths, "components": components}
	if len(f.Callers) > 0 {
		document["security"] = []object{{"bearer": []string{}}}
	}
	return document
}

func responses(success string) object {
	return object{"200": ref("responses/" + success), "default": ref("responses/Problem")}
}

// describeOperation returns what a write and a read share. status is that of a failed else.
func describeOperation(op *service.Operation, status string) object {
	result := object{"type": "object", "properties": object{}}
	columns, many := op.Result()
	for _, name := range columns {
		result["properties"].(object)[name] = object{}
	}
	if many {
		result = object{"type": "object", "required": []string{"rows"}, "properties": object{"rows": object{"type": "array", "items": result}}}
	}
	success := object{"description": "The result.", "content": object{"application/json": object{"schema": result}}}
	answers := object{"200": success, "default": ref("responses/Problem")}
	if op.Writes {
		success["headers"] = object{"Semel-Outcome": ref("headers/Outcome"), "Idempotent-Replayed": ref("headers/Replayed")}
	}
	if codes := op.Codes(); len(codes) > 0 {
		answers[status] = object{"$ref": "#/components/responses/Problem", "description": "Among others, the codes " + strings.Join(codes, ", ") + "."}
	}
	return object{"operationId": op.Name, "description": op.Description, "responses": answers}
}

// embed returns a parameter's schema for use inside the document. Without an $id of its
// own, a $ref in it would be looked up from the document's root.
func embed(op *service.Operation, p *service.Param) object {
	if text, _ := json.Marshal(p.Schema); !bytes.Contains(text, []byte(`"$ref":`)) {
		return p.Schema
	}
	schema := object{"$id": "urn:semel:param:" + op.Name + ":" + p.Name}
	maps.Copy(schema, p.Schema)
	return schema
}

// describeParams returns the schema of the object that holds an operation's parameters.
func describeParams(op *service.Operation) object {
	properties, required := object{}, []string{}
	for _, p := range op.Params {
		if properties[p.Name] = embed(op, p); p.Required() {
			required = append(required, p.Name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func describeWrite(op *service.Operation) object {
	d := describeOperation(op, "409")
	d["parameters"] = []object{ref("parameters/Key")}
	d["requestBody"] = object{"required": slices.ContainsFunc(op.Params, (*service.Param).Required), "content": object{"application/json": object{"schema": describeParams(op)}}}
	return d
}

func describeRead(op *service.Operation) object {
	parameters := []object{}
	for _, p := range op.Params {
		parameter := object{"name": p.Name, "in": "query", "required": p.Required()}
		if kind := p.Schema["type"]; kind == "array" || kind == "object" {
			parameter["content"] = object{"application/json": object{"schema": embed(op, p)}}
		} else {
			parameter["schema"] = embed(op, p)
		}
		parameters = append(parameters, parameter)
	}
	d := describeOperation(op, "404")
	d["parameters"] = parameters
	return d
}
