package wire

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"sluice/core"
)

// AnyOrigin admits every web page when it is among the allowed origins.
const AnyOrigin = "*"

type originsKey struct{}

// WithOrigins returns a context under which GuardOrigins admits the pages of
// those origins, each spelt as browsers do: "https://app.example".
func WithOrigins(ctx context.Context, allowed []string) context.Context {
	return context.WithValue(ctx, originsKey{}, allowed)
}

// GuardOrigins keeps web pages from using their visitors' browsers to reach next,
// unless their origin is allowed. The others get refuse, which answers 403.
func GuardOrigins(ctx context.Context, next http.Handler, refuse func(http.ResponseWriter, *http.Request, error)) http.Handler {
	allowed, _ := ctx.Value(originsKey{}).([]string)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		if origin == "" || !slices.Contains(allowed, strings.ToLower(origin)) && !slices.Contains(allowed, AnyOrigin) {
			if err := checkOwnOrigin(r, origin); err != nil {
				refuse(w, r, err)
			} else {
				next.ServeHTTP(w, r)
			}
			return
		}
		h := w.Header()
		h.Set("Vary", "Origin")
		h.Set("Access-Control-Allow-Origin", origin)
		if method := r.Header.Get("Access-Control-Request-Method"); r.Method == http.MethodOptions && method != "" {
			h.Set("Access-Control-Allow-Methods", method)
			h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			h.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		h.Set("Access-Control-Expose-Headers", "*")
		next.ServeHTTP(w, r)
	})
}

// checkOwnOrigin admits a request that comes from no page, or from one that this
// listener itself has served.
func checkOwnOrigin(r *http.Request, origin string) error {
	page, err := url.Parse(origin)
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case origin == "" && followsLink(r):
	case site == "cross-site" || site == "same-site" || origin != "" && (err != nil || !strings.EqualFold(page.Host, r.Host)):
		return core.NotAuthorized.With("a page from another origin may not use this port; see --allow-origin")
	case origin != "" && !isOwnName(page.Hostname()) && mayBeRebound(r):
		return errRebound
	}
	return nil
}

// followsLink reports whether a request opens the front page in a window of its
// own, which the page with the link can neither read nor cover.
func followsLink(r *http.Request) bool {
	return r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// GuardHost is for a listener that has something to GET, as a page sends no Origin
// with that. Over loopback, which is what rebinding is for, it admits only the
// host names that are the broker's own or an allowed origin's.
func GuardHost(ctx context.Context, next http.Handler, refuse func(http.ResponseWriter, *http.Request, error)) http.Handler {
	allowed, _ := ctx.Value(originsKey{}).([]string)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		hasHost := func(origin string) bool {
			u, err := url.Parse(origin)
			return origin == AnyOrigin || err == nil && strings.EqualFold(u.Hostname(), host)
		}
		if r.TLS != nil || !overLoopback(r) || host == "" || isOwnName(host) || slices.ContainsFunc(allowed, hasHost) {
			next.ServeHTTP(w, r)
		} else {
			refuse(w, r, errRebound)
		}
	})
}

var errRebound = core.NotAuthorized.With("a page from another origin could have this host name; use localhost or an IP address, or see --allow-origin")

// isOwnName reports whether a host is one whose address no DNS server decides.
func isOwnName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost")
}

// mayBeRebound reports whether a request could be that of a page whose own name
// has been pointed at this broker. Over TLS the browser has checked the name. Some
// WebSocket libraries send an Origin too, but unlike any browser no User-Agent.
func mayBeRebound(r *http.Request) bool {
	library := r.Header.Get("Upgrade") != "" && r.Header.Values("User-Agent") == nil && !overLoopback(r)
	return r.TLS == nil && !library
}

func overLoopback(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return local == nil || AddressOf(local.String()).IsLoopback()
}
