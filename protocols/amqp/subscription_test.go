package amqp

import (
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/core/config"
	"sluice/spool/vfs/simfs"
)

func TestEverySubscriptionHasAValidEndpointNameOfItsOwn(t *testing.T) {
	type owned struct {
		subscription
		containerID string
	}
	pieces := []string{"a", "/", "#", "%", "|", "2F", "7C", "*", "'", "\n", "\u0085", "é", "\xff", "\ufffd", strings.Repeat("x", 127)}
	random := rand.New(rand.NewPCG(1, 2))
	text := func(least int) (s string) {
		for range least + random.IntN(4) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	seen := map[string]owned{}
	for range 5000 {
		s := owned{subscription: subscription{name: text(1), scoped: random.IntN(2) == 0}}
		if s.scoped {
			s.containerID = text(0)
		}
		name := s.endpointName(s.containerID)
		if other, taken := seen[name]; taken && other != s {
			t.Fatalf("%+v and %+v both have the name %q", s, other, name)
		}
		seen[name] = s
	}
	check(t, newServer(t, simfs.New()).Router.Configure(func(edit *config.Edit) error {
		for name := range seen {
			path := config.At(config.TopicEndpoint, config.DefaultName, name)
			check(t, edit.Create(path, nil))
			check(t, edit.Delete(path))
		}
		return nil
	}))
	if got := (subscription{name: "orders/*", scoped: true}).endpointName("ID:app"); got != "ID:app|orders/%2A" {
		t.Errorf("the name is %q", got)
	}
}
