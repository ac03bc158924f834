package signing_test

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

// kinds returns the sentinels that err matches.
func kinds(err error) []error {
	return slices.DeleteFunc([]error{
		signing.ErrNoSecret, signing.ErrMissingHeader, signing.ErrMalformedHeader, signing.ErrMissingField,
		signing.ErrStaleTimestamp, signing.ErrFutureTimestamp, signing.ErrMismatch, signing.ErrBodyTooLarge,
	}, func(kind error) bool { return !errors.Is(err, kind) })
}

func assertOnly(t *testing.T, want, err error) {
	t.Helper()
	assert.Equal(t, []error{want}, kinds(err), "got %v", err)
}

func TestVerifyReturnsOnlyWhatTheSignatureCovers(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		cfg := signing.VerifyConfig{Secrets: []signing.Secret{newSecret}, Now: signedAt}
		m, err := s.Verify(sign(t, s, message, newSecret), message.Body, cfg)
		require.NoError(t, err)

		want := signing.Message{Body: message.Body}
		if s.signsID {
			want.ID = message.ID
		}
		if s.signsTime {
			assert.Equal(t, signedAt.Unix(), m.Timestamp.Unix())
			want.Timestamp = m.Timestamp
		}
		assert.Equal(t, want, m)
	})
}

func TestHeadersListsWhatSignSets(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		assert.ElementsMatch(t, s.Headers(), slices.Collect(maps.Keys(sign(t, s, message, newSecret))))
	})
}

func TestSigningAgainGivesTheHeadersOfSigningOnce(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		h := sign(t, s, signing.Message{SigningID: message.SigningID, ID: "evt_0", Timestamp: signedAt.Add(-time.Hour), Body: message.Body}, oldSecret)
		for range 2 {
			require.NoError(t, s.Sign(t.Context(), h, message, []signing.Secret{newSecret}))
			assert.Equal(t, sign(t, s, message, newSecret), h)
		}
	})
}

func TestAnAlteredBodyIsAMismatch(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		altered := strings.Replace(body, "0xab", "0xac", 1)
		assertOnly(t, signing.ErrMismatch, verify(s, sign(t, s, message, newSecret), altered, newSecret))
	})
}

func TestAnAlteredIDOrTimestampIsAMismatch(t *testing.T) {
	alter := func(from, to string) func(*testing.T, scheme) {
		return func(t *testing.T, s scheme) {
			h := sign(t, s, message, newSecret)
			for name := range h {
				h.Set(name, strings.Replace(h.Get(name), from, to, 1))
			}
			assertOnly(t, signing.ErrMismatch, verify(s, h, body, newSecret))
		}
	}
	forSchemes(t, withID, alter("evt_1", "evt_2"))
	forSchemes(t, withTime, alter("1782325925", "1782325926"))
}

func TestATimestampMayBeOffByTheToleranceAndNoMore(t *testing.T) {
	forSchemes(t, withTime, func(t *testing.T, s scheme) {
		m := message
		m.Timestamp = signedAt.Truncate(time.Second)
		h := sign(t, s, m, newSecret)
		for setting, tolerance := range map[time.Duration]time.Duration{0: 5 * time.Minute, time.Hour: time.Hour} {
			after := func(age time.Duration) error {
				cfg := signing.VerifyConfig{Secrets: []signing.Secret{newSecret}, Tolerance: setting, Now: m.Timestamp.Add(age)}
				_, err := s.Verify(h, m.Body, cfg)
				return err
			}
			assert.NoError(t, after(tolerance))
			assert.NoError(t, after(-tolerance))
			assertOnly(t, signing.ErrStaleTimestamp, after(tolerance+1))
			assertOnly(t, signing.ErrFutureTimestamp, after(-tolerance-1))
		}
	})
}

func TestEachSignedHeaderIsRequired(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		required := []string{s.header}
		if s.signsTime {
			required = s.Headers()
		}
		for _, name := range required {
			for _, values := range [][]string{nil, {" "}} {
				h := sign(t, s, message, newSecret)
				h[http.CanonicalHeaderKey(name)] = values
				err := verify(s, h, body, newSecret)
				assertOnly(t, signing.ErrMissingHeader, err)
				assert.Contains(t, strings.ToLower(err.Error()), strings.ToLower(name))
			}
		}
	})
}

func TestAMalformedSignatureIsRefusedWithoutBeingQuoted(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		for _, value := range []string{"marker!", "v1,marker!", "v1,", "t=1782325925,v1=marker!", "sha256=marker!", ",,"} {
			h := sign(t, s, message, newSecret)
			h.Set(s.header, value)
			err := verify(s, h, body, newSecret)
			assertOnly(t, signing.ErrMalformedHeader, err)
			assert.NotContains(t, err.Error(), "marker")
		}
	})
}

