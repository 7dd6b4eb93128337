// Package requestreply_test has each protocol's clients ask and answer each
// other's, through the real binary.
package requestreply_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// question is a request in no protocol's terms. An id that is empty is left out.
type question struct{ body, correlation, messageID string }

// answer is a reply, with its user property answeredBy.
type answer struct{ body, correlation, by string }

const answeredBy = "answeredBy"

// route is how one test's requests travel.
type route struct {
	*harness.Broker
	t   *testing.T
	ctx context.Context
	// name is a topic, and also a queue that subscribes to it, if a responder makes one.
	name       string
	guaranteed bool
	// toQueue sends requests to that queue by its name.
	toQueue bool
}

var names atomic.Int64

func uniqueName() string { return fmt.Sprint("n", names.Add(1)) }

func newRoute(t *testing.T, b *harness.Broker, guaranteed bool) *route {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience) // t's own ends before the clients close
	t.Cleanup(cancel)
	return &route{Broker: b, t: t, ctx: ctx, name: uniqueName(), guaranteed: guaranteed}
}

// A requester connects, and returns a function that any number of goroutines may ask with.
type requester func(*route) func(question) (answer, error)

// A responder answers as its protocol's applications do, with "re: " and the request's
// body. It takes the body of a request without a reply address for an MQTT topic.
type responder func(*route)

// inboxIn reads such a body.
func inboxIn(body string) string { return strings.Replace(body, "_P2P/", "#P2P/", 1) }

// pending hands replies to their requests, for a protocol that leaves that to the application.
type pending struct{ byID sync.Map }

func (p *pending) ask(ctx context.Context, q question, send func() error) (answer, error) {
	reply := make(chan answer, 1)
	p.byID.Store(cmp.Or(q.correlation, q.messageID), reply)
	if err := send(); err != nil {
		return answer{}, err
	}
	select {
	case a := <-reply:
		return a, nil
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}
}

// deliver gives a reply with an unknown id to the request that had none.
func (p *pending) deliver(a answer) {
	for _, id := range []string{a.correlation, ""} {
		if reply, found := p.byID.LoadAndDelete(id); found {
			reply.(chan answer) <- a
			return
		}
	}
}
