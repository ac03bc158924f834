package svixapi

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzABodyCrossesAPageByteForByte(f *testing.F) {
	for _, body := range []string{`{"a": "<ñ>\u2028"}`, "", "null", " 1\n", "<a/>", "\"\xff\"", `1,"id":"x"`, `{"data":[{}],"iterator":"i"}`} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = DecodePage(body) // must not panic
		encoded, err := Page{Messages: []Message{{ID: "1", Body: body}, {ID: "2", Body: []byte("{}")}}, Iterator: "i"}.Encode()
		require.NoError(t, err)
		require.True(t, json.Valid(encoded))
		page, err := DecodePage(encoded)
		require.NoError(t, err)
		require.Len(t, page.Messages, 2)
		require.Equal(t, []string{"1", string(body)}, []string{page.Messages[0].ID, string(page.Messages[0].Body)})
	})
}
