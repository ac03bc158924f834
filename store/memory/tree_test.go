package memory

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/kv"
)

// The tree grows to three levels and shrinks to nothing, twice.
func TestTheDatabaseAgreesWithAMapThroughCommitsAndRollbacks(t *testing.T) {
	const keys = 4000
	random := rand.New(rand.NewPCG(1, 2))
	name := func(i int) string { return fmt.Sprintf("%04d", i) }
	var d db
	want := map[string]string{}

	for round := range 160 {
		next, undone := maps.Clone(want), round%3 == 2
		err := d.Update(t.Context(), func(tx kv.Tx) error {
			start := random.IntN(keys)
			for i := range 400 {
				k := name((start + i*(1+round%2)) % keys)
				if round%80 < 25 {
					next[k] = fmt.Sprint(round)
					require.NoError(t, tx.Put([]byte(k), []byte(next[k])))
				} else {
					delete(next, k)
					require.NoError(t, tx.Delete([]byte(k)))
				}
			}
			if round%80 == 79 {
				for k := range next {
					require.NoError(t, tx.Delete([]byte(k)))
				}
				clear(next)
			}
			if undone {
				return errors.New("undo")
			}
			return nil
		})
		require.Equal(t, undone, err != nil)
		if !undone {
			want = next
		}

		from, to := name(random.IntN(keys/2)), name(keys/2+random.IntN(keys/2))
		require.Equal(t, want[from], string(d.tree.get([]byte(from))))
		var inRange []string
		for _, k := range slices.Sorted(maps.Keys(want)) {
			if from <= k && k < to {
				inRange = append(inRange, k+want[k])
			}
		}
		for _, reverse := range []bool{false, true} {
			var got []string
			d.tree.scan([]byte(from), []byte(to), reverse, func(k, v []byte) bool {
				got = append(got, string(k)+string(v))
				return true
			})
			require.Equal(t, inRange, got, "round %d", round)
			slices.Reverse(inRange)
		}
	}
}
