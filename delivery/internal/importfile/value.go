package importfile

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A value is the text of a cell, or of a JSON string. Any other JSON is as it was written.
type value struct {
	text string
	kind kind
}

type kind int

const (
	// typed is a cell of CSV, in which a word such as NULL stands for nothing.
	typed kind = iota
	jsonString
	jsonNumber
	jsonOther
)

func jsonValue(raw json.RawMessage) value {
	var text string
	switch {
	case json.Unmarshal(raw, &text) == nil: // null too
		return value{text, jsonString}
	case raw[0] == '-' || unicode.IsDigit(rune(raw[0])):
		return value{string(raw), jsonNumber}
	}
	return value{string(raw), jsonOther}
}

// nothings are what databases, spreadsheets and data frames write for a missing value.
var nothings = []string{"NULL", "null", `\N`, "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "-"}

func (v value) trimmed() string {
	text := strings.TrimFunc(v.text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if v.kind == typed && slices.Contains(nothings, text) {
		return ""
	}
	return text
}

func (v value) isBlank() bool { return v.trimmed() == "" }

func (v value) word() (string, error) {
	if v.kind == jsonOther {
		return "", errors.New("must be text")
	}
	return v.trimmed(), nil
}

// prose keeps words such as None, which a person may have meant.
func (v value) prose() (*string, error) {
	if v.kind == typed && (v.text == "NULL" || v.text == `\N`) {
		return new(""), nil
	}
	_, err := v.word()
	return new(strings.ReplaceAll(v.text, "\u00a0", " ")), err
}

// mangled matches what a spreadsheet makes of an id that is a number, and a formula.
var mangled = regexp.MustCompile(`^(\d([.,]\d+)?[eE]\+\d+|\d+[.,]0+|\d{1,3}(,\d{3})+|['=].*)$`)

func (v value) identifier() (string, error) {
	text, err := v.word()
	if v.kind != jsonString && mangled.MatchString(text) {
		return "", errors.New("looks as if a spreadsheet has rewritten it; save the column as text")
	}
	return text, err
}

// list reads a JSON list, one of PostgreSQL or Python, or just words with separators.
func (v value) list() (*[]string, error) {
	var words []string
	text := v.trimmed()
	if json.Unmarshal([]byte(text), &words) == nil {
		if slices.ContainsFunc(words, func(word string) bool { return strings.TrimSpace(word) == "" }) {
			return nil, errors.New("has a blank entry")
		}
		return &words, nil
	}
	if v.kind == jsonOther {
		return nil, errors.New("must be a list of strings")
	}
	words = strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;|[]{}"'‘’“”`, r) })
	return &words, nil
}

func (v value) object() (*map[string]string, error) {
	var object map[string]string
	if !v.isBlank() && json.Unmarshal([]byte(v.trimmed()), &object) != nil {
		return nil, errors.New(`must be a JSON object of strings, such as {"name": "value"}`)
	}
	return &object, nil
}

var (
	decimal = regexp.MustCompile(`^[+-]?(\d+|\d*[.,]\d+)([eE][+-]?\d+)?$`)
	// grouped is a thousand to some people, and one to others.
	grouped = regexp.MustCompile(`^\+?[1-9]\d{0,2}[.,]\d{3}$`)
)

func (v value) number() (*float64, error) {
	text := v.trimmed()
	if text == "" {
		return new(0.0), nil
	}
	if v.kind != jsonNumber && grouped.MatchString(text) {
		return nil, errors.New(text + " may have a thousands separator or three decimals; write it without either")
	}
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || !decimal.MatchString(text) {
		return nil, errors.New("must be a plain number, such as 1000 or 0.5")
	}
	return &n, nil
}

func (v value) boolean() (*bool, error) {
	switch strings.ToLower(v.trimmed()) {
	case "":
		return nil, nil
	case "true", "t", "yes", "y", "1":
		return new(true), nil
	case "false", "f", "no", "n", "0":
		return new(false), nil
	}
	return nil, errors.New("must be true or false")
}

// state reads whether an endpoint is active.
func (v value) state() (*bool, error) {
	switch strings.ToLower(v.trimmed()) {
	case "active", "enabled", "on":
		return new(true), nil
	case "inactive", "disabled", "off":
		return new(false), nil
	}
	return v.boolean()
}
