package protocols

import (
	"strings"
	"testing"
)

func FuzzOriginIsOnlyASchemeAndAHost(f *testing.F) {
	for _, seed := range []string{"HTTPS://App.example:443/", "http://[::1]:3000", "http://u@h", "http://*.example", "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		origin, err := ParseOrigin(text)
		if err != nil || text == "*" {
			return
		}
		if scheme, host, _ := strings.Cut(origin, "://"); scheme == "" || host == "" || strings.ContainsAny(host, "*/?#@\r\n") {
			t.Errorf("%q gives %q", text, origin)
		}
	})
}
