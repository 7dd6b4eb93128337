package authn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/core/config"
	"sluice/internal/dial"
)

const (
	maxKeySetBytes = 1 << 20
	fetchTimeout   = 5 * time.Second
	// fetchPause is the least time between fetches, so that made-up key ids cannot flood the issuer.
	fetchPause = 5 * time.Second
)

// Fetcher is what fetching keys needs.
type Fetcher struct {
	Policy dial.Policy
	Log    zerolog.Logger
}

// keySet is an issuer's public keys. They are fetched by the login that needs
// them, one at a time, and stay in use if a later fetch fails.
type keySet struct {
	profile *config.Object
	fetcher Fetcher

	mu             sync.Mutex
	keys           []jose.JSONWebKey
	fetched, tried time.Time
	// failed says that the latest try did.
	failed bool
	// fetching is closed when the fetch in progress ends.
	fetching chan struct{}
}

// find returns the keys with that id, or all of them for none.
func (s *keySet) find(ctx context.Context, id string, now time.Time) ([]jose.JSONWebKey, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	missing := len(s.matching(id)) == 0
	stale := now.Sub(s.fetched) >= time.Duration(config.OAuthRefresh.Of(s.profile))*time.Second
	if done := s.fetching; done != nil && missing {
		s.mu.Unlock()
		<-done
		s.mu.Lock()
	} else if done == nil && (missing || stale) && now.Sub(s.tried).Abs() >= fetchPause {
		s.refresh(ctx, now)
	}
	found := s.matching(id)
	if len(found) == 0 && s.failed {
		return nil, core.Busy.With("the issuer's keys cannot be fetched")
	}
	return found, nil
}

func (s *keySet) matching(id string) (found []jose.JSONWebKey) {
	for _, key := range s.keys {
		if id == "" || key.KeyID == id {
			found = append(found, key)
		}
	}
	return found
}

// refresh lets go of mu while it fetches.
func (s *keySet) refresh(ctx context.Context, now time.Time) {
	s.fetching, s.tried = make(chan struct{}), now
	s.mu.Unlock()
	keys, err := s.fetch(ctx)
	s.mu.Lock()
	close(s.fetching)
	if s.fetching, s.failed = nil, err != nil; s.failed {
		s.fetcher.Log.Warn().Str("oauthProfile", s.profile.Name).Err(err).Msg("cannot fetch an issuer's keys")
	} else {
		s.keys, s.fetched = keys, now
	}
}

func (s *keySet) fetch(ctx context.Context) ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.OAuthJWKS.Of(s.profile), nil)
	if err != nil {
		return nil, err
	}
	authorities, _ := config.ParseAuthorities(config.OAuthAuthorities.Of(s.profile)) // checked before it was stored
	transport := s.fetcher.Policy.Transport()
	transport.TLSClientConfig, transport.DisableKeepAlives = dial.Trusting(authorities), true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %d", response.StatusCode)
	}
	return parseKeys(io.LimitReader(response.Body, maxKeySetBytes))
}

// parseKeys passes over the keys that it cannot use (RFC 7517 §5).
func parseKeys(r io.Reader) (keys []jose.JSONWebKey, _ error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(r).Decode(&set); err != nil || set.Keys == nil {
		return nil, errors.New("the response is not a JSON key set of at most 1 MiB")
	}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
