// Package rest is the adapter for publishing over HTTP: one POST, one message.
//
// Each request is a client of its own, authenticated by its own header, because
// behind a proxy one connection carries many users. The answer 200 comes only
// after the router has confirmed the message, and holds its reply if the request
// waits for one. What the headers mean is left to package translate, and delivery
// over HTTP to package webhook.
package rest

import (
	"context"
	"net"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"sluice/protocols"
	"sluice/protocols/internal/wire"
	"sluice/protocols/rest/internal/rawheader"
	"sluice/router"
	"sluice/translate"
)

// stallTimeout is how long a client may pause while it sends a body or takes a response.
const stallTimeout = wire.StallTimeout

// Server serves REST clients.
type Server struct {
	Router *router.Router
	// Standby, in place of Router, has every client refused.
	Standby protocols.Standby
	Log     zerolog.Logger
}

// Serve is a protocols.Serve.
func (s *Server) Serve(ctx context.Context, ln net.Listener, vpn string) {
	server := &http.Server{
		Handler: wire.GuardOrigins(ctx, s.routes(ctx, vpn), func(w http.ResponseWriter, _ *http.Request, why error) { answer(w, why) }),
		// Reading a body extends this. It remains for net/http, which reads on
		// in the body of a request that was refused.
		ReadTimeout: stallTimeout,
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context { return withDefaultName(ctx) },
	}
	wire.ServeHTTP(ctx, rawheader.Capture(server, ln, wire.MaxHeaderBytes), s.Log, server)
}

// routes has chi rather than http.ServeMux, which would redirect "a//b" and
// "a/../b" to other topics.
func (s *Server) routes(serving context.Context, vpn string) http.Handler {
	if s.Standby != nil {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { redirect(w, r, s.Standby(vpn)) })
	}
	mux := chi.NewRouter()
	mux.Use(nameClient)
	mux.Post("/*", func(w http.ResponseWriter, r *http.Request) {
		var replies inbox
		defer replies.release()
		if reply, err := s.publish(serving, w, r, vpn, &replies); reply != nil {
			writeReply(w, reply, s.Router.Now())
		} else {
			answer(w, err)
		}
	})
	mux.NotFound(func(w http.ResponseWriter, _ *http.Request) { answer(w, errNoPath) })
	mux.MethodNotAllowed(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		answer(w, errMethod)
	})
	return mux
}

// headerFields returns a request's fields as the client spelt and ordered them.
func headerFields(r *http.Request) []translate.HeaderField {
	fields := make([]translate.HeaderField, 0, len(r.Header))
	for name, value := range rawheader.Fields(r) {
		fields = append(fields, translate.HeaderField{Name: name, Value: value})
	}
	return fields
}
