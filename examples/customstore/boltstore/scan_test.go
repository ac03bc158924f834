package boltstore

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/kv"
)

func TestAScanCrossesPagesThatItsTransactionHasEmptied(t *testing.T) {
	s, err := Open(filepath.Join(t.TempDir(), "webhooks.bolt"))
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	db := database{s.db}
	key := func(i int) []byte { return fmt.Appendf(nil, "%04d", i) }
	require.NoError(t, db.Update(t.Context(), func(tx kv.Tx) error {
		for i := range 3000 {
			require.NoError(t, tx.Put(key(i), make([]byte, 100)))
		}
		return nil
	}))

	require.NoError(t, db.Update(t.Context(), func(tx kv.Tx) error {
		for i := range 3000 {
			if i != 500 && i != 1500 && i != 2500 {
				require.NoError(t, tx.Delete(key(i)))
			}
		}
		for bounds, want := range map[[2]int][]string{
			{0, 9999}:    {"0500", "1500", "2500"},
			{500, 2500}:  {"0500", "1500"},
			{501, 2000}:  {"1500"},
			{501, 1500}:  nil,
			{2501, 9999}: nil,
		} {
			for _, reverse := range []bool{false, true} {
				var got []string
				require.NoError(t, tx.Scan(key(bounds[0]), key(bounds[1]), reverse, func(k, _ []byte) bool {
					got = append(got, string(k))
					return true
				}))
				require.Equal(t, want, got, bounds)
				slices.Reverse(want)
			}
		}
		return nil
	}))
}
