package driver

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"sluice/core"
	"sluice/protocols"
)

// ElectionTime is how long a list of hosts is tried again while those that answer are standbys.
const ElectionTime = 3 * time.Second

// isStandby goes by the words, as only they are the same in every protocol.
func isStandby(err error) bool { return strings.Contains(err.Error(), protocols.StandbyWords) }

// isRefusal is false for a broker that is stopping or leaving its cluster, as another host may serve.
func isRefusal(err error) bool {
	kind, _ := FailureOf(err)
	return kind == Refused && !isStandby(err) && !strings.Contains(err.Error(), core.ShuttingDown.Error())
}

// Dial connects and logs in, at the first host that serves. ctx bounds only that.
func (b *Broker) Dial(ctx context.Context) (Conn, error) {
	tries := []*Broker{b} // the SMF client goes through the list by itself
	if len(b.urls) > 1 && b.protocol != (smf{}) {
		tries = nil
		for _, u := range b.urls {
			one := *b
			one.urls, one.listed = []*url.URL{u}, true
			tries = append(tries, &one)
		}
	}
	for started := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		var failures []error
		for i, try := range tries {
			conn, err := try.dialWithin(ctx, len(tries)-i)
			if err == nil || isRefusal(err) || len(b.urls) == 1 {
				return conn, err
			}
			failures = append(failures, err)
		}
		if hasEnded(ctx) || time.Since(started) > ElectionTime || !slices.ContainsFunc(failures, isStandby) {
			return nil, Unreachable.Errorf("%w", errors.Join(failures...))
		}
	}
}

// dialWithin takes one of so many shares of the time, so that a silent host leaves some for the rest.
func (b *Broker) dialWithin(ctx context.Context, shares int) (Conn, error) {
	if deadline, ok := ctx.Deadline(); ok && shares > 1 {
		share := time.Until(deadline) / time.Duration(shares)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, share, Unreachable.Errorf("no answer within %v", share.Round(time.Millisecond)))
		defer cancel()
	}
	conn, err := b.protocol.dial(ctx, b)
	if err == nil {
		return conn, nil
	}
	kind := Unreachable
	if isRefusal(err) {
		kind = Refused
	}
	return nil, kind.Errorf("cannot connect to %s: %w", b, b.dialCause(ctx, err))
}
