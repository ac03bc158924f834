package sqlstore

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

// decode reads a packed column.
func decode[T any](packed []byte, read func(Row) T) (value T, err error) {
	err = (&Values{Columns: []any{packed}}).Visit(func(r Row) { value = read(r) })
	return value, err
}

func FuzzAnIDComesBackAsItWentIn(f *testing.F) {
	digits := strings.Repeat("0a", 16)
	for _, id := range []string{"", "evt_" + digits, "whd_" + digits, "evt_" + strings.ToUpper(digits), "evt_" + digits[1:] + "g", "whd_" + digits + "0", "seventeen letters"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if utf8.ValidString(id) {
			require.Equal(t, id, unpackID(PackID(id)))
		}
	})
}

func TestStoredFormsStayAsTheyAre(t *testing.T) {
	assert.Equal(t, append([]byte{255}, strings.Repeat("\x0a", 16)...), PackID("whd_"+strings.Repeat("0a", 16)))
	// This is the first 8 bytes of printf 'acme\0shop' | sha256sum, shifted right.
	assert.Equal(t, Ref{"acme", 0x015283ee3ad87156 >> 1}, EndpointRef(store.Key{Tenant: "acme", ID: "shop"}))
	assert.Equal(t, []byte("\x02a\x04bc"), packLabels([]store.Label{{Name: "a", Value: "bc"}}))
}

func TestLeasesAndAttemptsComeBackWhateverTheirValues(t *testing.T) {
	leases := []lease{
		{place: place{due: zeroTime, seq: 1 << 52}, key: "order/1", token: math.MinInt64, until: 5, attempts: 3, updatedAt: -1, erased: true},
		{place: place{due: 1 << 57, seq: 1}, token: math.MaxInt64},
	}
	gotLeases, err := decode(packLeases(leases), readLeases)
	require.NoError(t, err)
	assert.Equal(t, leases, gotLeases)

	attempt := store.Attempt{
		Number: 2, StartedAt: timeOf(12345), Duration: time.Hour, Status: 503, Error: "é", Cause: store.CauseStatus,
		Response: []byte{0, 255}, BodyChanged: true, Extra: []byte("{}"),
	}
	gotAttempt, err := decode(packAttempt(&attempt), readAttempt)
	require.NoError(t, err)
	assert.Equal(t, attempt, gotAttempt)

	packed := packLeases(leases[:1])
	for size := 1; size < len(packed); size++ {
		_, err := decode(packed[:size], readLeases)
		assert.ErrorIs(t, err, errDamaged, "cut to %d bytes", size)
	}
}

func FuzzAPackedColumnIsReadOrCalledDamaged(f *testing.F) {
	f.Add(packLeases([]lease{{key: "k"}}))
	f.Add([]byte{1, 255, 255, 255, 255, 255, 255, 255, 255, 255, 1})
	f.Fuzz(func(t *testing.T, packed []byte) {
		_, ofLeases := decode(packed, readLeases)
		_, ofLabels := decode(packed, readLabels)
		_, ofAttempt := decode(packed, readAttempt)
		for _, err := range []error{ofLeases, ofLabels, ofAttempt} {
			if err != nil {
				require.ErrorIs(t, err, errDamaged)
			}
		}
	})
}
