// Package importfile reads a list of endpoints, in JSON Lines or CSV, as another sender
// exports it or a person saves it. It does not guess: what could mean two things is refused.
package importfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"
)

// maxPreamble is how many lines, such as a title, may come before the first row or the header.
const maxPreamble = 20

var (
	errRowTooLong = fmt.Errorf("the row is over %d bytes", maxRowBytes)
	errNotUTF8    = errors.New("the row is not UTF-8; save the file as UTF-8")
)

// A source gives a file's rows one by one, and then [io.EOF].
type source func() (Row, error)

// Read yields the rows of a file, and passes over the fields named in ignore. A bad row
// has an Err. An error beside a row is about the whole file, and is the last thing yielded.
func Read(file io.Reader, ignore []string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		next, err := open(newLines(file), newVocabulary(ignore))
		for err == nil {
			var row Row
			if row, err = next(); err == nil && !yield(row, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Row{}, err)
		}
	}
}

// open looks for a JSON object or a header of CSV, whichever comes first.
func open(in *lines, names vocabulary) (source, error) {
	var preamble []line
	for len(preamble) < maxPreamble {
		l, err := in.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		text := strings.TrimSpace(l.text)
		if text == "" && !l.tooLong {
			continue
		}
		preamble = append(preamble, l)
		switch {
		case text == "{" || text == "[" || strings.HasPrefix(text, "[{"):
			return nil, fmt.Errorf("line %d: the file is one JSON document, and must have one object on each line; jq -c '.[]' makes that of a list", l.number)
		case strings.HasPrefix(text, "{"):
			in.unread(preamble)
			return jsonLines{in, names}.next, nil
		case isComment(text):
			continue
		}
		if comma, found := names.separatorOfHeader(l.text); found {
			in.unread([]line{l})
			return openTable(in, names, comma)
		}
	}
	if len(preamble) == 0 {
		return nil, errors.New("the file is empty")
	}
	return nil, errors.New("the file is neither JSON Lines nor CSV with a header, such as tenant,id,url,secret")
}

func isComment(text string) bool {
	return strings.HasPrefix(text, "#") || strings.HasPrefix(text, "//")
}

type jsonLines struct {
	in    *lines
	names vocabulary
}

func (j jsonLines) next() (Row, error) {
	for {
		l, err := j.in.next()
		if err != nil {
			return Row{}, err
		}
		switch text := strings.TrimSpace(l.text); {
		case l.tooLong:
			return Row{Line: l.number, Err: errRowTooLong}, nil
		case text == "" || isComment(text):
		case !utf8.ValidString(text):
			return Row{Line: l.number, Err: errNotUTF8}, nil
		default:
			cells, err := j.cellsOf(text)
			return rowOf(l.number, cells, err), nil
		}
	}
}

// cellsOf keeps a member that is given twice, which a map would not.
func (j jsonLines) cellsOf(text string) (cells []cell, err error) {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(struct{}))); ok {
		return nil, fmt.Errorf("the row is not valid JSON, at byte %d", syntax.Offset)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil, errors.New("the row is not a JSON object")
	}
	for decoder.More() {
		var raw json.RawMessage
		token, _ := decoder.Token() // the syntax has been checked
		_ = decoder.Decode(&raw)
		c := cell{value: jsonValue(raw)}
		c.name, _ = token.(string)
		if c.field, err = j.names.find(c.name); err != nil {
			return nil, err
		}
		cells = append(cells, c)
	}
	return cells, nil
}
