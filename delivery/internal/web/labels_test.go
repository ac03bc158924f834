package web

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLabelsAreReadAsPeopleTypeThem(t *testing.T) {
	labels, err := ParseLabels(" order = 1001\r\n", "", "key=YQ== user=u42", "order=1001")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"order": "1001", "key": "YQ==", "user": "u42"}, labels)

	_, err = ParseLabels("order")
	assert.ErrorContains(t, err, "name=value")
	_, err = ParseLabels("order=1", "order=2")
	assert.ErrorContains(t, err, "given twice")
}

func TestASearchIsReadAsLabelsOnlyIfItLooksLikeThem(t *testing.T) {
	both := map[string]string{"order": "1", "shop": "eu"}
	for typed, want := range map[string]map[string]string{
		"order=1, shop=eu": both, "order=1,shop=eu": both, "order = 1; shop = 'eu'": both, "order=1&shop=eu": both,
		`order="1" AND shop=eu`: both, "order:1 shop: eu": both, "order:1,shop:eu": both,
		"name=a,b": {"name": "a,b"}, "at=09:30": {"at": "09:30"}, "at:09:30": {"at": "09:30"},
		"1001": nil, "https://a.example/b": nil, "a.example/b?c=d": nil,
	} {
		labels, err := SearchLabels(typed)
		require.NoError(t, err, typed)
		assert.Equal(t, want, labels, typed)
	}
}

func FuzzLabelsThatWereReadReadTheSameAgain(f *testing.F) {
	f.Add(" order = 1001 a==b")
	f.Fuzz(func(t *testing.T, typed string) {
		labels, _ := ParseLabels(typed) // what is refused has none
		for name, value := range labels {
			again, err := ParseLabels(name + "=" + value)
			require.NoError(t, err)
			assert.Equal(t, map[string]string{name: value}, again)
		}
	})
}
