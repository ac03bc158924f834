package catalog

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/outhook/outhook/delivery/internal/schemacheck"
)

// widths are OpenAPI's formats for Go's numbers. Without one, code generators
// read an integer into 32 bits. They all know int32 and int64, so those stand for
// every kind that fits into them.
var widths = map[reflect.Kind]string{
	reflect.Int8: "int32", reflect.Int16: "int32", reflect.Int32: "int32", reflect.Uint8: "int32", reflect.Uint16: "int32",
	reflect.Int: "int64", reflect.Int64: "int64", reflect.Uint32: "int64",
	reflect.Uint: "uint64", reflect.Uint64: "uint64", reflect.Uintptr: "uint64",
	reflect.Float32: "float", reflect.Float64: "double",
}

// stateWidth gives 64 bits to a number whose schema was written without a format.
func stateWidth(schema *schemacheck.Object) {
	types := []string{""}
	if json.Unmarshal(schema.Get("type"), &types[0]) != nil {
		_ = json.Unmarshal(schema.Get("type"), &types) // it is a list, or absent
	}
	switch {
	case schema.Get("format") != nil || slices.Contains(types, "string"):
	case slices.Contains(types, "number"):
		schema.Set("format", json.RawMessage(`"double"`))
	case slices.Contains(types, "integer"):
		schema.Set("format", json.RawMessage(`"int64"`))
	}
}
