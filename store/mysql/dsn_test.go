package mysql

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A password is read exactly from both forms. Pasted into a URL without its
// escapes, it may be refused, but with an error that quotes nothing.
func FuzzDSN(f *testing.F) {
	for _, password := range []string{"", "plain", "a/b", "a?b=c", "a#b", "a@b", "a:b", "%zz", "a://b", "1/2@3", "a@b/c", "//", "tcp(x)/y", " \n"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		escaped := url.URL{Scheme: "mysql", User: url.UserPassword("app", password), Host: "db.example:3306", Path: "/webhooks"}
		for _, dsn := range []string{escaped.String(), "app:" + password + "@tcp(db.example:3306)/webhooks"} {
			config, err := parseDSN(dsn)
			if strings.HasPrefix(dsn, "app://") { // this reads as a URL of another kind
				require.Equal(t, errDSN, err)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, []string{"app", password, "db.example:3306", "webhooks"}, []string{config.User, config.Passwd, config.Addr, config.DBName})
		}

		config, err := parseDSN("mysql://app:" + password + "@db.example:3306/webhooks")
		if err != nil {
			require.Equal(t, errDSN, err)
			return
		}
		require.Equal(t, []string{"db.example:3306", "webhooks"}, []string{config.Addr, config.DBName}, "later errors name these")
	})
}
