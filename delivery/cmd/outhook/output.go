package main

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// A result is what a command prints: as JSON, or by its write method.
type result interface{ write(p *page) }

func (s *session) print(results ...result) error {
	var p page
	for _, r := range results {
		if !s.json {
			r.write(&p)
			continue
		}
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r); err != nil {
			return err
		}
		p.line("%s", strings.TrimSuffix(text.String(), "\n"))
	}
	s.progress.clear()
	_, err := io.WriteString(s.stdout, p.String())
	return err
}

// A page is text for a terminal. All that is added to it passes through printable.
type page struct {
	lines []string
}

func (p *page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// gap separates a part from any that came before it.
func (p *page) gap() {
	if len(p.lines) > 0 {
		p.row()
	}
}

func (p *page) heading(format string, args ...any) {
	p.gap()
	p.line(format, args...)
}

// row adds cells, which line up with those of the rows next to it.
func (p *page) row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = printable(cell)
	}
	p.lines = append(p.lines, strings.Join(safe, "\t"))
}

// field adds a named value, unless it is empty.
func (p *page) field(name, value string) {
	if value != "" {
		p.row(name+":", value)
	}
}

// block adds text of many lines, marked so that none can pass for the program's own.
func (p *page) block(text string) {
	for line := range strings.Lines(text) {
		p.row("  | " + strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
}

func (p *page) String() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, line := range p.lines {
		_, _ = io.WriteString(w, line+"\n") // a Builder does not fail
	}
	_ = w.Flush()
	return trailingSpace.ReplaceAllString(out.String(), "\n")
}

var trailingSpace = regexp.MustCompile(` +\n`)

// printable replaces what a terminal could act on, such as an escape, a line break or a
// change of direction, with \uXXXX. Compact JSON keeps its meaning.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// secretParts find the password in a URL, in a DSN and in a parameter, and a key. Each
// match starts with the character before the secret.
var secretParts = []*regexp.Regexp{
	regexp.MustCompile(`(?s)://[^:]*(:.*)@`),
	regexp.MustCompile(`(?s)(:[^:]*)@`),
	regexp.MustCompile(`(?is)password\s*(=.+)`),
	regexp.MustCompile(`wh(?:sec|sk)(_[^=]+)`),
}

// withoutSecrets hides the passwords that inputs hold. The stores' errors quote none, but
// another error may quote a URL that was typed in the wrong place.
func withoutSecrets(message string, inputs []string) string {
	for _, input := range inputs {
		for _, part := range secretParts {
			if m := part.FindStringSubmatch(strings.TrimSpace(input)); m != nil && len(m[1]) > 1 {
				hidden, quoted := m[1][:1]+"[redacted]", strconv.Quote(m[1])
				message = strings.NewReplacer(m[1], hidden, quoted[1:len(quoted)-1], hidden).Replace(message)
			}
		}
	}
	return message
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// tenantText makes the empty id, and spaces around an id, visible.
func tenantText(id string) string {
	if id == "" || id != strings.TrimSpace(id) {
		return strconv.Quote(id)
	}
	return id
}

func counted[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
