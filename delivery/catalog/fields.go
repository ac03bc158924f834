package catalog

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A member is a struct field as encoding/json writes it.
type member struct {
	name, description string
	typ               reflect.Type
	// depth is how many embedded structs it lies in.
	depth            int
	tagged, optional bool
}

// flatten returns a struct type with one plain field for each member that encoding/json
// writes for t.
func flatten(t reflect.Type) reflect.Type {
	all := membersOf(t, nil, false)
	var fields []reflect.StructField
	for i, m := range all {
		if hidden(all, i) {
			continue
		}
		options := ","
		if m.optional {
			options += "omitempty"
		}
		tag := fmt.Sprintf("json:%q", m.name+options)
		if m.description != "" {
			tag += fmt.Sprintf(" jsonschema:%q", m.description)
		}
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: m.typ, Tag: reflect.StructTag(tag)})
	}
	return reflect.StructOf(fields)
}

// hidden applies encoding/json's rule for members of one name: the shallowest wins, then
// the tagged one, and in a tie none does.
func hidden(all []member, i int) bool {
	m := all[i]
	for j, rival := range all {
		if j != i && rival.name == m.name && (rival.depth < m.depth || rival.depth == m.depth && (rival.tagged || !m.tagged)) {
			return true
		}
	}
	return false
}

// membersOf lists the members of t, which is embedded in the types of outer.
func membersOf(t reflect.Type, outer []reflect.Type, optional bool) (members []member) {
	if slices.Contains(outer, t) {
		return nil
	}
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		if strings.ContainsFunc(name, invalidInName) {
			name = ""
		}
		target, pointer := field.Type, field.Type.Kind() == reflect.Pointer
		if pointer {
			target = target.Elem()
		}
		embedded := field.Anonymous && target.Kind() == reflect.Struct
		switch {
		case tag == "-" || !field.IsExported() && !embedded:
		case embedded && name == "":
			members = append(members, membersOf(target, append(slices.Clip(outer), t), optional || pointer)...)
		default:
			m := member{
				name: cmp.Or(name, field.Name), description: field.Tag.Get("jsonschema"), typ: field.Type, depth: len(outer), tagged: name != "",
				optional: optional || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
			}
			if slices.Contains(options, "string") && quotable(target) {
				if m.typ = stringType; pointer {
					m.typ = reflect.PointerTo(stringType)
				}
			}
			members = append(members, m)
		}
	}
	return members
}

// invalidInName reports whether encoding/json ignores the name in a tag that has r in it.
func invalidInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" !#$%&()*+-./:;<=>?@[]^_{|}~", r)
}

// quotable reports whether the "string" option turns a t into a JSON string.
func quotable(t reflect.Type) bool {
	return !marshals(t) && (t.Kind() == reflect.String || t.Kind() >= reflect.Bool && t.Kind() <= reflect.Float64)
}
