package schemacheck

import (
	"bytes"
	"encoding/json"
	"slices"
)

// An Object is a JSON object that keeps its members in order and as they were written.
type Object struct {
	names  []string
	values map[string]json.RawMessage
}

// Get returns a member's value, or nil.
func (o *Object) Get(name string) json.RawMessage { return o.values[name] }

// Set replaces a member, or adds it at the end. A nil value removes it.
func (o *Object) Set(name string, value json.RawMessage) {
	if _, had := o.values[name]; !had {
		o.names = append(o.names, name)
	}
	o.values[name] = value
}

// readObject returns nil for valid JSON that is not an object.
func readObject(text json.RawMessage) *Object {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil
	}
	o := &Object{values: map[string]json.RawMessage{}}
	for decoder.More() {
		name, _ := decoder.Token() // the text is valid
		var value json.RawMessage
		_ = decoder.Decode(&value)
		o.Set(name.(string), value)
	}
	return o
}

func (o *Object) encode() json.RawMessage {
	var members []json.RawMessage
	for _, name := range o.names {
		if value := o.values[name]; value != nil {
			quoted, _ := json.Marshal(name) // a string always encodes
			members = append(members, slices.Concat(quoted, []byte(":"), value))
		}
	}
	return enclose('{', members, '}')
}

func enclose(opening byte, items []json.RawMessage, closing byte) json.RawMessage {
	text := []byte{opening}
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	return append(text, closing)
}

// The keywords that hold a schema or a list of them, and those that hold schemas by name.
var (
	inlineKeywords = []string{
		"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema", "else", "if", "items",
		"not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
	}
	namedKeywords = []string{"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}
)

// Rewrite returns a schema, which must be valid JSON, after edit has seen it and
// every schema inside it, the innermost first.
func Rewrite(schema json.RawMessage, edit func(*Object)) json.RawMessage {
	var list []json.RawMessage
	if json.Unmarshal(schema, &list) == nil && list != nil {
		for i := range list {
			list[i] = Rewrite(list[i], edit)
		}
		return enclose('[', list, ']')
	}
	o := readObject(schema)
	if o == nil {
		return schema
	}
	for _, keyword := range o.names {
		if slices.Contains(inlineKeywords, keyword) {
			o.Set(keyword, Rewrite(o.Get(keyword), edit))
		} else if slices.Contains(namedKeywords, keyword) {
			o.Set(keyword, rewriteMembers(o.Get(keyword), edit))
		}
	}
	edit(o)
	return o.encode()
}

func rewriteMembers(schemas json.RawMessage, edit func(*Object)) json.RawMessage {
	o := readObject(schemas)
	if o == nil {
		return schemas
	}
	for _, name := range o.names {
		o.Set(name, Rewrite(o.Get(name), edit))
	}
	return o.encode()
}
