package semp

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"sluice/cmd/sluice/internal/driver"
)

// Hosts returns the nodes of an HA group that Host lists, with commas.
func (o Options) Hosts() []string { return strings.Fields(strings.ReplaceAll(o.Host, ",", " ")) }

// Choose is New for several Hosts too. It then returns a client of the one that
// serves, and waits out an election. That is settled before any request, since a
// change whose outcome is unknown must not be sent to a second.
func Choose(ctx context.Context, opts Options) (*Client, error) {
	for started := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		leader, standby, err := survey(ctx, opts)
		if standby == nil || time.Since(started) > driver.ElectionTime {
			return leader, err
		}
	}
}

// ChooseAny is Choose, but is content with a standby if no leader answers soon.
func ChooseAny(ctx context.Context, opts Options) (*Client, error) {
	leader, standby, err := survey(ctx, opts)
	if standby != nil {
		return standby, nil
	}
	return leader, err
}

// silenceTime is how long the other hosts are waited for once a standby has answered.
const silenceTime = 2 * time.Second

// survey returns the host that serves, or else an error and any that is a standby.
func survey(ctx context.Context, opts Options) (leader, standby *Client, err error) {
	hosts := opts.Hosts()
	if len(hosts) < 2 {
		leader, err = New(opts)
		return leader, nil, err
	}
	asking, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	type answer struct {
		client *Client
		err    error
	}
	answers := make(chan answer, len(hosts))
	for _, opts.Host = range hosts {
		client, err := New(opts)
		if err != nil {
			return nil, nil, err
		}
		go func() { answers <- answer{client, client.ready(asking)} }()
	}
	causes := ""
	for range hosts {
		a := <-answers
		if a.err == nil {
			return a.client, nil, nil
		} else if errors.Is(a.err, errNotReady) && standby == nil {
			standby = a.client
			time.AfterFunc(silenceTime, cancel)
		}
		cause, _, _ := strings.Cut(a.err.Error(), "\n")
		causes += "\n" + cause
	}
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	return nil, standby, driver.Unreachable.Errorf("none of the nodes serves:%s", causes)
}

var errNotReady = errors.New("not ready")

func (c *Client) ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL()+"/readyz", nil)
	if err != nil {
		return driver.Usage.Errorf("%q is not an address", c.address)
	}
	response, err := c.http.Do(request)
	if err != nil && ctx.Err() != nil {
		return driver.TimedOut.Errorf("%s did not answer", c.address)
	} else if err != nil {
		return c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return driver.Unreachable.Errorf("%s is %w", c.address, errNotReady)
	}
	return nil
}
