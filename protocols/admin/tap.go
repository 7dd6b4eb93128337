package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
)

const (
	// tapHeartbeat is how often a quiet tap writes a line, and checks its user.
	tapHeartbeat = 5 * time.Second
	tapBatch     = 64
	streamType   = "application/x-ndjson"
)

// operatorPeer is the router's handle on a management request. It ends a context.
type operatorPeer context.CancelCauseFunc

func (operatorPeer) Wake()                     {}
func (p operatorPeer) Disconnect(reason error) { p(reason) }

// tap is a direct subscription, so it takes nothing from anyone and may miss some.
func (c *call) tap(given url.Values) (*response, error) {
	filter, err := core.ParseFilter(core.SMF, given.Get("topic"))
	if err != nil {
		return nil, err
	}
	ctx, end := context.WithCancelCause(c.request.Context())
	client, err := c.broker.Router.ConnectOperator(c.vpn(), c.user.name, operatorPeer(end))
	if err != nil {
		end(nil)
		return nil, err
	}
	arrived := make(chan struct{}, 1)
	source, err := client.BindDirect(filter, router.BindOptions{DeliverAlways: true, Wake: func() {
		select {
		case arrived <- struct{}{}:
		default:
		}
	}})
	if err != nil {
		client.Close()
		return nil, err
	}
	return &response{stream: func(w http.ResponseWriter) {
		defer end(nil)
		defer client.Close()
		c.relay(ctx, w, source, arrived)
	}}, nil
}

func (c *call) relay(ctx context.Context, w http.ResponseWriter, source router.Source, arrived <-chan struct{}) {
	w.Header().Set("Content-Type", streamType)
	control, encoder, beat := http.NewResponseController(w), json.NewEncoder(w), time.NewTicker(tapHeartbeat)
	defer beat.Stop()
	_ = control.SetReadDeadline(time.Time{}) // these fail only on a closed socket, as Flush then does
	for quiet := true; ctx.Err() == nil && c.userIsUnchanged(); {
		_ = control.SetWriteDeadline(time.Now().Add(exchangeTimeout))
		if quiet {
			_, _ = w.Write([]byte("\n"))
		}
		deliveries, err := source.Take(tapBatch, listedPayloadBytes*tapBatch)
		for i := range deliveries {
			_ = encoder.Encode(describeContent(&deliveries[i].Message, listedPayloadBytes))
		}
		if err != nil || control.Flush() != nil {
			return
		}
		if quiet = false; len(deliveries) == 0 {
			select {
			case <-arrived:
			case <-ctx.Done():
			case <-beat.C:
				quiet = true
			}
		}
	}
}

func (c *call) userIsUnchanged() bool {
	return c.user.object == c.broker.Router.Config().Child(config.ManagementUser, c.user.name)
}
