package semp

import (
	"context"
	"net/http"
	"strings"

	"sluice/cmd/sluice/internal/driver"
)

// Choose is New for a Host that may list the nodes of an HA group, with commas. It
// then returns a client of the one that serves. That is settled before any
// request, since a change whose outcome is unknown must not be sent to a second.
func Choose(ctx context.Context, opts Options) (*Client, error) {
	hosts := strings.Fields(strings.ReplaceAll(opts.Host, ",", " "))
	if len(hosts) < 2 {
		return New(opts)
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
			return nil, err
		}
		go func() { answers <- answer{client, client.ready(asking)} }()
	}
	causes := ""
	for range hosts {
		a := <-answers
		if a.err == nil {
			return a.client, nil
		}
		cause, _, _ := strings.Cut(a.err.Error(), "\n")
		causes += "\n" + cause
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, driver.Unreachable.Errorf("none of the nodes serves:%s", causes)
}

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
		return driver.Unreachable.Errorf("%s is not ready", c.address)
	}
	return nil
}
