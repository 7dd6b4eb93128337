package webhook

import (
	"context"
	"encoding/base64"

	"sluice/core/config"
	"sluice/internal/dial"
)

// credentials are the header, if any, with which a REST consumer's requests authenticate.
type credentials struct {
	header string
	// value is constant, unless there are tokens.
	value  string
	tokens *tokens
}

func credentialsOf(consumer *config.Object, policy dial.Policy) credentials {
	switch config.ConsumerAuthScheme.Of(consumer) {
	case config.AuthBasic:
		return credentials{header: "Authorization", value: basic(config.ConsumerUsername.Of(consumer), config.ConsumerPassword.Of(consumer))}
	case config.AuthHeader:
		return credentials{header: config.ConsumerHeaderName.Of(consumer), value: config.ConsumerHeaderValue.Of(consumer)}
	case config.AuthOAuth:
		return credentials{header: "Authorization", tokens: newTokens(issuerOf(consumer, policy).fetch)}
	}
	return credentials{}
}

func basic(username, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}

// current returns the header's value. If it can, it replaces the one that the
// endpoint has just refused.
func (c *credentials) current(ctx context.Context, refused *token) (value string, used *token, err error) {
	if c.tokens == nil {
		return c.value, nil, nil
	}
	if used, err = c.tokens.get(ctx, refused); err != nil {
		return "", nil, err
	}
	return "Bearer " + used.text, used, nil
}
