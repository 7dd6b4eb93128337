package router

import (
	"maps"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// Discards counts the messages that were refused or given up, by reason and by
// what then became of them.
type Discards = state.Discards

// VPNStatus is a message VPN's figures.
type VPNStatus struct {
	// ID, like an endpoint's, is unique in the data folder.
	ID uint64
	// Messages and Bytes count each stored message once.
	Messages, Bytes         int64
	Clients                 int
	Sessions, Subscriptions int
	// Buffered is how many bytes its clients have in memory, of BufferLimit.
	Buffered, BufferLimit int64
	// These three are by protocol. Received and Sent are from the broker's side.
	ClientsBy      [ProtocolCount]int
	Received, Sent [ProtocolCount]Throughput
	// Confirming is from a guaranteed message's arrival to its answer. Waiting is from
	// a stored one's arrival to its first delivery, in whole milliseconds.
	Confirming, Waiting Latencies
	// Discards that involved the spool are kept across restarts; the others
	// count from the start of the process.
	Discards Discards
}

// EndpointStatus is the figures of a queue or topic endpoint.
type EndpointStatus struct {
	ID uint64
	// Messages is the depth, with those delivered and not yet acknowledged.
	Messages         int
	Bytes, PeakBytes int64
	// SpooledMessages and SpooledBytes count all that the endpoint ever took.
	SpooledMessages, SpooledBytes int64
	// Discards are kept across restarts, but for NotAuthorized and NoLocal.
	Discards Discards
	// Topic and Selector are a topic endpoint's subscription.
	Topic, Selector string
	// Oldest and Newest are the positions of the first and last messages held, or zero.
	Oldest, Newest uint64

	// The rest counts from the start of the process.
	Unacknowledged, Consumers int
	Redelivered, Binds        int64
	Received, Sent            Throughput
	ConsumersBy               [ProtocolCount]int
	BindFailures              map[core.Reason]int64
}

// Terms are what a consumer is told of its endpoint.
type Terms struct {
	ID         uint64
	Exclusive  bool
	Rights     config.Permission
	MaxUnacked int
	Messages   int
}

// Terms returns those of a queue or topic endpoint, for this client.
func (c *Client) Terms(kind *config.Kind, name string) (Terms, error) {
	q, err := c.vpn.routes.find(kind, name)
	if err != nil {
		return Terms{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	terms := Terms{ID: uint64(q.id), Exclusive: q.rules.exclusive, Rights: c.rights(q.settings), MaxUnacked: q.rules.maxUnacked}
	q.view(func(ep *state.Endpoint) { terms.Messages = ep.Len() })
	return terms, nil
}

// queueStats are guarded by queue.mu.
type queueStats struct {
	// running says that the messages of earlier runs have been taken in.
	running            bool
	received, sent     counter
	binds, redelivered uint64
	bindFailures       map[core.Reason]int64
	// unburied is how many failed moves to the dead message queue are accounted
	// for in the log, once known.
	unburied      uint64
	unburiedKnown bool
}

// countBind returns its argument.
func (s *queueStats) countBind(err error) error {
	if err != nil {
		if s.bindFailures == nil {
			s.bindFailures = map[core.Reason]int64{}
		}
		s.bindFailures[core.ReasonOf(err)]++
	}
	return err
}

// unburied counts an endpoint's dead messages that its dead message queue did not take.
type unburied struct {
	endpoint, dmq string
	total         uint64
}

func unburiedOf(ep *state.Endpoint) unburied {
	u := unburied{endpoint: ep.Name, dmq: ep.Settings.DeadMessages}
	for kind, n := range ep.Discards {
		if kind.Fate == state.MoveFailed {
			u.total += n
		}
	}
	return u
}

// logUnburied reports those that were lost since the last call. The caller holds mu.
func (q *queue) logUnburied(u unburied) {
	if q.stats.unburiedKnown && u.total > q.stats.unburied {
		q.vpn.router.lossLog.Warn().Str("vpn", q.vpn.name).Str("endpoint", u.endpoint).Str("deadMsgQueue", u.dmq).Uint64("count", u.total-q.stats.unburied).
			Msg("dead messages were discarded: the dead message queue is missing, full or disabled, or they have died there before")
	}
	q.stats.unburied, q.stats.unburiedKnown = u.total, true
}

// DiskFull reports that guaranteed messages are refused for want of disk.
func (r *Router) DiskFull() bool { return r.spool.DiskFull() }

// VPNStatus returns a VPN's figures as of the last sync; call Sync first to have
// them cover every acknowledgement received.
func (r *Router) VPNStatus(name string) (status VPNStatus, err error) {
	v := r.vpn(name)
	if v == nil {
		return status, core.VPNUnavailable
	}
	status.ID, status.Discards = uint64(v.id), Discards{}
	status.Buffered, status.BufferLimit = v.buffers.Used(), v.buffers.Size()
	v.viewStored(func(stored *state.VPN) {
		status.Messages, status.Bytes = stored.Messages, stored.Bytes
		maps.Copy(status.Discards, stored.Discards)
	})
	for reason := range core.ReasonCount {
		if n := v.discards[reason].Load(); n > 0 {
			status.Discards[state.Discard{Reason: reason}] += n
		}
	}
	status.Confirming, status.Waiting = v.traffic.confirming.read(), v.traffic.waiting.read()
	now := r.Now()
	v.traffic.mu.Lock()
	for p := range ProtocolCount {
		status.Received[p], status.Sent[p] = v.traffic.received[p].read(now), v.traffic.sent[p].read(now)
	}
	v.traffic.mu.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	status.Clients, status.Sessions, status.Subscriptions = len(v.clients), len(v.sessions), int(v.subscriptions.Load())
	for c := range v.clients {
		status.ClientsBy[c.protocol]++
	}
	return status, nil
}

// EndpointStatus is like VPNStatus, for a config.Queue or config.TopicEndpoint.
func (r *Router) EndpointStatus(vpnName string, kind *config.Kind, name string) (status EndpointStatus, err error) {
	v := r.vpn(vpnName)
	if v == nil {
		return status, core.VPNUnavailable
	}
	q, err := v.routes.find(kind, name)
	if err != nil {
		return status, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	discards := Discards{}
	q.view(func(ep *state.Endpoint) {
		status = EndpointStatus{
			Messages: ep.Len(), Bytes: ep.Bytes, PeakBytes: ep.PeakBytes, SpooledMessages: int64(ep.Last), SpooledBytes: ep.SpooledBytes,
			Topic: ep.Topic.Filter, Selector: ep.Topic.Selector,
		}
		oldest, _ := ep.First()
		status.ID, status.Oldest, status.Newest = uint64(q.id), uint64(oldest.Seq), uint64(ep.Newest())
		maps.Copy(discards, ep.Discards)
	})
	for reason, n := range map[core.Reason]uint64{core.NotAuthorized: q.denied.Load(), core.NoLocal: q.local.Load()} {
		if n > 0 {
			discards[state.Discard{Reason: reason}] = n
		}
	}
	status.Discards, status.Consumers, status.BindFailures = discards, len(q.flows)+len(q.browsers), maps.Clone(q.stats.bindFailures)
	status.Redelivered, status.Binds = int64(q.stats.redelivered), int64(q.stats.binds)
	status.Received, status.Sent = q.stats.received.read(r.Now()), q.stats.sent.read(r.Now())
	for _, f := range q.flows {
		status.ConsumersBy[f.client.protocol]++
		status.Unacknowledged += len(f.unsettled)
	}
	return status, nil
}
