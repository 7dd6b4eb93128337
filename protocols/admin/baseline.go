package admin

import (
	"regexp"
	"slices"
	"sync"

	"sluice/core/config"
	"sluice/router"
)

// maxBaselines is how many objects' cleared counters are remembered. One more
// makes the oldest show its whole counts again.
const maxBaselines = 20_000

// baselines are the counts at which counters were cleared. The counters themselves
// only rise, as metrics need.
type baselines struct {
	mu    sync.Mutex
	byKey map[any]attributes
	order []any
}

type (
	clientKey   uint32
	endpointKey uint64
	vpnKey      uint64
)

// isCounter tells the attributes that only rise from those that are a level.
func isCounter(name string) bool {
	return counterName.MatchString(name) && name != "msgSpoolMsgCount" && name != "txUnackedMsgCount"
}

var counterName = regexp.MustCompile(`(Msg|Byte|Failure|Request|Success)Count(ByReason)?$`)

func (b *baselines) set(key any, data attributes) {
	counts := attributes{}
	for name, value := range data {
		if isCounter(name) {
			counts[name] = value
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byKey == nil {
		b.byKey = map[any]attributes{}
	}
	if b.order = append(slices.DeleteFunc(b.order, func(k any) bool { return k == key }), key); len(b.order) > maxBaselines {
		delete(b.byKey, b.order[0])
		b.order = b.order[1:]
	}
	b.byKey[key] = counts
}

// subtract changes data, and returns it.
func (b *baselines) subtract(key any, data attributes) attributes {
	b.mu.Lock()
	defer b.mu.Unlock()
	subtractCounts(data, b.byKey[key])
	return data
}

func subtractCounts(data, baseline attributes) {
	for name, before := range baseline {
		switch now := data[name].(type) {
		case int64:
			data[name] = now - before.(int64)
		case attributes:
			subtractCounts(now, before.(attributes))
		}
	}
}

func (c *call) clearStats(*none) (attributes, error) {
	r, v := c.broker.Router, view{data: attributes{}, collections: attributes{}}
	if err := r.Sync(); err != nil {
		return nil, err
	}
	if c.target.kind == config.VPN {
		status, err := r.VPNStatus(c.vpn())
		describeVPN(v, &status)
		c.broker.baselines.set(vpnKey(status.ID), v.data)
		return nil, err
	}
	status, err := r.EndpointStatus(c.vpn(), c.target.kind, c.target.name)
	describeEndpoint(v, &config.Object{Kind: c.target.kind}, &status)
	c.broker.baselines.set(endpointKey(status.ID), v.data)
	return nil, err
}

func (c *call) clearClientStats(*none) (attributes, error) {
	var status router.ClientStatus
	client, err := c.client()
	if err == nil {
		status = client.Status()
		c.broker.baselines.set(clientKey(status.Number), describeClient(status, 0))
	}
	return nil, err
}
