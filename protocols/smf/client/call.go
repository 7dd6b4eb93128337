package client

import (
	"context"

	"sluice/protocols/smf/frame"
)

// A call is a request that awaits its response. A nil one needs none.
type call struct {
	// then, if set, runs on the reader before any later frame is looked at. It does
	// not run if the connection ends first. Only AssuredCtrl has a response.
	then func(response *frame.AssuredCtrl, err error)
	done bool
	err  error
}

func (k *call) pending() bool { return k != nil && !k.done }

func (k *call) finish(response *frame.AssuredCtrl, err error) {
	if k.done, k.err = true, err; k.then != nil {
		k.then(response, err)
	}
}

func (c *Client) await(ctx context.Context, k *call) error {
	if err := c.until(ctx, &c.changed, func() bool { return !k.pending() }); err != nil || k == nil {
		return err
	}
	return k.err
}

func (cn *conn) nextRequest() frame.Envelope {
	cn.lastTag = cn.lastTag%frame.MaxTag + 1
	return frame.Request(cn.lastTag)
}

// expect returns the call for the request that was just appended.
func (cn *conn) expect(then func(*frame.AssuredCtrl, error)) *call {
	k := &call{then: then}
	cn.calls[cn.lastTag] = k
	cn.wake()
	return k
}

// ask sends a request, behind every acknowledgement so far.
func (cn *conn) ask(request *frame.AssuredCtrl, then func(*frame.AssuredCtrl, error)) *call {
	cn.appendAcks()
	cn.output = request.Append(cn.output, cn.nextRequest())
	return cn.expect(then)
}

// askSMP sends a request about a subscription.
func (cn *conn) askSMP(request frame.SMP, then func(*frame.AssuredCtrl, error)) *call {
	request.Flags |= frame.SMPTopic | frame.SMPResponseRequired
	var err error
	if cn.output, err = request.Append(cn.output, cn.nextRequest()); err != nil {
		return &call{done: true, err: because(ErrInvalid, err)}
	}
	return cn.expect(then)
}

// ping sends a keep-alive. The broker answers those in order, so its answer says
// that the broker has acted on all that went before.
func (cn *conn) ping(then func()) *call {
	cn.appendAcks()
	cn.output = frame.AppendKeepAlive(cn.output)
	sent := cn.directSent
	k := &call{then: func(*frame.AssuredCtrl, error) {
		if cn.directSeen = sent; then != nil {
			then()
		}
	}}
	cn.pings.push(k)
	cn.wake()
	return k
}

func (cn *conn) abandonCalls(cause error) {
	for _, k := range cn.calls {
		k.done, k.err = true, cause
	}
	for _, k := range cn.pings.all() {
		k.done, k.err = true, cause
	}
}
