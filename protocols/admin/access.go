package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// manager is an authenticated management user.
type manager struct {
	name   string
	global config.Level
	// object is nil for the built-in one.
	object *config.Object
}

var errUnauthenticated = unauthenticated.with("give the management username and password by HTTP Basic authentication")

// authenticate knows only the built-in user until there is a broker, or a group's node.
func (s *Server) authenticate(r *http.Request, b *Broker) (manager, error) {
	name, password, given := r.BasicAuth()
	switch {
	case !given:
		return manager{}, errUnauthenticated
	case name == Username:
		// Digests, so that not even the password's length shows in the time taken.
		got, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(s.Password))
		if subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return manager{name: name, global: config.LevelAdmin}, nil
		}
	default:
		user, err := s.storedManager(b, name, password)
		if err == nil {
			return manager{name, config.GlobalLevel(user), user}, nil
		} else if !errors.Is(err, core.BadCredentials) {
			return manager{}, err
		}
	}
	s.sampling.Do(func() { s.failures.Burst, s.failures.Period = 10, time.Minute })
	sampled := s.Log.Sample(&s.failures)
	sampled.Warn().Str("remote", r.RemoteAddr).Msg("a management login failed")
	return manager{}, errUnauthenticated
}

func (s *Server) storedManager(b *Broker, name, password string) (*config.Object, error) {
	if b != nil {
		return b.Router.AuthenticateManager(name, password)
	}
	node := s.node.Load()
	if node == nil {
		return nil, errNotReady
	}
	var root *config.Object
	node.Spool().View(func(now *state.State) { root = now.Config })
	return s.checkManager(root, name, password)
}

// in returns the manager's level within a VPN. Whoever may change the whole broker has every right there.
func (m *manager) in(vpn string) config.Level {
	if m.global >= config.LevelReadWrite {
		return config.LevelAdmin
	}
	return max(m.global, config.LevelIn(m.object, vpn))
}

func (m *manager) needs(needed, has config.Level, where string) error {
	if has < needed {
		return forbidden.with("this needs the %s level %s, and %q has %s", needed, where, m.name, has)
	}
	return nil
}

func (m *manager) needsGlobal(needed config.Level) error {
	return m.needs(needed, m.global, "globally")
}

// authorize comes before anything is looked up, so that a refusal does not tell what exists.
func (m *manager) authorize(method string, t target) error {
	path := t.path()
	needed := config.LevelReadWrite
	switch {
	case path[0].Kind != config.VPN:
		return m.needsGlobal(config.LevelAdmin)
	case method == http.MethodGet && path[0].Name == "": // the list shows what it may see
		return nil
	case method == http.MethodGet:
		needed = config.LevelReadOnly
	case t.rest != nil: // an action
	case len(path) == 1 && (method == http.MethodPost || method == http.MethodDelete):
		return m.needsGlobal(config.LevelReadWrite)
	case len(path) == 1 || path[1].Kind == config.ClientProfile || path[1].Kind == config.OAuthProfile:
		needed = config.LevelAdmin
	}
	return m.needs(needed, m.in(path[0].Name), "in that message VPN")
}

// authorizeResult keeps a VPN's own administrator from what tenants share: a VPN's
// existence, ports, quota and limits.
func (m *manager) authorizeResult(before, after *config.Object) error {
	if after.Kind != config.VPN || m.global >= config.LevelReadWrite {
		return nil
	} else if before == nil {
		return m.needsGlobal(config.LevelReadWrite)
	}
	for _, a := range config.VPN.Attributes {
		if before.Value(a) != after.Value(a) && !strings.HasPrefix(a.Name, "authentication") {
			return m.needs(config.LevelReadWrite, m.global, "globally to change "+a.Name)
		}
	}
	return nil
}
