package main

import (
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var noon = time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	for text, age := range map[string]time.Duration{
		"90m": 90 * time.Minute, " 2H\r\n": 2 * time.Hour, "3d": 72 * time.Hour, "2026-03-10": 12 * time.Hour, "2026-03-10 11:30": 30 * time.Minute,
		"2026-03-10t11:00:00z": time.Hour, "2026-03-10T12:00:00+02:00": 2 * time.Hour, "2026-03-10 11:59:59": time.Second,
	} {
		got, err := parseTime(text, noon)
		require.NoError(t, err, text)
		assert.Equal(t, age, noon.Sub(got), text)
	}
	for _, text := range []string{"", "d", "-1h", "-1d", "99999d", "1", "2026-13-01", "2026-03-11"} {
		_, err := parseTime(text, noon)
		assert.Error(t, err, text)
	}
}

func TestProgressIsSparingAndLeavesATerminalClean(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log, screen strings.Builder
		toLog, toScreen := newProgress(&log), newProgress(&screen)
		toScreen.terminal = true
		for _, done := range []int{1000, 2000, 300, 40, 5} {
			toLog.report("%d done", done)
			toScreen.report("%d done", done)
			time.Sleep(time.Second)
		}
		toLog.clear()
		toScreen.clear()
		assert.Equal(t, "300 done\n5 done\n", log.String())
		assert.Equal(t, "\r300 done\r5 done  \r      \r", screen.String())
	})
}

// FuzzArguments only parses, so no input reaches a file or a socket.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		"status --json", "--tenant= find a=b --limit 5 -- --c", "recover e --since 3d --failed-since=2026-03-01", "help move", "listen --status 503", "--version", "- --",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		c, err := parse(strings.Split(line, " "), &options{})
		_, misused := errors.AsType[usageError](err)
		switch {
		case err == nil:
			require.NotNil(t, c.run)
			require.True(t, len(c.args) >= c.minArgs && len(c.args) <= c.maxArgs)
		case errors.Is(err, flag.ErrHelp):
			require.Contains(t, c.help(), "Usage: ")
		default:
			require.True(t, misused, err)
		}
		if at, err := parseTime(line, noon); err == nil {
			require.False(t, at.After(noon))
		}
	})
}

func FuzzPrintable(f *testing.F) {
	for _, seed := range []string{"plain ñ", "\x1b[2J\u009b\x7f", "\xff\u202e\U000e0001", `\u001b"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.False(t, strings.ContainsFunc(printable(text), func(r rune) bool { return !unicode.IsGraphic(r) }))
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		require.JSONEq(t, string(encoded), printable(string(encoded)))
	})
}
