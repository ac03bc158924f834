// Package extra is the format of the opaque field of each store record: a JSON
// object, or nothing when all is default.
//
// This is stored data. Members may be added, at the top level of an object and
// with omitzero; none may be renamed or change its meaning.
package extra

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"
)

// Record is any of the formats.
type Record interface {
	Endpoint | Credentials | Delivery | Event | Tenant | Store | Creations
}

// Decode reads an opaque field.
func Decode[T Record](data []byte) (T, error) {
	if len(data) == 0 {
		return *new(T), nil
	}
	var v T
	err := json.Unmarshal(data, &v)
	return v, err
}

// Encode writes v over old, keeping the members of old that only a newer
// release understands.
func Encode[T Record](old []byte, v T) []byte {
	data := mustMarshal(v)
	if unknown := members(old); len(unknown) > 0 {
		for _, name := range namesOf[T]() {
			delete(unknown, name)
		}
		if len(unknown) > 0 {
			maps.Copy(unknown, members(data))
			data = mustMarshal(unknown)
		}
	}
	if string(data) == "{}" {
		return nil
	}
	return data
}

// knownNames remembers namesOf by type.
var knownNames sync.Map

// namesOf returns the names of a format's members. Going by name, and not by
// what decodes, lets a damaged member be written over.
func namesOf[T Record]() []string {
	t := reflect.TypeFor[T]()
	if names, ok := knownNames.Load(t); ok {
		return names.([]string)
	}
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	knownNames.Store(t, names)
	return names
}

// members splits an object. Anything else has none.
func members(data []byte) map[string]json.RawMessage {
	var m map[string]json.RawMessage
	if len(data) == 0 || json.Unmarshal(data, &m) != nil {
		return nil
	}
	return m
}

// mustMarshal cannot fail: numbers and times are checked on their way in.
func mustMarshal[T Record | Pace | map[string]json.RawMessage](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("outhook: encoding a record: " + err.Error())
	}
	return data
}
