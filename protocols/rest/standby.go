package rest

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"sluice/core"
	"sluice/protocols"
)

// redirect sends a request on to the leader with a 307, which keeps its method
// and body (RFC 9110 §15.4.8), or else answers 503.
func redirect(w http.ResponseWriter, r *http.Request, to *protocols.NotLeader) {
	if r.Header.Get("Expect") == "" { // many clients read no answer until they have sent it all
		_, _ = io.CopyN(io.Discard, r.Body, core.MaxDirectMessageBytes)
	}
	// A client would resolve such steps away (RFC 3986 §5.2.4), and so publish to another topic.
	dotted := slices.ContainsFunc(strings.Split(r.URL.Path, "/"), func(step string) bool { return step == "." || step == ".." })
	if to.Host == "" || dotted || !strings.HasPrefix(r.URL.Path, "/") {
		w.Header().Set("Retry-After", "1")
		answer(w, to)
		return
	}
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	w.Header().Set("Location", scheme+to.Address()+r.URL.RequestURI())
	answer(w, httpError{http.StatusTemporaryRedirect, to})
}
