package httpsend

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNetworkErrorsShowNoSocketAddress(t *testing.T) {
	for text, want := range map[string]string{
		"lookup a.example on 10.0.0.2:53: no such host":                    "lookup a.example: no such host",
		"read tcp 10.1.2.3:51234->8.8.8.8:443: read: connection reset":     "read tcp: read: connection reset",
		"proxy: dial tcp [fd00::1%eth0]:3128: connect: connection refused": "proxy: dial tcp: connect: connection refused",
	} {
		cause := errors.New(text)
		assert.EqualError(t, addressless{cause}, want)
		assert.ErrorIs(t, addressless{cause}, cause)
	}
}
