package router

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/core"
)

// Protocol is what a client speaks.
type Protocol uint8

// Protocols. A webhook's is REST.
const (
	Management Protocol = iota
	SMF
	MQTT
	AMQP
	REST

	// ProtocolCount is for tables indexed by them.
	ProtocolCount
)

func (p Protocol) String() string {
	return [ProtocolCount]string{"management", "smf", "mqtt", "amqp", "rest"}[p]
}

// Throughput is the messages that went one way since the start of the process.
type Throughput struct {
	Messages int64
	Rate
}

type counter struct {
	total int64
	meter meter
}

func (c *counter) add(now core.Millis, n int) {
	c.total += int64(n)
	c.meter.add(now, n)
}

func (c *counter) read(now core.Millis) Throughput { return Throughput{c.total, c.meter.rate(now)} }

// traffic is a VPN's figures. They are added by the batch, never by the message.
type traffic struct {
	mu             sync.Mutex
	received, sent [ProtocolCount]counter
	streams        map[streamKey]*stream
	swept          core.Millis

	confirming, waiting latencies
}

const (
	// maxStreams bounds the destinations that are told apart. Further topics count
	// under their first level, and past twice as many under otherTopics.
	maxStreams  = 100
	otherTopics = ">"
	// streamLife is how long one is kept after its last message.
	streamLife core.Millis = 60_000
	// maxStreamEndpoints is how many of a stream's endpoints are named.
	maxStreamEndpoints = 16
)

type streamKey struct {
	from Protocol
	to   core.Destination
}

type stream struct {
	counter
	// reach is where its messages went at reached, which was at most a second before seen.
	reach         Reach
	reached, seen core.Millis
}

// Reach is where the messages to a destination go.
type Reach struct {
	Queues, TopicEndpoints []string
	// Subscribers counts, by protocol, those that get them without a configured endpoint.
	Subscribers [ProtocolCount]int
}

// Stream is the recent messages of one protocol to one destination. Its topic may
// end in ">", and then stands for several, of which Reach is one's.
type Stream struct {
	From Protocol
	To   core.Destination
	Throughput
	Reach
}

// tally is what a publisher has sent since its last flush.
type tally struct {
	runs []run
}

type run struct {
	route *route
	// to is where the route led, which may since have passed to a sibling topic.
	to    core.Destination
	count int
}

// maxRuns is how many destinations of one batch are told apart. The last takes the rest.
const maxRuns = 32

func (t *tally) add(r *route) {
	n := len(t.runs)
	if n == maxRuns {
		t.runs[n-1].count++
		return
	}
	for i := n - 1; i >= 0 && r.tallied; i-- {
		if each := &t.runs[i]; each.route == r && each.to == r.destination {
			each.count++
			return
		}
	}
	t.runs, r.tallied = append(t.runs, run{r, r.destination, 1}), true
}

func (c *Client) countReceived(t *tally) {
	if len(t.runs) == 0 {
		return
	}
	all, now, total := &c.vpn.traffic, c.vpn.router.Now(), 0
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, each := range t.runs {
		each.route.tallied = false
		if total += each.count; each.route.err == nil {
			s := all.stream(streamKey{c.protocol, each.to}, now)
			if s.add(now, each.count); now-s.reached >= 1000 {
				s.reach, s.reached = each.route.reach(), now
			}
			s.seen = now
		}
	}
	all.received[c.protocol].add(now, total)
	c.stats.received.Add(int64(total))
	clear(t.runs)
	t.runs = t.runs[:0]
}

func (t *traffic) stream(key streamKey, now core.Millis) *stream {
	if s := t.streams[key]; s != nil {
		return s
	}
	if now-t.swept >= 1000 {
		t.sweep(now)
	}
	if first, _, _ := strings.Cut(key.to.Name, "/"); len(t.streams) >= maxStreams && key.to.Kind == core.ToTopic || first == core.PointToPoint {
		key.to.Name = first + "/>"
	}
	if t.streams[key] == nil && len(t.streams) >= 2*maxStreams {
		key.to = core.Topic(otherTopics)
	}
	if t.streams == nil {
		t.streams = map[streamKey]*stream{}
	}
	if t.streams[key] == nil {
		t.streams[key] = &stream{}
	}
	return t.streams[key]
}

func (t *traffic) sweep(now core.Millis) {
	t.swept = now
	maps.DeleteFunc(t.streams, func(_ streamKey, s *stream) bool { return now-s.seen > streamLife })
}

func (r *route) reach() (to Reach) {
	for i := range r.stored {
		switch m := &r.stored[i]; {
		case m.configured.kind == nil:
			to.Subscribers[m.protocol]++
		case len(to.Queues)+len(to.TopicEndpoints) == maxStreamEndpoints:
		case m.configured.kind == endpointKinds[0]:
			to.Queues = append(to.Queues, m.configured.name)
		default:
			to.TopicEndpoints = append(to.TopicEndpoints, m.configured.name)
		}
	}
	for i := range r.direct {
		to.Subscribers[r.direct[i].outlet.client.protocol]++
	}
	for _, group := range r.turns {
		to.Subscribers[group.members[0].outlet.client.protocol]++
	}
	return to
}

func (v *vpn) countSent(byProtocol *[ProtocolCount]int) {
	now := v.router.Now()
	v.traffic.mu.Lock()
	defer v.traffic.mu.Unlock()
	for protocol, n := range byProtocol {
		if n > 0 {
			v.traffic.sent[protocol].add(now, n)
		}
	}
}

// countTaken counts deliveries from the spool, and returns them.
func (c *Client) countTaken(deliveries []Delivery) []Delivery {
	if len(deliveries) > 0 {
		var sent [ProtocolCount]int
		sent[c.protocol] = len(deliveries)
		c.stats.sent.Add(int64(len(deliveries)))
		c.vpn.countSent(&sent)
		if first := &deliveries[0]; !first.Redelivered && first.Message.Spooled != 0 {
			c.vpn.traffic.waiting.add(time.Duration(c.vpn.router.Now()-first.Message.Spooled) * time.Millisecond)
		}
	}
	return deliveries
}

// Streams returns where a VPN's messages of the last minute went, busiest first.
func (r *Router) Streams(vpn string) ([]Stream, error) {
	v := r.vpn(vpn)
	if v == nil {
		return nil, core.VPNUnavailable
	}
	t, now := &v.traffic, r.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(now)
	all := make([]Stream, 0, len(t.streams))
	for key, s := range t.streams {
		all = append(all, Stream{key.from, key.to, s.read(now), s.reach})
	}
	slices.SortFunc(all, func(a, b Stream) int {
		return cmp.Or(cmp.Compare(b.Minute, a.Minute), cmp.Compare(a.To.Name, b.To.Name), cmp.Compare(a.From, b.From))
	})
	return all, nil
}
