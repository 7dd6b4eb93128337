package bench

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Workload is what a run sends. Every subscriber receives every message.
type Workload struct {
	// QoS is 0 for at most once, or 1 for at least once.
	QoS          int `json:"qos"`
	PayloadBytes int `json:"payloadBytes"`
	Publishers   int `json:"publishers"`
	Subscribers  int `json:"subscribers"`
	// Window is the most unacknowledged messages of one publisher, at QoS 1.
	Window int `json:"window"`
	// Undelivered is the most messages that are sent but have yet to reach
	// every subscriber. The publishers have equal shares of it.
	Undelivered int `json:"undelivered"`
	// Rate is the messages per second of all publishers together, or zero for as many as the broker takes.
	Rate int `json:"rate,omitempty"`
	// Unordered lets a publisher's messages arrive in any order.
	Unordered bool `json:"unordered,omitempty"`
	// Only is empty, or names the half of the work to do. A run that only consumes
	// checks the messages of an earlier one with the same Seed, Count and Publishers.
	Only string `json:"only,omitempty"`
	// Seed makes the payloads, and is random if zero.
	Seed uint64 `json:"-"`

	// Sending ends after Duration, or after Count messages from each publisher
	// if that is not zero and comes first.
	Duration time.Duration `json:"-"`
	Count    uint64        `json:"-"`
	// Timeout is how long the broker may make no progress before the run fails.
	Timeout time.Duration `json:"-"`
	// Settle is the pause between connecting and publishing.
	Settle time.Duration `json:"-"`
}

// The halves of a run.
const (
	OnlyPublish = "publish"
	OnlyConsume = "consume"
)

// Defaults that do not depend on the rest of a Workload.
const (
	DefaultDuration = 5 * time.Second
	DefaultTimeout  = 5 * time.Second
)

const (
	maxPayloadBytes = 64 << 20
	maxConnections  = 1000
	maxWindow       = 1<<16 - 1
	maxUndelivered  = 1 << 20
	maxRate         = 1_000_000_000
)

// OneAtATime returns w with a single message in flight, which measures latency
// without queueing.
func (w Workload) OneAtATime() Workload {
	w.Publishers, w.Window, w.Undelivered = 1, 1, 1
	return w
}

// Prefetch is how many messages a subscriber lets the broker send ahead, where the protocol asks.
func (w Workload) Prefetch() uint32 { return uint32(max(w.Undelivered, 1024)) }

// withDefaults fills zero fields from the standard workload for w's QoS.
func (w Workload) withDefaults() Workload {
	payloadBytes, publishers, undelivered := 100, 1, 4096
	if w.QoS == 1 {
		payloadBytes, publishers = 1024, 16
		w.Window = cmp.Or(w.Window, 16)
	} else {
		w.Window = 0
	}
	if w.Subscribers > 1 {
		undelivered = 1024
	}
	w.PayloadBytes = cmp.Or(w.PayloadBytes, payloadBytes)
	w.Publishers = cmp.Or(w.Publishers, publishers)
	w.Subscribers = cmp.Or(w.Subscribers, 1)
	w.Undelivered = cmp.Or(w.Undelivered, undelivered)
	w.Duration = cmp.Or(w.Duration, DefaultDuration)
	w.Timeout = cmp.Or(w.Timeout, DefaultTimeout)
	return w
}

func (w Workload) check() error {
	switch {
	case w.Duration < 0 || w.Timeout < 0 || w.Settle < 0:
		return errors.New("the duration, the timeout and the time to settle must be positive")
	case w.Only != "" && w.Only != OnlyPublish && w.Only != OnlyConsume:
		return fmt.Errorf("a run can only publish or consume, not %.100q", w.Only)
	case w.Only != "" && w.QoS == 0:
		return errors.New("half a run needs QoS 1, since nothing keeps or confirms a message at QoS 0")
	case w.Only == OnlyConsume && (w.Count == 0 || w.Seed == 0):
		return errors.New("a run that only consumes needs the count and the seed of the run that published")
	}
	for _, limit := range []struct {
		name             string
		value, low, high int
	}{
		{"the QoS", w.QoS, 0, 1},
		{"the payload size", w.PayloadBytes, stampBytes, maxPayloadBytes},
		{"the number of publishers", w.Publishers, 1, maxConnections},
		{"the number of subscribers", w.Subscribers, 1, maxConnections},
		{"the rate", w.Rate, 0, maxRate},
		{"the window", w.Window, 0, maxWindow},
		{"the limit of undelivered messages", w.Undelivered, w.Publishers, maxUndelivered},
	} {
		if limit.value < limit.low || limit.value > limit.high {
			return fmt.Errorf("%s must be from %d to %d, not %d", limit.name, limit.low, limit.high, limit.value)
		}
	}
	return nil
}
