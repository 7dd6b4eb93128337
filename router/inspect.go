package router

import (
	"cmp"
	"slices"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// Endpoint is an operator's handle on a queue or topic endpoint. It binds nothing,
// and no permission applies to it.
type Endpoint struct{ queue *queue }

// Endpoint finds a config.Queue or config.TopicEndpoint.
func (r *Router) Endpoint(vpn string, kind *config.Kind, name string) (Endpoint, error) {
	v := r.vpn(vpn)
	if v == nil {
		return Endpoint{}, core.VPNUnavailable
	}
	q, err := v.routes.find(kind, name)
	return Endpoint{q}, err
}

// ID is unique in the data folder.
func (e Endpoint) ID() uint64 { return uint64(e.queue.id) }

// FlowStatus is the state of a consumer or browser.
type FlowStatus struct {
	// ID is unique in the process.
	ID     uint64
	Client *Client
	// Kind and Endpoint say what it is bound to.
	Kind     *config.Kind
	Endpoint string
	bound
	Browser, Active bool
	// Window is the most that it may hold unacknowledged.
	Window, Unacknowledged    int
	Acknowledged, Redelivered int64
	Sent                      Throughput
}

// bound is how a flow or browser came to be.
type bound struct {
	number   uint64
	Since    core.Millis
	Selector string
	NoLocal  bool
}

func (c *Client) newBound(opts *BindOptions) bound {
	r := c.vpn.router
	return bound{r.flowCount.Add(1), r.Now(), opts.Selector, opts.NoLocal}
}

// flowStats are guarded by queue.mu.
type flowStats struct {
	bound
	acknowledged, redelivered int64
	sent                      counter
}

// Flows returns the endpoint's, oldest first.
func (e Endpoint) Flows() []FlowStatus { return e.queue.flowStatuses() }

func (q *queue) flowStatuses() (all []FlowStatus) {
	q.mu.Lock()
	defer q.mu.Unlock()
	kind, name, now := q.settings.Kind, q.settings.Name, q.vpn.router.Now()
	for _, f := range q.flows {
		all = append(all, FlowStatus{
			ID: f.stats.number, Client: f.client, Kind: kind, Endpoint: name, bound: f.stats.bound, Active: f.active(),
			Window: q.rules.maxUnacked, Unacknowledged: len(f.unsettled),
			Acknowledged: f.stats.acknowledged, Redelivered: f.stats.redelivered, Sent: f.stats.sent.read(now),
		})
	}
	for _, b := range q.browsers {
		all = append(all, FlowStatus{ID: b.bound.number, Client: b.client, Kind: kind, Endpoint: name, bound: b.bound, Browser: true, Active: true})
	}
	slices.SortFunc(all, func(a, b FlowStatus) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// StoredMessage is a message in an endpoint. Its Tag is its position there, which
// counts from 1 and is never reused.
type StoredMessage struct {
	Delivery
	// Out says that a consumer has it now.
	Out bool
	// NotBefore is when it may next be delivered, or zero.
	NotBefore core.Millis
	// Publisher is the client's name, or empty if that is no longer known.
	Publisher string
}

// maxListedBytes is the size of messages after which Messages takes no more.
const maxListedBytes = 8 << 20

// Messages returns up to count from a position on, and fewer if they are large.
// next is the position of the one after them, or zero.
func (e Endpoint) Messages(from uint64, count int) (found []StoredMessage, next uint64, _ error) {
	q, b, details := e.queue, &batch{}, map[uint64]StoredMessage{}
	q.mu.Lock()
	q.view(func(ep *state.Endpoint) {
		for entry := range ep.From(state.Seq(from)) {
			if len(b.deliveries) == count || b.bytes >= maxListedBytes {
				next = uint64(entry.Seq)
				break
			}
			past, detail := q.line.pasts[entry.Seq], StoredMessage{NotBefore: ep.NotBefore(entry.Seq)}
			for _, f := range q.flows {
				if c, out := f.unsettled[entry.Seq]; out {
					past, detail.Out = c.past, true
				}
			}
			b.add(q.describe(ep, entry, past))
			details[uint64(entry.Seq)] = detail
		}
	})
	q.mu.Unlock()
	loaded, err := b.load(q, b.deliveries, nil)
	publishers := make([]uint32, len(loaded))
	for i := range loaded {
		publishers[i] = loaded[i].Message.Publisher
	}
	names := q.vpn.publisherNames(publishers)
	for _, d := range loaded {
		m := details[d.Tag]
		m.Delivery, m.Publisher = d, names[d.Message.Publisher]
		found = append(found, m)
	}
	return found, next, err
}
