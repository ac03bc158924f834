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

// labelJoint is a comma or the like before another label. A value may have those signs
// in it too, but hardly in that place.
var labelJoint = regexp.MustCompile(`(?:\s*[,;&]\s*|\s+(?i:and)\s+)([^\s,;&=]+\s*=)`)

// colonLabel is a label with a colon for its equals sign, and no URL.
var colonLabel = regexp.MustCompile(`(^|[\s,;])([^\s,;:/=]+):\s*([^\s/])`)

// quotedValue is a value in quotation marks.
var quotedValue = regexp.MustCompile(`=\s*["'“‘]([^\s"'”’]+)["'”’]`)

// LooksLikeLabels reports whether a search box has labels in it, however faulty, and no id or URL.
func LooksLikeLabels(typed string) bool {
	name, _, ok := strings.Cut(typed, "=")
	return ok && !strings.Contains(name, "?") || !ok && colonLabel.MatchString(typed)
}

// SearchLabels reads a search box as labels, and returns none for text that does not
// look like any. It is more lenient than [ParseLabels], for what people type.
func SearchLabels(typed string) (map[string]string, error) {
	if !LooksLikeLabels(typed) {
		return nil, nil
	}
	if !strings.Contains(typed, "=") {
		typed = colonLabel.ReplaceAllString(typed, "$1$2=$3")
	}
	typed = labelJoint.ReplaceAllString(typed, " $1")
	return ParseLabels(quotedValue.ReplaceAllString(typed, "=$1"))
}
