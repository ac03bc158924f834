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
	// A secret of distinctBytes or more is removed wherever it occurs. A shorter
	// one could be part of any word or number, so it is removed only where it
	// stands alone, and not at all below shortestSecret.
	distinctBytes  = 8
	shortestSecret = 4

	// shortestEncoded is the same for base64 and hex, which no word resembles.
	shortestEncoded = 6

	// shortestStub is how much of a secret's start, at the end of a text that
	// was cut short, is taken to be that secret.
	shortestStub = 4

	// escapeDepth covers a URL inside JSON inside a page.
	escapeDepth = 3
)

// A Scrubber removes a set of secrets. The zero value removes nothing.
type Scrubber struct {
	public  []string // folded
	needles []needle
}

// A needle is one form of a secret, folded.
type needle struct {
	text string
	// alone means that it counts only with no letter or digit beside it.
	alone bool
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

// Add adds secrets. It ignores those shorter than 4 bytes.
func (s *Scrubber) Add(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) < shortestSecret || s.isPublic(fold(secret)) {
			continue
		}
		// Unescaping a text also unescapes what only looks like an escape in a secret.
		for _, v := range viewsOf(secret) {
			s.addPlain(v.text)
		}
		if misread := asLatin1(secret); misread != secret {
			s.addPlain(misread)
		}
		s.addEncoded(hex.EncodeToString([]byte(secret)))
		for offset := range 3 {
			s.addEncoded(base64Within(secret, offset))
		}
	}
}

func (s *Scrubber) addPlain(text string) {
	if text = fold(text); len(text) >= shortestSecret && !s.isPublic(text) {
		s.needles = append(s.needles, needle{text: text, alone: len(text) < distinctBytes})
	}
}

func (s *Scrubber) addEncoded(text string) {
	if text = fold(text); len(text) >= shortestEncoded && !s.isPublic(text) {
		s.needles = append(s.needles, needle{text: text})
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
	stub := distinctBytes
	if cut {
		stub = shortestStub
	}
	hidden := make([]bool, len(text))
	for _, v := range viewsOf(text) {
		folded := fold(v.text)
		whole := withoutOpenEscape(folded)
		for _, needle := range s.needles {
			needle.markIn(v, folded, hidden)
			if i := stubStart(whole, needle.text, stub); i >= 0 && !s.isPublic(whole[i:]) {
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

// markIn marks each occurrence of n in a view, whose folded text is given.
func (n needle) markIn(v view, folded string, hidden []bool) {
	for from := 0; ; {
		i := strings.Index(folded[from:], n.text)
		if i < 0 {
			return
		}
		start, end := from+i, from+i+len(n.text)
		if n.alone && (inWord(folded, start-1) || inWord(folded, end)) {
			from = start + 1
			continue
		}
		v.mark(hidden, start, end)
		from = end
	}
}

func inWord(folded string, i int) bool {
	return i >= 0 && i < len(folded) && ('a' <= folded[i] && folded[i] <= 'z' || '0' <= folded[i] && folded[i] <= '9')
}

// stubStart returns where the longest end of text begins that is also a start
// of needle, or -1 if that is shorter than least.
func stubStart(text, needle string, least int) int {
	if len(needle) <= least {
		return -1
	}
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
