package schemacheck

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

var errLoop = errors.New("a reference leads back to itself without going into the data")

// A graph links the places of a schema that apply to the same value. A loop in it would
// overflow the validator's stack, which no program can recover from.
type graph struct {
	// next and refs hold each place's inline subschemas and references, by its JSON
	// Pointer. Named holds the places of ids and anchors.
	next, refs map[string][]string
	named      map[string]string
}

func checkLoops(schema any) error {
	g := graph{next: map[string][]string{}, refs: map[string][]string{}, named: map[string]string{}}
	g.add("", schema)
	finished := map[string]bool{}
	for place := range g.refs {
		if g.loops(place, finished) {
			return errLoop
		}
	}
	return nil
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// add records a value, and returns the places of its members or items.
func (g *graph) add(place string, value any) (inner []string) {
	if items, ok := value.([]any); ok {
		for i, item := range items {
			inner = append(inner, place+"/"+strconv.Itoa(i))
			g.add(inner[i], item)
		}
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		at := place + "/" + pointerEscapes.Replace(name)
		inner = append(inner, at)
		list := g.add(at, member)
		switch text, _ := member.(string); name {
		case "not", "if", "then", "else":
			g.next[place] = append(g.next[place], at)
		case "allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies":
			g.next[place] = append(g.next[place], list...)
		case "$ref", "$dynamicRef":
			if text != "" {
				g.refs[place] = append(g.refs[place], text)
			}
		case "$id":
			g.named[text] = place
		case "$anchor", "$dynamicAnchor":
			g.named["#"+text] = place
		}
	}
	return inner
}

func (g *graph) target(ref string) string {
	document, fragment, _ := strings.Cut(ref, "#")
	if place, ok := g.named["#"+fragment]; ok && fragment != "" {
		return place
	}
	pointer, _ := url.PathUnescape(fragment) // the schema has been resolved, so it is valid
	return g.named[document] + pointer
}

// loops searches depth first. A place is in finished, as false, while it is being searched.
func (g *graph) loops(place string, finished map[string]bool) bool {
	if done, seen := finished[place]; seen {
		return !done
	}
	finished[place] = false
	next := g.next[place]
	for _, ref := range g.refs[place] {
		next = append(next, g.target(ref))
	}
	for _, to := range next {
		if g.loops(to, finished) {
			return true
		}
	}
	finished[place] = true
	return false
}
