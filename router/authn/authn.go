// Package authn checks the credentials that carry their own username: client
// certificates and JSON Web Tokens. What that username may do is the router's
// question.
package authn

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"sluice/core"
)

// Identity is who a credential proves a client to be.
type Identity struct {
	Username string
	// Until is when the proof runs out.
	Until time.Time
}

const maxUsernameBytes = 189

func identity(username, source string, until time.Time) (Identity, error) {
	if username == "" || len(username) > maxUsernameBytes || !utf8.ValidString(username) || strings.ContainsFunc(username, unicode.IsControl) {
		return Identity{}, core.BadCredentials.With("%s must be text of 1 to %d bytes without control characters", source, maxUsernameBytes)
	}
	return Identity{username, until}, nil
}
