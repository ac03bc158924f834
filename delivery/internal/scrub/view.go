package scrub

import (
	"encoding/hex"
	"encoding/json"
	"html"
	"regexp"
	"strings"
)

// A view is a text with some layers of escapes undone.
type view struct {
	text string
	// origins holds, for each byte of text and for its end, the offset in the
	// original that it came from. It is nil for the original itself.
	origins []int
}

func (v view) origin(i int) int {
	if v.origins == nil {
		return i
	}
	return v.origins[i]
}

// mark sets the bytes of the original that gave v.text[from:to].
func (v view) mark(hidden []bool, from, to int) {
	for i := v.origin(from); i < v.origin(to); i++ {
		hidden[i] = true
	}
}

// viewsOf returns text, and then what each round of unescaping makes of it.
func viewsOf(text string) []view {
	views := []view{{text: text}}
	for range escapeDepth {
		next, changed := views[len(views)-1].unescaped()
		if !changed {
			break
		}
		views = append(views, next)
	}
	return views
}

// escapeStarts include line breaks and NUL, which wrapping and UTF-16 put
// between the characters of a secret.
const escapeStarts = "%\\&\r\n\x00"

var (
	escape = regexp.MustCompile(`^(?i:(?:%|\\x)[0-9a-f]{2}|(?:\\ud[89ab][0-9a-f]{2})?\\u[0-9a-f]{4}|\\[[:punct:]nrt]|&#?\w{1,10};|[\r\n\x00])`)

	// openEscape matches what is left of an escape that was cut in two.
	openEscape = regexp.MustCompile(`(?:%[0-9a-f]?|\\+(?:[ux][0-9a-f]{0,3})?|&#?\w{0,10})$`)
)

func (v view) unescaped() (next view, changed bool) {
	if !strings.ContainsAny(v.text, escapeStarts) {
		return v, false
	}
	var text strings.Builder
	next.origins = make([]int, 0, len(v.text)+1)
	for i := 0; i < len(v.text); {
		plain, length := v.text[i:i+1], 1
		if strings.Contains(escapeStarts, plain) {
			if found := escape.FindString(v.text[i:]); found != "" {
				plain, length = unescape(found), len(found)
			}
		}
		text.WriteString(plain)
		for range len(plain) {
			next.origins = append(next.origins, v.origin(i))
		}
		i += length
	}
	next.text, next.origins = text.String(), append(next.origins, v.origin(len(v.text)))
	return next, next.text != v.text
}

// unescape decodes one match of escape.
func unescape(found string) string {
	switch {
	case len(found) == 1:
		return ""
	case found[0] == '&':
		return html.UnescapeString(found)
	case found[0] == '%' || found[1] == 'x' || found[1] == 'X':
		b, _ := hex.DecodeString(found[len(found)-2:]) // the pattern has checked the digits
		return string(b)
	}
	var plain string
	if json.Unmarshal([]byte(`"`+found+`"`), &plain) != nil {
		return found[1:] // an escape that JSON lacks, such as \'
	}
	return plain
}

func withoutOpenEscape(folded string) string {
	end := folded[max(len(folded)-12, 0):]
	if !strings.ContainsAny(end, escapeStarts) {
		return folded
	}
	return strings.TrimSuffix(folded, openEscape.FindString(end))
}
