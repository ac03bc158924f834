package endpoint

import (
	"fmt"
	"slices"

	"github.com/outhook/outhook/delivery/internal/extra"
)

// A feature is something that a node must understand before it sends to an
// endpoint that uses it. A record lists the features that it uses, so that a node
// of an older release leaves the work queued instead of sending it wrongly.
type feature struct {
	// name is stored data.
	name   string
	usedBy func(*Record) bool
}

var features = []feature{
	{"filter", func(r *Record) bool { return len(r.State.Filter) > 0 }},
	{"oauth2", func(r *Record) bool { return r.Credentials.OAuth2.TokenURL != "" }},
	{"tls", func(r *Record) bool { return r.Credentials.TLS != extra.TLS{} }},
	{"verification", func(r *Record) bool { return r.State.Unverified }},
}

func hasFeature(name string) bool {
	return slices.ContainsFunc(features, func(f feature) bool { return f.name == name })
}

// CheckFeatures returns an error if a record requires a feature that this
// release lacks.
func CheckFeatures(required []string) error {
	for _, name := range required {
		if !hasFeature(name) {
			return fmt.Errorf("it needs the feature %.64q, which this node's release of Outhook lacks", name)
		}
	}
	return nil
}

// requirements lists the features that r uses. It keeps those that it cannot
// judge: a newer release's, and all if the credentials cannot be read.
func (r *Record) requirements() []string {
	var required []string
	for _, name := range r.State.Requires {
		if r.Err != nil || !hasFeature(name) {
			required = append(required, name)
		}
	}
	for _, f := range features {
		if f.usedBy(r) && !slices.Contains(required, f.name) {
			required = append(required, f.name)
		}
	}
	return required
}
