package web

import (
	"regexp"
	"strings"

	"github.com/outhook/outhook/delivery/internal/locale"
)

// ParseLabels reads labels that were typed as name=value, with spaces between them.
func ParseLabels(typed ...string) (map[string]string, error) {
	labels := map[string]string{}
	for pair := range strings.FieldsSeq(spacedEquals.ReplaceAllString(strings.Join(typed, " "), "=")) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, Invalid("label", locale.Say("input.label"))
		}
		if earlier, repeated := labels[name]; repeated && earlier != value {
			return nil, Invalid("label", locale.Say("invalid.repeated", "value", name))
		}
		labels[name] = value
	}
	return labels, nil
}

// spacedEquals has a space before it, since a value may end in an equals sign.
var spacedEquals = regexp.MustCompile(`\s+=\s*`)
