package upgrade

import "encoding/json"

// object is an opaque field, split into members that keep their own encoding.
type object map[string]json.RawMessage

func decode(data []byte) (o object, ok bool) {
	o = object{}
	if len(data) == 0 {
		return o, true
	}
	err := json.Unmarshal(data, &o)
	return o, err == nil && o != nil
}

// encode returns nil for an object without members.
func (o object) encode() []byte {
	if len(o) == 0 {
		return nil
	}
	data, _ := json.Marshal(o) // every member is valid JSON
	return data
}

// take removes some members, and returns those that were there.
func (o object) take(names ...string) object {
	taken := object{}
	for _, name := range names {
		if value, ok := o[name]; ok {
			taken[name] = value
			delete(o, name)
		}
	}
	return taken
}

// member decodes as much of one member as it can.
func member[T any](o object, name string) (value T) {
	_ = json.Unmarshal(o[name], &value) // a missing or damaged member says nothing
	return value
}
