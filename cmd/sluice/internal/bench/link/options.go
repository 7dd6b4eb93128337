// Package link is what the benchmark's drivers share: where to connect, and a
// raw socket that costs one system call for each batch of frames.
package link

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"strconv"

	"sluice/cmd/sluice/internal/bench"
)

// Options say where and as whom to connect, and where the messages go.
type Options struct {
	// Address is the broker's host:port.
	Address string
	// TLS is nil for none.
	TLS                     *tls.Config
	Username, Password, VPN string
	// Topic is where publishers send; without one they send to Queue.
	// Subscribers consume from Queue; without one they subscribe to Topic.
	Topic, Queue string
	// NewTopics adds a level to Topic that differs for every message.
	NewTopics bool
	// CleanSession gives MQTT subscribers a clean session at QoS 1 too.
	CleanSession bool
}

// Filter returns the subscription to the run's topics, given a protocol's wildcard for one level.
func (o Options) Filter(wildcard string) string {
	if o.NewTopics {
		return o.Topic + "/" + wildcard
	}
	return o.Topic
}

// Topics names one publisher's messages, or checks a subscriber's.
type Topics struct {
	name []byte
	// stem is the length of what all names start with.
	stem int
	// number makes the next name unique in the run. It grows by step, which is zero if all are the same.
	number, step uint64
}

// NewTopics returns the topics, each starting with base, of the publisher with that index.
func NewTopics(o Options, base string, separator byte, w bench.Workload, index int) Topics {
	if !o.NewTopics {
		return Topics{name: []byte(base), stem: len(base)}
	}
	return Topics{name: append([]byte(base), separator), stem: len(base) + 1, number: uint64(index), step: uint64(w.Publishers)}
}

// Next returns the next message's topic, which is valid until the next call.
func (t *Topics) Next() []byte {
	if t.step > 0 {
		t.name = strconv.AppendUint(t.name[:t.stem], t.number, 36)
		t.number += t.step
	}
	return t.name
}

// Check returns an error unless a delivery's topic is one of the run's.
func (t *Topics) Check(topic []byte) error {
	if bytes.HasPrefix(topic, t.name[:t.stem]) && (len(topic) > t.stem) == (t.step > 0) {
		return nil
	}
	return fmt.Errorf("%w: it arrived on topic %.100q", bench.ErrCorrupted, topic)
}
