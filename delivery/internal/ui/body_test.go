package ui

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJSONIsMadeReadableWithoutChangingValuesOrBallooning(t *testing.T) {
	deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
	for text, want := range map[string]string{
		`{"n":1.0e999}`:                        "{\n  \"n\": 1.0e999\n}",
		`"a\u0026b \u00e9 \ud83d\ude00 \/"`:    `"a&b é 😀 /"`,
		`"\\u0026 \u0022 \n \u202e \ud83d \""`: `"\\u0026 \u0022 \n \u202e \ud83d \""`,
		`{"cut":"a\u0026b`:                     `{"cut":"a&b`,
		`C:\u0026 is no JSON`:                  `C:\u0026 is no JSON`,
		deep:                                   deep,
	} {
		assert.Equal(t, want, Readable([]byte(text)))
	}
}

func TestOnlyTextIsShownAsText(t *testing.T) {
	for _, binary := range []string{"\xff\xd8\xff\xe0JF", "\x89PNG\r\n\x1a\n", "a\x00b"} {
		assert.Equal(t, Body{Binary: true}, bodyOf([]byte(binary), false), "%q", binary)
	}
	for data, want := range map[string]string{
		"caf\xe9": `caf\xe9`, "caf\xc3": `caf\xc3`, "\x1b[31mno\x1b[0m é": `\x1b[31mno\x1b[0m é`, "a stray \x07 in a line": `a stray \x07 in a line`,
	} {
		assert.Equal(t, Body{Text: want, Escaped: true}, bodyOf([]byte(data), false))
	}
	assert.Equal(t, Body{Text: "a\tb\r\n"}, bodyOf([]byte("a\tb\r\n"), false))
	assert.Equal(t, Body{Text: "caf"}, bodyOf([]byte("caf\xf0\x9f\x98"), true), "a cut inside a character")
}
