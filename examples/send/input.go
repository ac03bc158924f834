package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxRecord is the library's limit on a payload.
	maxRecord = 5 << 20
	// maxListed is how many bad or dead records are named.
	maxListed = 20
)

type record struct {
	line int
	data json.RawMessage
	// eventID is set once the database is open.
	eventID string
}

// readInput returns all the records or none. Nothing is sent from an input with
// a bad record, so however it is mended, no record goes out twice.
func readInput(file string, stdin io.Reader, out *log.Logger) ([]record, error) {
	if file == "" || file == "-" {
		out.Print("reading standard input to its end")
	} else {
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		stdin = f
	}
	text, err := io.ReadAll(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}

	var records []record
	var number, bad int
	for line := range bytes.Lines(text) {
		number++
		// Files joined with cat keep their byte order marks.
		if line = bytes.Trim(line, " \t\r\n\ufeff"); len(line) == 0 {
			continue
		}
		if err := checkRecord(line); err == nil {
			records = append(records, record{line: number, data: line})
		} else if bad++; bad <= maxListed {
			out.Printf("line %d: %v", number, err)
		}
	}
	if bad > 0 {
		return nil, fmt.Errorf("nothing was sent (bad lines: %d). Each line must be one whole JSON value; jq -c '.[]' makes that of an array", bad)
	}
	return records, nil
}

func checkRecord(line []byte) error {
	switch {
	case len(line) > maxRecord:
		return fmt.Errorf("the record is %d bytes; the limit is 5 MiB", len(line))
	case !utf8.Valid(line):
		return errors.New("the text is not UTF-8; save the file as UTF-8")
	}
	return json.Unmarshal(line, new(json.RawMessage))
}
