package delivery

import (
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery/internal/inputcode"
)

const (
	maxPayloadBytes  = 5 << 20
	maxNameBytes     = 256
	maxHeaderBytes   = 16 << 10
	maxMetadataBytes = 16 << 10
	maxSecretBytes   = 1 << 10
	maxOwnURLBytes   = 4 << 10
	maxTextBytes     = 1 << 10
	maxEventTypes    = 1000
	maxPage          = 1000
	defaultPage      = 100
	maxInFlightLimit = 10_000
	minRateLimit     = 1.0 / (24 * 60 * 60)
	maxRateLimit     = 1e6
)

// checkText accepts a line of UTF-8, which may be empty.
func checkText(field, s string, limit int) error {
	switch {
	case len(s) > limit:
		return overLimit(field, inputcode.TooLong, float64(limit), fmt.Sprintf("is %d bytes; the limit is %d", len(s), limit))
	case !utf8.ValidString(s):
		return refuse(field, inputcode.NotText, "is not valid UTF-8")
	case strings.ContainsFunc(s, unicode.IsControl):
		return refuse(field, inputcode.NotText, "contains a control character")
	}
	return nil
}

// checkWord accepts printable text without spaces.
func checkWord(field, s string) error {
	if s == "" {
		return refuse(field, inputcode.Empty, "is empty")
	}
	if err := checkText(field, s, maxNameBytes); err != nil {
		return err
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return refuseValue(field, inputcode.HasSpace, s, fmt.Sprintf("%q contains a space or an unprintable character", s))
	}
	return nil
}

func checkID(field, id string) error {
	if strings.Contains(id, ".") {
		return refuse(field, inputcode.HasFullStop, "contains a full stop, which separates the parts of a signature")
	}
	return checkWord(field, id)
}

// checkName accepts a word that patterns are matched against.
func checkName(field, s string) error {
	if strings.Contains(s, "*") {
		return refuseValue(field, inputcode.HasAsterisk, s, "contains *, which only a pattern may")
	}
	return checkWord(field, s)
}

// cleanTime returns t as a store can keep it.
func cleanTime(field string, t time.Time) (time.Time, error) {
	if t = t.UTC(); t.Year() < 1 || t.Year() >= 9000 {
		return t, refuse(field, inputcode.BadTime, fmt.Sprintf("is in the year %d; it must be between 1 and 8999", t.Year()))
	}
	return t.Truncate(time.Microsecond), nil
}

// cleanPatterns trims patterns, and drops blank and repeated ones.
func cleanPatterns(field string, patterns []string) ([]string, error) {
	if len(patterns) > maxEventTypes {
		return nil, overLimit(field, inputcode.TooMany, maxEventTypes, fmt.Sprintf("has %d entries; the limit is %d", len(patterns), maxEventTypes))
	}
	var clean []string
	for _, p := range patterns {
		if p = strings.TrimSpace(p); p == "" || slices.Contains(clean, p) {
			continue
		}
		if err := checkWord(field, p); err != nil {
			return nil, err
		}
		clean = append(clean, p)
	}
	return clean, nil
}

func cleanMetadata(metadata map[string]string) (map[string]string, error) {
	size := 0
	for k, v := range metadata {
		if !utf8.ValidString(k) || !utf8.ValidString(v) {
			return nil, refuse("Metadata", inputcode.NotText, "is not valid UTF-8")
		}
		size += len(k) + len(v)
	}
	if size > maxMetadataBytes {
		return nil, overLimit("Metadata", inputcode.TooLong, maxMetadataBytes, fmt.Sprintf("is %d bytes; the limit is 16 KiB", size))
	}
	if len(metadata) == 0 {
		return nil, nil
	}
	return maps.Clone(metadata), nil
}

func validContentType(s string) bool {
	mediaType, _, err := mime.ParseMediaType(s)
	return err == nil && strings.Contains(mediaType, "/") && checkText("", s, maxNameBytes) == nil
}
