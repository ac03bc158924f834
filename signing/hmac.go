package signing

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strings"
)

// HMAC describes a scheme that signs with a shared secret, and is its [Signer]
// and [Verifier]. The key is the secret's text, any prefix included. Header and
// Content are required.
//
// Unless Content has {timestamp}, the scheme gives no protection against
// replay: a captured request verifies for ever.
type HMAC struct {
	// Header carries the signature.
	Header string
	// Content is what is signed: literal text, without braces, and
	//
	//	{body}       the body
	//	{body.NAME}  the string or number in a top-level field of a JSON body
	//	{timestamp}  the time of signing, as it is sent
	//	{id}         the message's id
	//
	// It must have one of the first two.
	Content string
	// Hash makes the hash function. Nil means SHA-256.
	Hash func() hash.Hash
	// Encoding writes the signature. The zero value is Hex.
	Encoding Encoding
	// Prefix goes before each signature, as "sha256=" does.
	Prefix string

	// Separator makes Header a list of items. It is a comma, a semicolon, a
	// space or a vertical bar, or several of them.
	Separator string
	// EverySecret puts a signature for each secret in that list, and not only
	// for the newest.
	EverySecret bool
	// TimestampPrefix starts that list with the timestamp, after this text.
	TimestampPrefix string

	// TimestampHeader sends the timestamp in a header of its own.
	TimestampHeader string
	// TimeFormat writes the timestamp. The zero value is UnixSeconds.
	TimeFormat TimeFormat
	// IDHeader sends the message's id.
	IDHeader string
}

// Sign implements [Signer]. It returns [ErrMissingField] for a body that lacks
// a field named in Content.
func (s HMAC) Sign(_ context.Context, h http.Header, m Message, secrets []Secret) error {
	t, secrets, err := s.prepare(secrets)
	if err != nil {
		return err
	}
	if s.IDHeader != "" && m.ID == "" {
		return errNoID
	}
	st := stamp{id: m.ID}
	if s.sendsTimestamp() {
		if st.timestamp, err = s.TimeFormat.format(m.Timestamp); err != nil {
			return err
		}
	}
	content, err := t.expand(st, m.Body)
	if err != nil {
		return err
	}

	var items []string
	if s.TimestampPrefix != "" {
		items = append(items, s.TimestampPrefix+st.timestamp)
	}
	for _, secret := range secrets[:s.SecretsUsed(len(secrets))] {
		items = append(items, s.Prefix+s.Encoding.encode(s.mac(secret, content)))
	}
	h.Set(s.Header, strings.Join(items, s.Separator))
	if s.TimestampHeader != "" {
		h.Set(s.TimestampHeader, st.timestamp)
	}
	if s.IDHeader != "" {
		h.Set(s.IDHeader, st.id)
	}
	return nil
}

// Verify implements [Verifier]. It ignores an id or a timestamp that is sent
// but not signed, since anyone could have written it.
func (s HMAC) Verify(h http.Header, body []byte, cfg VerifyConfig) (Message, error) {
	t, secrets, err := s.prepare(cfg.Secrets)
	if err != nil {
		return Message{}, err
	}
	signatures, err := s.signatureHeader().signatures(h)
	if err != nil {
		return Message{}, err
	}
	m := Message{Body: body}
	if t.has(idPlaceholder) {
		if m.ID, err = requireHeader(h, s.IDHeader); err != nil {
			return Message{}, err
		}
	}
	st := stamp{id: m.ID}
	if t.has(timestampPlaceholder) {
		var header string
		if header, st.timestamp, err = s.findTimestamp(h); err != nil {
			return Message{}, err
		}
		if m.Timestamp, err = s.TimeFormat.parseFresh(header, st.timestamp, cfg); err != nil {
			return Message{}, err
		}
	}
	content, err := t.expand(st, body)
	if err != nil {
		return Message{}, err
	}
	for _, secret := range secrets {
		if containsMAC(signatures, s.mac(secret, content)) {
			return m, nil
		}
	}
	return Message{}, ErrMismatch
}

