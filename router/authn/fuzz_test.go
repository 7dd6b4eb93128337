package authn

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"sluice/core"
)

func FuzzKeySetGivesOnlyPublicKeys(f *testing.F) {
	zeros := strings.Repeat("A", 43)
	f.Add([]byte(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"B` + zeros[1:] + `"},{"kty":"oct","k":"` + zeros + `"},{"kty":"RSA","n":"AQAB","e":"AQAB","use":"enc"},1]}`))
	f.Fuzz(func(t *testing.T, set []byte) {
		keys, _ := parseKeys(bytes.NewReader(set))
		for _, key := range keys {
			if _, secret := key.Key.([]byte); secret || !key.IsPublic() || key.Use == "enc" {
				t.Errorf("%q gives %+v", set, key)
			}
		}
	})
}

func FuzzTokenOfNoIssuerIsRefused(f *testing.F) {
	f.Add("OAUTH~name~", `{"alg":"EdDSA","kid":"k"}`, `{"iss":"i","aud":["a"],"exp":1e99,"sub":"`+strings.Repeat("u", 99)+`"}`)
	f.Add("", `{"alg":"none"}`, `{}`)
	f.Fuzz(func(t *testing.T, prefix, header, claims string) {
		encode := base64.RawURLEncoding.EncodeToString
		password := prefix + encode([]byte(header)) + "." + encode([]byte(claims)) + ".AAAA"
		token, _ := TokenIn(password)
		if _, _, err := (Issuers{}).Verify(t.Context(), token, time.Unix(1e9, 0)); !errors.Is(err, core.BadCredentials) || !strings.HasSuffix(password, token) {
			t.Errorf("%q gives %q, %v", password, token, err)
		}
	})
}
