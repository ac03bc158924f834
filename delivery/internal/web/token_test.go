package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func FuzzOnlyTheSignedTextIsAToken(f *testing.F) {
	const key = signing.Secret("a key that is 32 characters long")
	// Its claims are {"sub":"acme","level":1,"exp":99999999999999}.
	signed := TokenPrefix + "eyJzdWIiOiJhY21lIiwibGV2ZWwiOjEsImV4cCI6OTk5OTk5OTk5OTk5OTl9"
	token := signed + "." + tokenMAC(key, signed)
	for _, seed := range []string{token, token + "A", token + ".", signed, signed + ".", token[len(TokenPrefix):], strings.ToUpper(token), ""} {
		f.Add(seed)
	}
	d, err := delivery.New(memory.New(), delivery.Config{})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, typed string) {
		gate, err := NewGate(d, Config{TokenKeys: []signing.Secret{key}})
		require.NoError(t, err)
		access, err := gate.tokenAccess(t.Context(), typed)
		assert.Equal(t, typed == token, err == nil)
		assert.Equal(t, typed == token, access.Tenant == "acme" && access.Level == ReadOnly)
	})
}