// Headers implements [Signer].
func (s HMAC) Headers() []string {
	var names []string
	for _, name := range []string{s.Header, s.TimestampHeader, s.IDHeader} {
		if name != "" {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names
}

// CheckSecret implements [Signer]. Any text will do that [Secret] counts as one.
func (HMAC) CheckSecret(s Secret) error { return s.checkUsable() }

// SecretsUsed returns how many of the given number of secrets Sign uses: only
// the newest, unless EverySecret is set.
func (s HMAC) SecretsUsed(given int) int {
	if s.EverySecret {
		return given
	}
	return min(given, 1)
}

// Validate returns an error that names the first field with which s cannot
// work. Sign and Verify return the same error.
func (s HMAC) Validate() error {
	_, err := s.parse()
	return err
}

func (s HMAC) prepare(secrets []Secret) (template, []Secret, error) {
	t, err := s.parse()
	if err != nil {
		return nil, nil, err
	}
	secrets, err = usableSecrets(secrets)
	return t, secrets, err
}

func (s HMAC) parse() (template, error) {
	if err := s.validateHeaders(); err != nil {
		return nil, err
	}
	t, err := parseTemplate(s.Content)
	switch {
	case err != nil:
		return nil, fmt.Errorf("signing: HMAC.Content %w", err)
	case t.has(timestampPlaceholder) && !s.sendsTimestamp():
		return nil, errors.New("signing: HMAC.Content has {timestamp}, so set TimestampHeader or TimestampPrefix to send it")
	case t.has(idPlaceholder) && s.IDHeader == "":
		return nil, errors.New("signing: HMAC.Content has {id}, so set IDHeader to send it")
	}
	return t, s.validateValue()
}

func (s HMAC) validateHeaders() error {
	fields := []string{"Header", "TimestampHeader", "IDHeader"}
	names := []string{s.Header, s.TimestampHeader, s.IDHeader}
	for i, name := range names {
		if i > 0 && name == "" {
			continue
		}
		if !validHeaderName(name) {
			return fmt.Errorf("signing: HMAC.%s is %q, which is not a header name", fields[i], name)
		}
		if j := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) }); j < i {
			return fmt.Errorf("signing: HMAC.%s is the same as %s", fields[i], fields[j])
		}
	}
	return nil
}

// validateValue checks that the value of Header can be written and read back.
func (s HMAC) validateValue() error {
	const badPrefix = "must be printable ASCII that neither starts with a space nor has a character of Separator"
	switch {
	case s.Encoding != Hex && s.Encoding != Base64:
		return errors.New("signing: HMAC.Encoding must be Hex or Base64")
	case s.TimeFormat < UnixSeconds || s.TimeFormat > ISO8601:
		return errors.New("signing: HMAC.TimeFormat must be UnixSeconds, UnixMillis or ISO8601")
	case strings.Trim(s.Separator, ",; |") != "":
		return errors.New("signing: HMAC.Separator may have only commas, semicolons, spaces and vertical bars")
	case s.Separator == "" && (s.EverySecret || s.TimestampPrefix != ""):
		return errors.New("signing: HMAC.Separator is empty, and EverySecret and TimestampPrefix need one")
	case !s.validPrefix(s.Prefix):
		return errors.New("signing: HMAC.Prefix " + badPrefix)
	case !s.validPrefix(s.TimestampPrefix):
		return errors.New("signing: HMAC.TimestampPrefix " + badPrefix)
	}
	return nil
}

func (s HMAC) validPrefix(prefix string) bool {
	return !strings.HasPrefix(prefix, " ") && !strings.ContainsFunc(prefix, func(r rune) bool {
		return r < ' ' || r > '~' || strings.ContainsRune(s.Separator, r)
	})
}

func (s HMAC) sendsTimestamp() bool { return s.TimestampHeader != "" || s.TimestampPrefix != "" }

func (s HMAC) signatureHeader() signatureHeader {
	return signatureHeader{s.Header, s.Separator, s.Prefix, s.Encoding}
}

// findTimestamp returns the timestamp's text and the header that it came from.
func (s HMAC) findTimestamp(h http.Header) (header, text string, err error) {
	if s.TimestampPrefix == "" {
		text, err = requireHeader(h, s.TimestampHeader)
		return s.TimestampHeader, text, err
	}
	items := s.signatureHeader().items(h, s.TimestampPrefix)
	if len(items) == 0 {
		return "", "", fmt.Errorf("%w: %s has no %s<timestamp>", ErrMalformedHeader, s.Header, s.TimestampPrefix)
	}
	return s.Header, items[0], nil
}

func (s HMAC) mac(secret Secret, content [][]byte) []byte {
	if s.Hash == nil {
		s.Hash = sha256.New
	}
	mac := hmac.New(s.Hash, []byte(secret.text()))
	for _, piece := range content {
		mac.Write(piece)
	}
	return mac.Sum(nil)
}
