// Package smfdriver connects the benchmark to a broker over SMF. QoS 0 is
// direct messaging, and QoS 1 guaranteed.
package smfdriver

import (
	"context"
	"fmt"
	"math"
	"strings"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/smf/frame"
)

// Driver is a bench.Driver.
type Driver struct{ link.Options }

// conn is a connection that has logged in.
type conn struct {
	*link.Conn
	// frame was read last, and control is its body if that is AssuredCtrl.
	frame   frame.Frame
	control frame.AssuredCtrl
	// flow is set at QoS 1.
	flow frame.Optional[uint32]
}

// asked is the envelope of every request, since only one is open at a time.
var asked = frame.Request(1)

func framing(b []byte) (int, error) {
	if len(b) < frame.FixedBytes {
		return 0, nil
	}
	return frame.Size(b, math.MaxInt32)
}

func (c *conn) dial(ctx context.Context, o link.Options, w bench.Workload, setUp func() error) error {
	return link.Dial(ctx, o, w, framing, func(socket *link.Conn) (err error) {
		c.Conn = socket
		login := frame.ClientCtrl{Type: frame.Login, Platform: "sluice bench", VPN: o.VPN}
		if c.Out, err = login.AppendLogin(c.Out, asked, frame.Credentials{Username: o.Username, Password: o.Password}); err != nil {
			return err
		}
		if err := c.request("log in"); err != nil {
			return err
		}
		return setUp()
	})
}

// next reads a frame, if one has come or it may wait. A refusal of any kind is an error.
func (c *conn) next(wait bool) (bool, error) {
	whole, err := c.Next(wait)
	if whole == nil {
		return false, err
	}
	return true, c.decode(whole)
}

func (c *conn) decode(whole []byte) error {
	switch err := c.frame.Decode(whole); {
	case err != nil:
		return err
	case c.frame.Response.Failed():
		r := c.frame.Response
		return fmt.Errorf("the broker answered %s", strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.Code, r.Text, c.frame.Detail), ": "))
	case c.frame.Protocol == frame.ProtocolAssuredCtrl:
		return c.control.Decode(c.frame.Body)
	}
	return nil
}

// request flushes, and skips to the response.
func (c *conn) request(purpose string) error {
	err := c.Flush()
	for err == nil {
		if _, err = c.next(true); err == nil && c.frame.Tag == asked.Tag {
			return nil
		}
	}
	return fmt.Errorf("cannot %s: %w", purpose, err)
}

// openFlow makes a request that is answered with a flow.
func (c *conn) openFlow(purpose string, request frame.AssuredCtrl) error {
	c.Out = request.Append(c.Out, asked)
	err := c.request(purpose)
	c.flow = c.control.FlowID
	return err
}

// leave ends the flow first, so that the broker keeps nothing for it.
func (c *conn) leave(how frame.AssuredType) error {
	return c.Leave(func() {
		if c.flow.Set {
			request := frame.AssuredCtrl{Type: how, FlowID: c.flow}
			c.Out = request.Append(c.Out, asked)
			_ = c.request("end the flow")
		}
	})
}
