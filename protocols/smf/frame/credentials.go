package frame

import (
	"encoding/base64"
	"fmt"
)

// Credentials are what a login carries in its header.
type Credentials struct {
	Username         string
	Password         string
	OAuthIssuer      string
	OIDCIDToken      string
	OAuthAccessToken string
}

func (d *decoder) base64(value []byte) string {
	plain, err := base64.StdEncoding.DecodeString(text(value))
	if err != nil {
		d.fail("a credential that is not Base64")
	}
	return string(plain)
}

func appendBase64(dst []byte, kind byte, value string) []byte {
	return appendBytes(dst, kind, base64.StdEncoding.AppendEncode(nil, []byte(value)))
}

func (c *Credentials) appendTo(dst []byte) ([]byte, error) {
	dst = appendBase64(dst, paramUsername, c.Username)
	dst = appendBase64(dst, paramPassword, c.Password)
	var entries []byte
	for i, value := range []string{c.OAuthIssuer, c.OIDCIDToken, c.OAuthAccessToken} {
		if len(value) >= maxExtendedValueBytes {
			return nil, fmt.Errorf("%w: a token of %d bytes", ErrTooLarge, len(value))
		}
		if value != "" {
			entries = terminate(appendExtendedHead(entries, extOAuthIssuer+uint16(i), len(value)+1), value)
		}
	}
	return appendBytes(dst, paramExtended, entries), nil
}