func TestAnUnreadableTimestampIsMalformed(t *testing.T) {
	forSchemes(t, withTime, func(t *testing.T, s scheme) {
		for _, text := range []string{"soon", "-1", "+1782325925", "1782325925.0", "9223372036854775807"} {
			h := sign(t, s, message, newSecret)
			for name := range h {
				h.Set(name, strings.Replace(h.Get(name), "1782325925", text, 1))
			}
			assertOnly(t, signing.ErrMalformedHeader, verify(s, h, body, newSecret))
		}
	})
}

func TestAnyOfTheReceiversSecretsWillDoAndNoOther(t *testing.T) {
	forSchemes(t, withSecrets, func(t *testing.T, s scheme) {
		h := sign(t, s, message, newSecret)
		assert.NoError(t, verify(s, h, body, oldSecret, "", newSecret))
		assertOnly(t, signing.ErrMismatch, verify(s, h, body, oldSecret))
	})
}

func TestAPastedSecretWorksLikeACleanOne(t *testing.T) {
	forSchemes(t, withSecrets, func(t *testing.T, s scheme) {
		for _, secret := range []signing.Secret{newSecret, oldSecret} {
			pasted := " " + secret + "\r\n"
			h := sign(t, s, message, secret)
			assert.Equal(t, h, sign(t, s, message, pasted))
			assert.NoError(t, verify(s, h, body, pasted))
			assert.Equal(t, s.CheckSecret(secret), s.CheckSecret(pasted))
		}
	})
}

func TestWithoutASecretNothingIsSignedOrVerified(t *testing.T) {
	forSchemes(t, withSecrets, func(t *testing.T, s scheme) {
		for _, secrets := range [][]signing.Secret{nil, nonSecrets} {
			h := http.Header{}
			assertOnly(t, signing.ErrNoSecret, s.Sign(t.Context(), h, message, secrets))
			assert.Empty(t, h)
			assertOnly(t, signing.ErrNoSecret, verify(s, nil, "", secrets...))
		}
		for _, secret := range nonSecrets {
			assert.Error(t, s.CheckSecret(secret))
		}
		secrets := []signing.Secret{"", newSecret}
		assert.Equal(t, sign(t, s, message, newSecret), sign(t, s, message, secrets...))
		assert.Equal(t, []signing.Secret{"", newSecret}, secrets)
	})
}

func TestEverySchemeAcceptsAGeneratedSecret(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) { assert.NoError(t, s.CheckSecret(signing.NewSecret())) })
}

func TestAMessageWithoutWhatTheSchemeSendsIsNotSigned(t *testing.T) {
	refuses := func(m signing.Message, field string) func(*testing.T, scheme) {
		return func(t *testing.T, s scheme) {
			h := http.Header{}
			assert.ErrorContains(t, s.Sign(t.Context(), h, m, []signing.Secret{newSecret}), field)
			assert.Empty(t, h)
		}
	}
	forSchemes(t, withID, refuses(signing.Message{Timestamp: signedAt}, "Message.ID"))
	forSchemes(t, withTime, refuses(signing.Message{ID: "evt_1"}, "Message.Timestamp"))
}

func TestRandomMessagesVerifyUntilOneBitChanges(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		source := rand.NewChaCha8([32]byte{1})
		r := rand.New(source)
		noise := func() []byte {
			b := make([]byte, 1+r.IntN(200))
			must(source.Read(b))
			return b
		}
		for range 25 {
			secret, txid := signing.Secret("k"+string(noise())), noise()
			m := message
			m.Body = must(json.Marshal(map[string][]byte{"txid": txid}))
			h := sign(t, s, m, secret)
			require.NoError(t, verify(s, h, string(m.Body), secret))

			txid[r.IntN(len(txid))] ^= 1 << r.IntN(8)
			altered := must(json.Marshal(map[string][]byte{"txid": txid}))
			require.ErrorIs(t, verify(s, h, string(altered), secret), signing.ErrMismatch)
		}
	})
}

// FuzzVerify puts arbitrary text in one header of a signed request. The request
// must fail in exactly one way, or yield the message that was signed, and must
// never pass with another body.
func FuzzVerify(f *testing.F) {
	type target struct {
		scheme
		signed http.Header
		name   string
	}
	var targets []target
	byName := schemes()
	for _, key := range slices.Sorted(maps.Keys(byName)) {
		s := byName[key]
		signed := sign(f, s, message, newSecret, oldSecret)
		for _, name := range s.Headers() {
			f.Add(uint(len(targets)), signed.Get(name))
			targets = append(targets, target{s, signed, name})
		}
	}
	f.Fuzz(func(t *testing.T, n uint, value string) {
		target := targets[n%uint(len(targets))]
		h := target.signed.Clone()
		h[target.name] = strings.Split(value, "\n")
		require.Error(t, verify(target, h, `{"txid":"other"}`, newSecret))

		m, err := target.Verify(h, message.Body, signing.VerifyConfig{Secrets: []signing.Secret{newSecret}, Now: signedAt})
		if err != nil {
			require.Len(t, kinds(err), 1)
			require.Zero(t, m)
			return
		}
		require.Equal(t, target.signsID, m.ID == message.ID)
		require.Equal(t, target.signsTime, m.Timestamp.Unix() == signedAt.Unix())
	})
}
