package move

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzLocation(f *testing.F) {
	for _, url := range []string{"sqlite:a.db", " SQLite:///a:b.db\n", "postgresql://u:p@h/d", "mysql://u:p@h/d", "mysql:u:p@tcp(h)/d", "u:p@tcp(h)/d", ":"} {
		f.Add(url)
	}
	_, _, refusal := Location{}.parse()
	f.Fuzz(func(t *testing.T, url string) {
		opener, address, err := Location{URL: url}.parse()
		if err != nil {
			require.EqualError(t, err, refusal.Error(), "an error quotes nothing")
			return
		}
		require.NotNil(t, opener)
		require.True(t, strings.HasSuffix(strings.TrimSpace(url), address), "no more than the scheme is taken off")
	})
}
