package record_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
)

const material = "0123456789abcdef0123456789abcdef"

func TestASealedValueOpensOnlyUnalteredWithItsKeyAndForItsOwner(t *testing.T) {
	ring, err := record.NewRing([]signing.Secret{material + "\n", signing.Secret(record.NewMaterial())})
	require.NoError(t, err)
	sealed := ring[0].Seal([]byte("secret"), "owner")
	assert.NotEqual(t, sealed, ring[0].Seal([]byte("secret"), "owner"))
	plain, err := ring[0].Open(sealed, "owner")
	require.NoError(t, err)
	assert.Equal(t, "secret", string(plain))

	refuses := func(key record.Key, sealed []byte, owner string) {
		_, err := key.Open(sealed, owner)
		assert.Error(t, err)
	}
	refuses(ring[1], sealed, "owner")
	refuses(ring[0], sealed, "other")
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		refuses(ring[0], altered, "owner")
		refuses(ring[0], sealed[:i], "owner")
	}
}

// The id was worked out apart from this package, from RFC 5869.
func TestKeysAreDerivedAsInStoredData(t *testing.T) {
	ring, err := record.NewRing([]signing.Secret{" " + material})
	require.NoError(t, err)
	_, found := ring.Find("2b8c971c80a06090")
	assert.True(t, found)
	_, found = ring.Find("")
	assert.False(t, found)
}
