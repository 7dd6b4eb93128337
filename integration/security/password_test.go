package security_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/integration/harness"
)

func TestAChangedPasswordIsForgottenAtOnce(t *testing.T) {
	b := start(t)
	b.onEach(t, "Client", b.plain()[3:], func(s *scene) {
		s.addUser()
		s.patch(s.userPath(), object{"password": "old"})
		c := s.connect(login{username: s.name, password: "old"})
		s.stays(c)
		s.patch(s.userPath(), object{"password": "new"})
		s.refused(c.publish("a", direct), badCredentials)
		s.connect(login{username: s.name, password: "new"})
	})
}

// The storm is a VPN's line of 256 and some more. Whatever is still in line when
// the test ends is never hashed.
func TestALoginStormIsToldBusyAndSparesOthers(t *testing.T) {
	b := start(t)
	s := b.scene(t, b.plain()[1])
	known := login{username: "known", password: "secret"}
	b.put(vpn+"/clientUsernames/known", object{"enabled": true, "password": known.password})
	connected := s.connect(known)

	// Each of these comes again after its refusal, so the line stays full.
	storm, err := dialREST(s, b.plain()[3], login{})
	check(t, err)
	guess := login{username: "known", password: "guess"}
	storm.(*restConn).who = guess
	var full atomic.Bool
	for range 280 {
		go func() {
			for t.Context().Err() == nil {
				if err := storm.publish("a", direct); err != nil && strings.Contains(err.Error(), rest.codes[busy]) {
					full.Store(true)
					time.Sleep(100 * time.Millisecond)
				}
			}
		}()
	}
	harness.Eventually(t, "the line is full", full.Load)
	b.onEach(t, "Busy", b.plain(), func(s *scene) {
		// A place may have just come free, so several try at once.
		told := make(chan error, 8)
		for range cap(told) {
			go func() {
				_, err := s.dial(guess)
				told <- err
			}()
		}
		s.refused(harness.Receive(s, "a refusal", told), busy)
		s.connect(known)
	})
	s.stays(connected)
}
