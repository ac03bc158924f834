package importfile

import (
	"bufio"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxRowBytes = 1 << 20

type line struct {
	number int
	// text is without the line's end, and is cut short if the line is tooLong.
	text    string
	tooLong bool
	// quotes counts the quotation marks in the whole line.
	quotes int
}

// lines reads lines that end in LF, CRLF or CR, and can take some back.
type lines struct {
	in     *bufio.Reader
	count  int
	back   []line
	buffer []byte
}

func newLines(file io.Reader) *lines {
	return &lines{in: bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))}
}

func (ls *lines) unread(earlier []line) { ls.back = slices.Concat(earlier, ls.back) }

func (ls *lines) next() (l line, err error) {
	if len(ls.back) > 0 {
		l, ls.back = ls.back[0], ls.back[1:]
		return l, nil
	}
	ls.buffer = ls.buffer[:0]
	b, err := ls.in.ReadByte()
	for ; err == nil && b != '\n' && b != '\r'; b, err = ls.in.ReadByte() {
		if b == '"' {
			l.quotes++
		}
		if len(ls.buffer) == maxRowBytes {
			l.tooLong = true
			continue
		}
		ls.buffer = append(ls.buffer, b)
	}
	if err != nil && (err != io.EOF || len(ls.buffer) == 0) {
		return l, err
	}
	if b == '\r' {
		if err := ls.skipLineFeed(); err != nil {
			return l, err
		}
	}
	ls.count++
	l.number, l.text = ls.count, string(ls.buffer)
	return l, nil
}

func (ls *lines) skipLineFeed() error {
	b, err := ls.in.ReadByte()
	switch {
	case err == io.EOF:
		return nil
	case err == nil && b != '\n':
		return ls.in.UnreadByte()
	}
	return err
}
