package importfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

func newCSVReader(r io.Reader, comma rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = comma, -1, comma != '\t'
	return reader
}

// separatorOfHeader returns the separator with which a line has the most fields that we know.
func (v vocabulary) separatorOfHeader(text string) (comma rune, found bool) {
	most := 1
	for _, candidate := range ",;\t|" {
		names, _ := newCSVReader(strings.NewReader(text), candidate).Read() // what is no CSV is no header
		known := slices.DeleteFunc(names, func(name string) bool { return v[plain(name)] == nil })
		if len(known) > most {
			comma, most, found = candidate, len(known), true
		}
	}
	return comma, found
}

// A table is CSV. It gives its reader one line at a time, so that after a quotation mark
// that was never closed it can go back to the rows which that swallowed.
type table struct {
	in     *lines
	reader *csv.Reader
	// taken holds the lines of the present record, size counts their bytes, and rest is what
	// the reader has yet to get of the last.
	taken []line
	size  int
	rest  string

	header []string
	// fields has nil for a column without a name.
	fields []*field
}

func openTable(in *lines, names vocabulary, comma rune) (source, error) {
	t := &table{in: in}
	t.reader = newCSVReader(t, comma)
	header, err := t.reader.Read()
	if err != nil {
		return nil, err
	}
	t.header, t.fields = header, make([]*field, len(header))
	for i, name := range header {
		if strings.TrimSpace(name) == "" {
			continue
		}
		if t.fields[i], err = names.find(name); err != nil {
			return nil, fmt.Errorf("line %d: %w", t.taken[0].number, err)
		}
	}
	return t.next, nil
}

// Read serves the CSV reader.
func (t *table) Read(p []byte) (int, error) {
	for t.rest == "" {
		l, err := t.in.next()
		if err != nil {
			return 0, err
		}
		if len(t.taken) == 0 && l.text == "" {
			continue
		}
		t.taken = append(t.taken, l)
		t.size += len(l.text) + 1
		if t.size > maxRowBytes {
			return 0, errRowTooLong
		}
		t.rest = l.text + "\n"
	}
	n := copy(p, t.rest)
	t.rest = t.rest[n:]
	return n, nil
}

func (t *table) next() (Row, error) {
	for {
		t.taken, t.size = t.taken[:0], 0
		texts, err := t.reader.Read()
		if err != nil {
			return t.refuse(err)
		}
		if t.isFiller(texts) {
			continue
		}
		cells, err := t.cellsOf(texts)
		return rowOf(t.taken[0].number, cells, err), nil
	}
}

// refuse turns an error of the CSV reader into a bad row, if reading can go on.
func (t *table) refuse(err error) (Row, error) {
	_, malformed := errors.AsType[*csv.ParseError](err)
	switch tooLong := t.size > maxRowBytes; {
	case tooLong && len(t.taken) == 1 && t.taken[0].quotes%2 == 0:
		return Row{Line: t.taken[0].number, Err: errRowTooLong}, nil
	case tooLong:
		// What follows may be the rest of a customer's text, which must not pass for rows.
		return Row{}, fmt.Errorf("line %d: a quotation mark is not closed within %d bytes", t.taken[0].number, maxRowBytes)
	case malformed:
		t.in.unread(t.taken[1:])
		return Row{Line: t.taken[0].number, Err: errors.New("a quotation mark is not closed, or is not doubled inside a quoted value")}, nil
	}
	return Row{}, err
}

// isFiller reports an empty row, a comment, or the header again, as in files that were joined.
func (t *table) isFiller(texts []string) bool {
	blank := func(texts []string) bool { return strings.TrimSpace(strings.Join(texts, "")) == "" }
	sameName := func(a, b string) bool { return plain(a) == plain(b) }
	return blank(texts) || isComment(texts[0]) && blank(texts[1:]) || slices.EqualFunc(texts, t.header, sameName)
}

func (t *table) cellsOf(texts []string) (cells []cell, err error) {
	if isComment(texts[0]) {
		return nil, errors.New("the row starts like a comment; remove it, or put another column first")
	}
	for i := range max(len(texts), len(t.fields)) {
		switch named := i < len(t.fields) && t.fields[i] != nil; {
		case i >= len(texts) && named:
			return nil, fmt.Errorf("the row has %d of the header's %d columns", len(texts), len(t.fields))
		case i >= len(texts):
		case !utf8.ValidString(texts[i]):
			return nil, errNotUTF8
		case named:
			cells = append(cells, cell{name: t.header[i], field: t.fields[i], value: value{text: texts[i]}})
		case strings.TrimSpace(texts[i]) != "":
			return nil, fmt.Errorf("column %d has a value but no name in the header; a value with a %q in it needs quotation marks", i+1, t.reader.Comma)
		}
	}
	return cells, nil
}
