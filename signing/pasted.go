package signing

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// throughPrefix matches up to the last "whsec_", and so takes in a doubled
// prefix or the name of a variable.
var throughPrefix = regexp.MustCompile(`(?is)^.*` + secretPrefix)

// repaired returns the Standard Webhooks secret that s plainly was before it
// was pasted: with its prefix and padding, in the standard alphabet, and without
// quotes, spaces or invisible characters. It returns "" if s needs no repair,
// or is no such secret.
func (s Secret) repaired() Secret {
	if _, intact := decodeKey(secretPrefix, s.text()); intact {
		return ""
	}
	encoded := strings.Map(func(r rune) rune {
		switch {
		case r == '-':
			return '+'
		case r == '_':
			return '/'
		case unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark) || r == '`':
			return -1
		}
		return r
	}, throughPrefix.ReplaceAllString(s.text(), ""))
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=,;."))
	if err != nil || len(key) < minRepairedKeyBytes {
		return ""
	}
	return Secret(encodeKey(secretPrefix, key))
}

// minRepairedKeyBytes keeps a repair from making a weak key out of the end of
// some longer secret.
const minRepairedKeyBytes = 16

// readings returns the secrets that a sender may have signed with, if s is the
// receiver's copy. The last is s itself, because [Standard] signs with the text
// of an older scheme's secret, whatever that looks like.
func (s Secret) readings() []Secret {
	if repaired := s.repaired(); repaired != "" {
		return []Secret{repaired, s}
	}
	return []Secret{s}
}

// checkPasted reports a secret that cannot be what a Standard Webhooks sender issued.
func (s Secret) checkPasted() error {
	text := s.text()
	_, intact := decodeKey(secretPrefix, text)
	switch {
	case strings.HasPrefix(text, publicKeyPrefix):
		return errors.New("is a public key, not a secret: use NewAsymmetricVerifier")
	case strings.HasPrefix(text, privateKeyPrefix):
		return errors.New("is the sender's private key, not a secret")
	case throughPrefix.MatchString(text) && !intact && s.repaired() == "":
		return errors.New(`has "whsec_" but no base64 key after it: copy it again, or, if the sender signs with that very text, pass the result of its Standard method`)
	}
	return nil
}
