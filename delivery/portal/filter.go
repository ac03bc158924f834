package portal

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// A filter is typed as lines of a name, an equals sign and values. A word that looks
// like part of a richer language is refused, unless it is in quotation marks.

const quotedWord = `"(?:[^"\\]|\\.)*"|'[^']*'|“[^”]*”|‘[^’]*’|«[^»]*»`

var (
	filterLine  = regexp.MustCompile(`^\s*(` + quotedWord + `|[^=]*?)\s*==?(.*)$`)
	filterValue = regexp.MustCompile(quotedWord + `|[^,\s]+`)
	quoted      = regexp.MustCompile(`^(?:` + quotedWord + `)$`)
	unclearWord = regexp.MustCompile(`[=,;|&!<>~()\[\]{}"“”‘«»]|^'|'$|^(?i:and|or|not)$`)
)

// filterText writes a filter as readFilter reads it.
func filterText(filter map[string][]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(filter)) {
		text.WriteString(writeWord(name) + " =")
		for _, value := range filter[name] {
			text.WriteString(" " + writeWord(value))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func writeWord(word string) string {
	if unclearWord.MatchString(word) {
		return strconv.Quote(word)
	}
	return word
}

func readFilter(f form, u *delivery.EndpointUpdate) error {
	filter := map[string][]string{}
	for i, line := range strings.Split(f.Get("filter"), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		words, err := filterWords(line, i+1)
		if err != nil {
			return err
		}
		name, values := words[0], words[1:]
		if _, repeated := filter[name]; repeated {
			return web.Invalid("filter", locale.SayCount("input.filter_repeats", i+1))
		}
		filter[name] = values
	}
	u.Filter = &filter
	return nil
}

// filterWords returns a line's name, and then its values.
func filterWords(line string, number int) ([]string, error) {
	m := filterLine.FindStringSubmatch(line)
	if m == nil {
		return nil, web.Invalid("filter", locale.SayCount("input.filter_line", number))
	}
	words := append([]string{m[1]}, filterValue.FindAllString(m[2], -1)...)
	for i, word := range words {
		if quoted.MatchString(word) {
			words[i] = unquote(word)
			continue
		}
		// Base64 may end in equals signs, and at the end of a line they can start no other label.
		if unpadded := strings.TrimRight(word, "="); i == len(words)-1 && unpadded != "" {
			word = unpadded
		}
		if unclearWord.MatchString(word) {
			return nil, web.Invalid("filter", locale.SayCount("input.filter_unclear", number, "value", fmt.Sprintf("%.64s", words[i])))
		}
	}
	return words, nil
}

func unquote(word string) string {
	if plain, err := strconv.Unquote(word); err == nil && word[0] == '"' {
		return plain
	}
	marks := []rune(word)
	return string(marks[1 : len(marks)-1])
}
