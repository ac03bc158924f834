package ui

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery"
)

// MaxShownBody is how much of a payload a page shows.
const MaxShownBody = 128 << 10

// Body is a payload or a response, for the part "body".
type Body struct {
	// Text is empty if the body is Binary, which is not meant for people. Escaped
	// says that it has some bytes written as \xNN.
	Text            string
	Binary, Escaped bool
	Size            int
	// Shortened says that Text is only the start of the Size bytes, and Cut that
	// those were only the start of what the receiver sent.
	Shortened, Cut bool
	// Download leads to the exact bytes.
	Download template.URL
}

// Body prepares a payload. The [Link] must lead to its download.
func (v *Visit) Body(data []byte, download string) Body {
	b := bodyOf(data[:min(len(data), MaxShownBody)], len(data) > MaxShownBody)
	b.Size, b.Shortened, b.Download = len(data), len(data) > MaxShownBody, template.URL(v.href(download))
	return b
}

// Answer is an attempt, for the part "response".
type Answer struct {
	delivery.Attempt
	Body Body
}

// Answer prepares an attempt. The [Link] leads to the download of its response.
// If it is empty, as for an attempt that is not logged, the page holds the bytes.
func (v *Visit) Answer(a delivery.Attempt, download string) Answer {
	b := bodyOf(a.Response, a.ResponseCut)
	b.Size, b.Cut, b.Download = len(a.Response), a.ResponseCut, template.URL(v.href(download))
	if download == "" {
		b.Download = template.URL("data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString(a.Response))
	}
	return Answer{a, b}
}

func bodyOf(data []byte, cut bool) Body {
	// A cut may fall inside a character.
	for i := 1; cut && i < utf8.UTFMax && i <= len(data); i++ {
		if tail := data[len(data)-i:]; utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) {
			data = data[:len(data)-i]
			break
		}
	}
	text, odd, controls := escapeOddBytes(data)
	if bytes.Contains(data, []byte{0}) || 2*odd > len(data) || 10*controls > len(data) {
		return Body{Binary: true}
	}
	if odd > 0 {
		return Body{Text: text, Escaped: true}
	}
	return Body{Text: Readable(data)}
}

// escapeOddBytes writes as \xNN the bytes that are not UTF-8, and control characters other
// than white space. It counts them, and among them the controls that start no colour code.
func escapeOddBytes(data []byte) (text string, odd, controls int) {
	const escape = 0x1b
	var out strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		control := (r < ' ' || r == unicode.MaxASCII) && !unicode.IsSpace(r)
		if control && r != escape {
			controls++
		}
		if control || r == utf8.RuneError && size == 1 {
			odd++
			fmt.Fprintf(&out, `\x%02x`, data[0])
		} else {
			out.WriteRune(r)
		}
		data = data[size:]
	}
	return out.String(), odd, controls
}

var jsonEscape = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)

// Readable indents JSON, and spells out the characters that it escapes without
// need, such as & and é. Its values stay as they are. Other text is unchanged.
func Readable(text []byte) string {
	depth, isJSON := scanJSON(text)
	if !isJSON {
		return string(text)
	}
	// Indenting what is deep would grow with the square of its size.
	const maxDepth = 32
	var indented bytes.Buffer
	if depth <= maxDepth && json.Indent(&indented, text, "", "  ") == nil {
		text = indented.Bytes()
	}
	return jsonEscape.ReplaceAllStringFunc(string(text), func(escape string) string {
		var plain string
		if json.Unmarshal([]byte(`"`+escape+`"`), &plain) != nil || strings.ContainsFunc(plain, needsEscape) {
			return escape
		}
		return plain
	})
}

func needsEscape(r rune) bool {
	return r == '"' || r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r)
}

// scanJSON reports how deep text nests, and whether it is JSON or the start of it.
func scanJSON(text []byte) (deepest int, isJSON bool) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		token, err := dec.Token()
		if err != nil {
			_, malformed := errors.AsType[*json.SyntaxError](err)
			return deepest, !malformed
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
}
