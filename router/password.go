package router

import (
	"crypto/sha256"
	"crypto/subtle"
	"sync"

	"sluice/core"
	"sluice/core/config"
)

// maxHashWaiters is how many of a VPN's logins may wait for a slow hash, which
// takes some 25 ms. More are told that the broker is busy.
const maxHashWaiters = 256

// passwords checks a VPN's, or the management users'.
type passwords struct {
	// waiting bounds the logins in check. turns bounds those of them that compete
	// with other VPNs' for Router.hashing, so that a storm holds up only its own.
	waiting, turns chan struct{}

	mu sync.Mutex
	// matched has, for each username, a quick digest of the last password
	// that matched, with the stored hash that it matched.
	matched map[string][sha256.Size]byte
}

func newPasswords(r *Router) *passwords {
	return &passwords{
		waiting: make(chan struct{}, maxHashWaiters), turns: make(chan struct{}, cap(r.hashing)),
		matched: map[string][sha256.Size]byte{},
	}
}

// AuthenticateManager returns the management user with that name and password.
func (r *Router) AuthenticateManager(name, password string) (*config.Object, error) {
	return r.authenticateManager(r.Config(), name, password)
}

func (r *Router) authenticateManager(root *config.Object, name, password string) (*config.Object, error) {
	user := root.Child(config.ManagementUser, name)
	if user == nil {
		return nil, core.BadCredentials
	}
	return user, r.managers.check(r, name, config.ManagerPassword.Of(user), password)
}

// NewManagerCheck returns AuthenticateManager for a group's node that has no router, as it does not lead.
func NewManagerCheck() func(root *config.Object, name, password string) (*config.Object, error) {
	r := &Router{hashing: make(chan struct{}, 1)}
	r.managers = newPasswords(r)
	return r.authenticateManager
}

// check refuses every password if none is stored.
func (p *passwords) check(r *Router, username, stored, password string) error {
	if stored == "" {
		return core.BadCredentials
	}
	digest := sha256.Sum256([]byte(stored + password))
	if p.knows(username, digest) {
		return nil
	}
	select {
	case p.waiting <- struct{}{}:
		defer func() { <-p.waiting }()
	default:
		return core.Busy.With("%d logins are waiting for their passwords to be checked; try again", maxHashWaiters)
	}
	p.turns <- struct{}{}
	defer func() { <-p.turns }()
	if p.knows(username, digest) { // a fleet that shares a username tends to connect all at once
		return nil
	} else if r.closing.Load() {
		return core.ShuttingDown
	}
	r.hashing <- struct{}{}
	defer func() { <-r.hashing }()
	if !config.PasswordMatches(stored, password) {
		return core.BadCredentials
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.matched[username] = digest
	return nil
}

func (p *passwords) knows(username string, digest [sha256.Size]byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	matched := p.matched[username]
	return subtle.ConstantTimeCompare(matched[:], digest[:]) == 1
}

func (p *passwords) forget(username string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.matched, username)
}
