package webhook

import (
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/internal/dial"
	"sluice/router"
)

const (
	// firstPause follows one failure. Each further one in a row doubles it.
	firstPause = 100 * time.Millisecond
	// logInterval limits the log of a consumer that fails and succeeds by turns.
	logInterval = time.Minute
)

// consumer decides when a REST consumer gets messages. A failure pauses all its
// connections, so that one message does not use up its redeliveries on them at
// once. They also resume together, so that a message that is refused for ever
// holds up only one.
type consumer struct {
	name        string
	endpoint    *endpoint
	connections int
	retryDelay  time.Duration
	health      health

	busy int
	// failures counts the pauses since the last verdict on a message.
	failures    int
	pausedUntil time.Time
	// unreachable consumers get no messages until a probe has connected.
	unreachable bool
}

func newConsumer(o *config.Object, policy dial.Policy, log zerolog.Logger) *consumer {
	log = log.With().Str("consumer", o.Name).Logger().Sample(&zerolog.BurstSampler{Burst: 4, Period: logInterval})
	return &consumer{
		name: o.Name, endpoint: newEndpoint(o, policy), connections: int(config.ConsumerConnections.Of(o)),
		retryDelay: seconds(config.ConsumerRetryDelay.Of(o)), health: health{log: log, up: true},
	}
}

func (c *consumer) free(now time.Time) bool {
	return !c.unreachable && c.busy < c.connections && !now.Before(c.pausedUntil)
}

func (c *consumer) wantsProbe(now time.Time) bool {
	return c.unreachable && c.busy == 0 && !now.Before(c.pausedUntil)
}

// note takes account of a request that has ended.
func (c *consumer) note(r result, now time.Time) {
	if r.remark != nil {
		c.health.remark(r.remark, "a REST consumer has given up a message or a reply")
	}
	switch {
	case r.unsent:
	case r.outcome == router.Accepted, r.outcome == router.Rejected: // either way, the endpoint is at work
		c.failures, c.unreachable = 0, false
		c.health.succeed("a REST consumer is taking messages again")
	case r.err != nil:
		c.unreachable = r.outcome == router.Released
		c.health.record(r.err, !c.unreachable, c.failures == 0, "a REST consumer has failed; it will be tried again")
		c.pause(r.retryAfter, now)
	}
}

func (c *consumer) noteProbe(r result, now time.Time) {
	if r.err != nil {
		c.note(r, now)
		return
	}
	c.unreachable = false
	c.health.setUp(true)
}

func (c *consumer) pause(atLeast time.Duration, now time.Time) {
	// Requests that were in flight together count as one failure.
	if c.failures == 0 || !now.Before(c.pausedUntil) {
		c.failures++
	}
	if until := now.Add(max(atLeast, backOff(c.failures, c.retryDelay))); until.After(c.pausedUntil) {
		c.pausedUntil = until
	}
}

// backOff returns the pause after that many failures in a row: a random one in the
// upper half of its range, so that brokers do not all come back at once.
func backOff(failures int, longest time.Duration) time.Duration {
	limit := min(longest, firstPause<<min(failures-1, 16))
	return limit - rand.N(limit/2)
}
