package retrypolicy_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rp "github.com/outhook/outhook/retrypolicy"
)

var readable = map[string]time.Duration{
	"0":                                  0,
	"120":                                2 * minute,
	"007":                                7 * sec,
	" 120\r\n":                           2 * minute,
	"1.5":                                1500 * time.Millisecond,
	".25":                                250 * time.Millisecond,
	"2.":                                 2 * sec,
	"1.000000000000000000000000000001":   sec,
	"9223372036":                         9223372036 * sec,
	"9223372037":                         math.MaxInt64,
	"99999999999999999999999999999999":   math.MaxInt64,
	"Wed, 24 Jun 2026 18:34:05 GMT":      2 * minute,
	"Wed, 24 Jun 2026 18:34:05 UTC":      2 * minute,
	"wed, 24 jun 2026 18:34:05 gmt":      2 * minute,
	"Wednesday, 24-Jun-26 18:34:05 GMT":  2 * minute,
	"Wed, 1 Jul 2026 18:32:05 GMT":       7 * day,
	"Wed,  1 Jul 2026 18:32:05 GMT":      7 * day,
	"Wed, 01 Jul 2026 18:32:05 +0000":    7 * day,
	"Wed, 1 Jul 2026 13:32:05 -0500":     7 * day,
	"Wed, 1 Jul 2026 20:32:05 +02:00":    7 * day,
	"Wed, 01 Jul 2026 20:32:05 GMT+0200": 7 * day,
	"Wednesday, 1-Jul-26 18:32:05 GMT":   7 * day,
	"Wed, 01-Jul-2026 18:32:05 GMT":      7 * day,
	"1 Jul 2026 18:32:05 GMT":            7 * day,
	"Wed Jun 24 18:34:05 2026":           2 * minute,
	"Wed Jul  1 18:32:05 2026":           7 * day,
	"2026-06-24T18:34:05Z":               2 * minute,
	"2026-06-24t20:32:05.5+02:00":        500 * time.Millisecond,
	"Sun, 06 Nov 1994 08:49:37 GMT":      0,
	"0001-01-01T00:00:00Z":               0,
	"Fri, 31 Dec 9999 23:59:59 GMT":      math.MaxInt64,
}

var unreadable = []string{
	"", " ", ".", "-5", "+5", "soon", "0,120", "1 20", "1.2.3", "1e3", "0x10", "1_000", "NaN", "Inf", "5s", "1m", "١٢",
	"2026-06-24", "Wed, 24 Jun 2026 18:34:05 EST", "Wednesday, 24-Jun-26 18:34:05 CET", "Wed, 31 Jun 2026 18:34:05 GMT",
}

func TestParseRetryAfterReadsSecondsAndDates(t *testing.T) {
	for value, want := range readable {
		wait, ok := rp.ParseRetryAfter(value, start.In(time.FixedZone("far east", 13*3600)))
		assert.True(t, ok, value)
		assert.Equal(t, want, wait, value)
	}
}

func TestParseRetryAfterIgnoresAnythingElse(t *testing.T) {
	for _, value := range unreadable {
		wait, ok := rp.ParseRetryAfter(value, start)
		assert.False(t, ok, value)
		assert.Zero(t, wait, value)
	}
}

func TestEveryFormOfOneWaitReadsAlike(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		seconds := r.Int64N(1 << r.IntN(30))
		want := time.Duration(seconds) * sec
		due := start.Add(want)
		for _, value := range []string{
			fmt.Sprint(seconds), fmt.Sprintf("%d.000", seconds),
			due.Format(http.TimeFormat), due.Format(time.RFC1123), due.Format(time.ANSIC),
			due.In(time.FixedZone("GMT", 0)).Format(time.RFC850),
			due.In(time.FixedZone("", (r.IntN(24)-12)*3600)).Format(time.RFC3339),
		} {
			wait, ok := rp.ParseRetryAfter(value, start)
			require.True(t, ok, value)
			require.Equal(t, want, wait, value)
		}
	}
}

func FuzzParseRetryAfter(f *testing.F) {
	for value := range readable {
		f.Add(value)
	}
	for _, value := range unreadable {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait, ok := rp.ParseRetryAfter(value, start)
		require.GreaterOrEqual(t, wait, time.Duration(0))
		require.True(t, ok || wait == 0)

		later, laterOK := rp.ParseRetryAfter(" "+value+"\n", start.Add(hour))
		require.Equal(t, ok, laterOK)
		require.LessOrEqual(t, later, wait)
		require.GreaterOrEqual(t, later, wait-hour)
	})
}
