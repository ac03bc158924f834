package portal

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// maxFieldDepth bounds the table of fields. The page also has the whole schema.
const maxFieldDepth = 4

// schemaField is a row in the table of an event type's fields.
type schemaField struct {
	Path, Type, Description string
	Optional                bool
}

// schema has the keywords of a JSON Schema that the table shows.
type schema struct {
	Type        json.RawMessage // a name or a list of names
	Format      string
	Description string
	Properties  map[string]json.RawMessage
	Required    []string
	Items       json.RawMessage
}

// readSchema leaves out what has another shape than it expects, as does the schema "true".
func readSchema(raw json.RawMessage) (s schema) {
	_ = json.Unmarshal(raw, &s)
	return s
}

func (s schema) typeName() string {
	names := make([]string, 1)
	if json.Unmarshal(s.Type, &names[0]) != nil {
		_ = json.Unmarshal(s.Type, &names) // a schema need not have a type
	}
	if s.Format != "" {
		return strings.Join(names, " | ") + " (" + s.Format + ")"
	}
	return strings.Join(names, " | ")
}

// fieldsOf lists the properties of a schema, and theirs, with paths such as "lines[].cents".
func fieldsOf(path string, raw json.RawMessage) (fields []schemaField) {
	s := readSchema(raw)
	if strings.Count(path, ".")+strings.Count(path, "[]") >= maxFieldDepth {
		return nil
	}
	if s.Items != nil {
		return fieldsOf(path+"[]", s.Items)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := readSchema(s.Properties[name])
		field := schemaField{Path: strings.TrimPrefix(path+"."+name, "."), Type: property.typeName(), Description: property.Description, Optional: !slices.Contains(s.Required, name)}
		fields = append(append(fields, field), fieldsOf(field.Path, s.Properties[name])...)
	}
	return fields
}
