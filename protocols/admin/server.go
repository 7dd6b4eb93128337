// Package admin serves the management port: the health probes, metrics, and the config,
// monitor and action routes of SEMP v2.
//
// It has no code for any one kind of configuration object. Paths, attributes,
// links and refusals all derive from package config, so a kind that is declared
// there is served here. What is state rather than configuration is declared in
// three tables: liveKinds, queries and actions. The OpenAPI documents are made
// from the same declarations.
package admin

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/protocols"
	"sluice/protocols/admin/console"
	"sluice/protocols/internal/wire"
	"sluice/router"
	"sluice/spool/group"
)

// Username is the built-in management user.
const Username = config.Administrator

// exchangeTimeout bounds reading a request, and likewise answering it.
const exchangeTimeout = time.Minute

// Broker is what the API manages.
type Broker struct {
	Router    *router.Router
	Listeners *protocols.Listeners
	// DeliveryStatus returns the monitor attributes of a delivery point or one of its parts.
	DeliveryStatus func(config.Path) map[string]any
	// Backup writes a consistent copy of the spool.
	Backup func(io.Writer) error

	baselines baselines
}

// Server is the management port. It starts before the broker has recovered.
type Server struct {
	// Password is that of the built-in user.
	Password string
	Log      zerolog.Logger

	broker atomic.Pointer[Broker]
	node   atomic.Pointer[group.Node]
	// checkManager is set before node.
	checkManager func(root *config.Object, name, password string) (*config.Object, error)
	gauges       gauges
	// failures samples the log of failed logins, of which anyone can cause any number.
	failures zerolog.BurstSampler
	sampling sync.Once
}

// SetBroker makes the server ready, or with nil no longer ready.
func (s *Server) SetBroker(b *Broker) { s.broker.Store(b) }

// Serve serves on ln until ctx ends.
func (s *Server) Serve(ctx context.Context, ln net.Listener) {
	refuse := func(w http.ResponseWriter, r *http.Request, why error) {
		(&response{Meta: meta{Error: forbidden.with("%v", why)}}).write(w, r)
	}
	handler := wire.GuardOrigins(ctx, wire.GuardHost(ctx, console.Before(s.routes()), refuse), refuse)
	wire.ServeHTTP(ctx, ln, s.Log, &http.Server{Handler: handler, ReadTimeout: exchangeTimeout, WriteTimeout: exchangeTimeout})
}

func (s *Server) routes() http.Handler {
	mux := chi.NewRouter()
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		mux.MethodFunc(method, "/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
		for _, path := range []string{"/readyz", "/health-check/guaranteed-active", "/health-check/direct-active"} {
			mux.MethodFunc(method, path, s.ready)
		}
		mux.MethodFunc(method, "/health-check/in-sync", s.inSync)
		mux.MethodFunc(method, "/metrics", s.serveMetrics)
	}
	for _, api := range []api{configAPI, monitorAPI, actionAPI} {
		for name, subject := range abouts {
			mux.Handle(api.base()+"/about/"+name, s.onAnyNode(subject.serve))
		}
		mux.Handle(api.base()+"/spec", s.semp(api.serveSpec))
		mux.Handle(api.base()+"/*", s.semp(api.serve))
	}
	for _, route := range brokerRoutes {
		mux.Handle(route.api.base()+route.path, s.onAnyNode(route.serve))
	}
	mux.HandleFunc(DeclarationPath, s.serveDeclaration)
	mux.Handle("/backup", s.semp(backup))
	mux.NotFound(s.semp(func(*exchange) (*response, error) {
		return nil, invalidPath.with("there is no such path; try %s/%s", configAPI.base(), config.VPN.Collection)
	}))
	return mux
}

// ready asks for no password, and so does not name the leader.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	b := s.broker.Load()
	if node, cluster := s.node.Load(), b.cluster(); !takesClients(cluster) {
		http.Error(w, "not ready: "+cluster.State, http.StatusServiceUnavailable)
	} else if b != nil {
		fmt.Fprintln(w, "ready")
	} else if node != nil {
		http.Error(w, "not ready: "+string(node.Status().Role), http.StatusServiceUnavailable)
	} else {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	}
}

// inSync is ready, except that a standby that keeps up passes too.
func (s *Server) inSync(w http.ResponseWriter, r *http.Request) {
	if node := s.node.Load(); node == nil || !node.Status().InSync() {
		s.ready(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprintln(w, "in sync")
}

// operation answers an exchange, which it authorizes.
type operation func(*exchange) (*response, error)

var errNotReady = unavailable.with("the broker is starting or stopping")

// semp serves an operation that needs the broker.
func (s *Server) semp(op operation) http.HandlerFunc {
	return s.onAnyNode(func(x *exchange) (*response, error) {
		if x.broker == nil {
			return nil, x.notServing()
		}
		return op(x)
	})
}

func (s *Server) begin(w http.ResponseWriter, r *http.Request) *exchange {
	b := s.broker.Load()
	return &exchange{broker: b, cluster: b.cluster(), node: s.node.Load(), request: r, control: http.NewResponseController(w), subject: attributes{}}
}

// onAnyNode serves an operation that a group's node can answer without leading.
func (s *Server) onAnyNode(op operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		x := s.begin(w, r)
		answer, err := s.perform(op, x)
		if err != nil {
			answer = &response{Meta: meta{Error: refusalOf(err)}}
		}
		x.noteCluster(answer)
		answer.write(w, r)
	}
}

func (s *Server) perform(op operation, x *exchange) (answer *response, err error) {
	if x.user, err = s.authenticate(x.request, x.broker); err != nil {
		return nil, err
	} else if x.broker == nil && x.node == nil {
		return nil, errNotReady
	}
	if answer, err = op(x); x.request.Method != http.MethodGet {
		s.audit(x, err)
	}
	return answer, err
}

var errOnlyGet = notSupported.with("this path takes only GET")

// about is a route that tells a manager of the API itself.
type about struct {
	doc      string
	describe func(*manager) attributes
}

var abouts = map[string]about{
	"api": {"The version of the API. The platform is VMR, which SEMP's tools look for.", func(*manager) attributes { return attributes{"platform": "VMR", "sempVersion": sempVersion} }},
	"user": {"The caller.", func(m *manager) attributes {
		return attributes{"username": m.name, "globalAccessLevel": m.global.String()}
	}},
}

func (a about) serve(x *exchange) (*response, error) {
	if x.request.Method != http.MethodGet {
		return nil, errOnlyGet
	}
	return &response{Data: a.describe(&x.user), Links: attributes{}}, nil
}
