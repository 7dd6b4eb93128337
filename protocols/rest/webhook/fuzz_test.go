package webhook

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func FuzzTokenFitsAHeaderAndEnds(f *testing.F) {
	for _, seed := range []string{`{"access_token":"t","token_type":"bearer","expires_in":"60"}`, `{"access_token":"a\r\nb"}`, `{"access_token":"t","expires_in":1e300}`, `{"error":"invalid_client"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := parseToken(http.StatusOK, body, time.Minute)
		if err == nil && (got.text == "" || strings.ContainsAny(got.text, "\r\n\x00") || got.life < 0 || got.life > maxTokenLife) {
			t.Errorf("%q gives %+v", body, got)
		}
	})
}

func FuzzRetryAfterIsBounded(f *testing.F) {
	for _, seed := range []string{"1", "-1", "99999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT", "Sun Nov  6 08:49:37 1994"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if wait := parseRetryAfter(value, time.Unix(1e9, 0)); wait < 0 || wait > maxRetryAfter {
			t.Errorf("%q gives %v", value, wait)
		}
	})
}
