// Package scrub removes secrets from text that others wrote. A receiver may
// echo the request, escaped in any of several ways, and a custom transport may
// quote it in an error.
package scrub

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
)

// Redacted stands in for a secret.
const Redacted = "[redacted]"

const (
	// shortestSecret keeps values such as "true" from being cut out of every
	// text that happens to contain them.
	shortestSecret = 8

	// shortestStub is how much of a secret's start, at the end of a text that
	// was cut short, is taken to be that secret.
	shortestStub = 4

	// escapeDepth covers a URL inside JSON inside a page.
	escapeDepth = 3
)

// A Scrubber removes a set of secrets. The zero value removes nothing.
type Scrubber struct {
	// public and needles are folded.
	public, needles []string
}

// Allow exempts the secrets that occur in any of texts, since whoever reads
// the result can see those anyway. Call it before adding secrets.
func (s *Scrubber) Allow(texts ...string) {
	for _, text := range texts {
		s.public = append(s.public, fold(text))
	}
}

func (s *Scrubber) isPublic(folded string) bool {
	return slices.ContainsFunc(s.public, func(text string) bool { return strings.Contains(text, folded) })
}

// Add adds secrets. It ignores those shorter than 8 bytes.
func (s *Scrubber) Add(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) < shortestSecret || s.isPublic(fold(secret)) {
			continue
		}
		// Unescaping a text also unescapes what only looks like an escape in a secret.
		for _, v := range viewsOf(secret) {
			s.addNeedle(v.text)
		}
		if misread := asLatin1(secret); misread != secret {
			s.addNeedle(misread)
		}
		s.addNeedle(hex.EncodeToString([]byte(secret)))
		for offset := range 3 {
			s.addNeedle(base64Within(secret, offset))
		}
	}
}

func (s *Scrubber) addNeedle(text string) {
	if text = fold(text); len(text) >= shortestSecret && !s.isPublic(text) {
		s.needles = append(s.needles, text)
	}
}

// asLatin1 returns what Node.js and Python make of a header's bytes.
func asLatin1(text string) string {
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// base64Within returns the characters that depend on secret alone, in the
// base64 of any text that has it at the given offset, modulo 3.
func base64Within(secret string, offset int) string {
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
	return encoded[(offset*8+5)/6 : (offset+len(secret))*8/6]
}

// Text returns text with each secret replaced. It finds them in either letter
// case, in hex or base64, and behind backslash, percent and HTML escapes. The
// start of a secret at the very end counts too: 8 bytes of it, or 4 if the text
// is known to have been cut.
func (s *Scrubber) Text(text string, cut bool) string {
	stub := shortestSecret
	if cut {
		stub = shortestStub
	}
	hidden := make([]bool, len(text))
	for _, v := range viewsOf(text) {
		folded := fold(v.text)
		whole := withoutOpenEscape(folded)
		for _, needle := range s.needles {
			for from := 0; ; from += len(needle) {
				i := strings.Index(folded[from:], needle)
				if i < 0 {
					break
				}
				from += i
				v.mark(hidden, from, from+len(needle))
			}
			if i := stubStart(whole, needle, stub); i >= 0 && !s.isPublic(whole[i:]) {
				v.mark(hidden, i, len(folded))
			}
		}
	}

	var out strings.Builder
	out.Grow(len(text))
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			out.WriteString(Redacted)
		}
	}
	return out.String()
}

// stubStart returns where the longest end of text begins that is also a start
// of needle, or -1 if that is shorter than least.
func stubStart(text, needle string, least int) int {
	for from := max(len(text)-len(needle), 0); ; from++ {
		i := strings.Index(text[from:], needle[:least])
		if i < 0 {
			return -1
		}
		if from += i; strings.HasPrefix(needle, text[from:]) {
			return from
		}
	}
}

// fold joins the characters that an echo may exchange: the two letter cases,
// the two alphabets of base64, and a form's + for a space. It keeps the length.
func fold(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		switch {
		case 'A' <= c && c <= 'Z':
			folded[i] += 'a' - 'A'
		case c == ' ' || c == '-':
			folded[i] = '+'
		case c == '_':
			folded[i] = '/'
		}
	}
	return string(folded)
}
