package webhook

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// slowIssuer takes a second over each token, which lasts 100.
type slowIssuer struct {
	fetches int
	failure error
}

func (i *slowIssuer) fetch(context.Context) (*token, error) {
	i.fetches++
	time.Sleep(time.Second)
	return &token{fmt.Sprint(i.fetches), 100 * time.Second}, i.failure
}

func TestTokenIsRenewedEarlyAndOutlastsAFailedRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, start := &slowIssuer{}, time.Now()
		cache := newTokens(issuer.fetch)
		for _, step := range []struct {
			second  int64
			down    bool
			want    string
			fetches int
		}{{0, false, "1", 1}, {89, false, "1", 1}, {90, false, "2", 2}, {180, true, "2", 3}, {183, true, "2", 3}, {190, true, "", 4}, {192, false, "5", 5}} {
			time.Sleep(time.Until(start.Add(seconds(step.second))))
			if issuer.failure = nil; step.down {
				issuer.failure = errors.New("down")
			}
			var wg sync.WaitGroup
			for range 10 {
				wg.Go(func() {
					if got, err := cache.get(t.Context(), nil); (err != nil) != (step.want == "") || err == nil && got.text != step.want {
						t.Errorf("at %d s: got %v, %v; want %q", step.second, got, err, step.want)
					}
				})
			}
			if wg.Wait(); issuer.fetches != step.fetches {
				t.Errorf("at %d s: %d fetches, want %d", step.second, issuer.fetches, step.fetches)
			}
		}
	})
}

func TestTokenResponses(t *testing.T) {
	for body, want := range map[string]string{
		`{"access_token": "t"}`:                      "&{t 900000000000}",
		`{"access_token": "t", "expires_in": "2"}`:   "&{t 2000000000}",
		`{"access_token": "t", "expires_in": -1}`:    "&{t 900000000000}",
		`{"access_token": "t", "expires_in": 1e30}`:  "&{t 86400000000000}",
		`{"access_token": "t", "token_type": "mac"}`: "not Bearer",
		`{"access_token": "secret\r\nX: y"}`:         "valid access_token",
		`{"error": "secret"}`:                        "valid access_token",
		`{"error": "invalid_scope"}`:                 "invalid_scope",
		`access_token=secret`:                        "not JSON",
	} {
		got, err := parseToken(200, []byte(body), 900*time.Second)
		if text := fmt.Sprint(got, err); !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("%s: got %s, want %s", body, text, want)
		}
	}
}
