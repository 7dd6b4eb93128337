package rest

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/router"
)

const (
	clientNameHeader   = "Solace-Client-Name"
	maxClientNameBytes = 160
)

type defaultNameKey struct{}

// withDefaultName gives a connection the client name of its requests that bring none.
func withDefaultName(ctx context.Context) context.Context {
	return context.WithValue(ctx, defaultNameKey{}, fmt.Sprintf("#rest-%016x", rand.Uint64()))
}

// nameClient puts the client's name in every response.
func nameClient(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get(clientNameHeader)
		if len(given) > maxClientNameBytes {
			answer(w, core.MalformedMessage.With("header %s: it is longer than %d bytes", clientNameHeader, maxClientNameBytes))
			return
		}
		byDefault, _ := r.Context().Value(defaultNameKey{}).(string)
		w.Header().Set(clientNameHeader, cmp.Or(given, byDefault))
		next.ServeHTTP(w, r)
	})
}

// loginOf reads a request's credentials. Ones that it cannot read are refused,
// rather than taken for none. Unlike Request.BasicAuth, it allows a username
// with no colon after it.
func loginOf(r *http.Request, vpn string) (router.Login, error) {
	login := router.Login{VPN: vpn, Protocol: router.REST, Address: wire.AddressOf(r.RemoteAddr)}
	if r.TLS != nil {
		login.Certificates = r.TLS.PeerCertificates
	}
	authorization := r.Header.Get("Authorization")
	if authorization == "" {
		return login, nil
	}
	scheme, encoded, _ := strings.Cut(authorization, " ")
	if encoded = strings.TrimLeft(encoded, " "); strings.EqualFold(scheme, "Bearer") && encoded != "" {
		login.Token = encoded
		return login, nil
	} else if !strings.EqualFold(scheme, "Basic") {
		return login, core.BadCredentials.With("the authorization is neither Basic nor Bearer with a token")
	}
	credentials, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return login, core.BadCredentials.With("the credentials are not base64")
	}
	login.Username, login.Password, _ = strings.Cut(string(credentials), ":")
	return login, nil
}

// peer is the router's handle on a request in progress. It ends a context.
type peer context.CancelCauseFunc

func (peer) Wake()                     {}
func (p peer) Disconnect(reason error) { p(reason) }
