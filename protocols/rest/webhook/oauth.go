package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/core/config"
	"sluice/internal/dial"
)

const (
	// A token is renewed when a tenth of its life is left, or maxRenewalLead if that is less.
	maxRenewalLead = time.Minute
	maxTokenLife   = 24 * time.Hour
)

// token is an OAuth access token.
type token struct {
	text string
	life time.Duration
}

// tokens keeps a REST consumer's token, for any number of goroutines.
type tokens struct {
	fetch func(context.Context) (*token, error)
	// turn guards the rest. It is held during a fetch, so there is one at a time.
	turn chan struct{}

	current         *token
	renewAt, expiry time.Time
	// failure is that of the last fetch, which ended at failedAt.
	failure  error
	failedAt time.Time
}

func newTokens(fetch func(context.Context) (*token, error)) *tokens {
	return &tokens{fetch: fetch, turn: make(chan struct{}, 1)}
}

// get returns a token that has not expired, and was issued after refused if that is set.
func (t *tokens) get(ctx context.Context, refused *token) (*token, error) {
	asked := time.Now()
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t.current == refused {
		t.current = nil
	}
	if t.current != nil && time.Now().Before(t.renewAt) {
		return t.current, nil
	}
	if t.failure == nil || t.failedAt.Before(asked) { // those who waited for a fetch share its failure
		started := time.Now()
		fresh, err := t.fetch(ctx)
		if t.failure, t.failedAt = err, time.Now(); err == nil {
			t.current, t.expiry = fresh, started.Add(fresh.life)
			t.renewAt = t.expiry.Add(-min(fresh.life/10, maxRenewalLead))
			return fresh, nil
		}
	}
	left := time.Until(t.expiry)
	if t.current == nil || left <= 0 {
		return nil, fmt.Errorf("cannot get an OAuth token: %w", t.failure)
	}
	t.renewAt = t.expiry.Add(-left / 2) // the old one will do for now
	return t.current, nil
}

// issuer is a token endpoint, for the client credentials grant (RFC 6749 §4.4).
type issuer struct {
	url, authorization, form string
	defaultLife, timeout     time.Duration
	transport                *http.Transport
}

func issuerOf(o *config.Object, policy dial.Policy) *issuer {
	form := url.Values{"grant_type": {"client_credentials"}}
	if scope := config.ConsumerScope.Of(o); scope != "" {
		form.Set("scope", scope)
	}
	i := &issuer{
		url: config.ConsumerTokenURL.Of(o), form: form.Encode(), transport: policy.Transport(),
		authorization: basic(url.QueryEscape(config.ConsumerClientID.Of(o)), url.QueryEscape(config.ConsumerClientSecret.Of(o))), // §2.3.1
		defaultLife:   seconds(config.ConsumerTokenLife.Of(o)), timeout: seconds(config.ConsumerTimeout.Of(o)),
	}
	i.transport.TLSClientConfig, i.transport.DisableKeepAlives = trustOf(o), true
	return i
}

// fetch asks for a token. Its errors quote nothing that the issuer sent.
func (i *issuer) fetch(ctx context.Context) (*token, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, i.timeout, fmt.Errorf("no response within %v", i.timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, i.url, strings.NewReader(i.form))
	if err != nil {
		return nil, errors.New("the token endpoint is not a URL")
	}
	request.Header = http.Header{
		"Authorization": {i.authorization}, "Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}, userAgent: {"Sluice"},
	}
	response, err := i.transport.RoundTrip(request)
	if err != nil {
		return nil, errors.New(unquoted(err))
	}
	defer response.Body.Close()
	body, err := readBody(response, maxResponseBytes)
	if err != nil {
		return nil, errors.New(unquoted(err))
	}
	return parseToken(response.StatusCode, body, i.defaultLife)
}

// oauthErrors are those of RFC 6749 §5.2.
var oauthErrors = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

func parseToken(status int, body []byte, defaultLife time.Duration) (*token, error) {
	var answer struct {
		Token string `json:"access_token"`
		Type  string `json:"token_type"`
		// A Number may also be written as a string, as some issuers do.
		Seconds json.Number `json:"expires_in"`
		Error   string      `json:"error"`
	}
	switch err := json.Unmarshal(body, &answer); {
	case slices.Contains(oauthErrors, answer.Error):
		return nil, fmt.Errorf("the response had status %d, %s", status, answer.Error)
	case status != http.StatusOK:
		return nil, fmt.Errorf("the response had status %d", status)
	case err != nil || answer.Token == "" || strings.ContainsFunc(answer.Token, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("the response is not JSON with a valid access_token and expires_in")
	case answer.Type != "" && !strings.EqualFold(answer.Type, "Bearer"): // §7.1
		return nil, errors.New("the token_type is not Bearer")
	}
	life := defaultLife
	if given, err := answer.Seconds.Float64(); err == nil && given > 0 {
		life = time.Duration(min(given, maxTokenLife.Seconds()) * float64(time.Second))
	}
	return &token{answer.Token, life}, nil
}
