package semp

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"sluice/cmd/sluice/internal/driver"
)

const (
	connectTimeout   = 10 * time.Second
	requestTimeout   = time.Minute
	maxResponseBytes = 256 << 20
)

// Client sends requests to one broker. It is safe for concurrent use.
type Client struct {
	Options Options
	// Heard, if set, is called with the Meta of each success.
	Heard func(Meta)

	scheme, address, portFlag string
	password, passwordFrom    string
	http                      *http.Client
}

// New returns a client of the broker that opts describe. It does not connect yet.
func New(opts Options) (*Client, error) {
	scheme, port, portFlag := opts.endpoint()
	if port == 0 {
		return nil, driver.Usage.Errorf("%s must be the number of the broker's management port", portFlag)
	}
	password, from, err := opts.password()
	if err != nil {
		return nil, err
	}
	trust, err := opts.trust()
	if err != nil {
		return nil, err
	}
	return &Client{
		Options: opts, scheme: scheme, address: opts.Address(port), portFlag: portFlag, password: password, passwordFrom: from,
		// The password goes to this address only: through no proxy, and after no redirect.
		http: &http.Client{
			Transport: &http.Transport{
				DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: trust, TLSHandshakeTimeout: connectTimeout,
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// URL returns that of the management port.
func (c *Client) URL() string { return c.scheme + "://" + c.address }

// Open sends a request to a path of the management port, such as "/readyz", and
// returns the response if it is a 200. The caller closes its body. Only ctx limits the time.
func (c *Client) Open(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL()+path, body)
	if err != nil {
		return nil, driver.Usage.Errorf("%q is not an address; --host takes a name or an IP address, with no scheme or port", c.address)
	}
	request.SetBasicAuth(c.Options.User, c.password)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	} else if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()

	var envelope struct {
		Data json.RawMessage
		Meta Meta
	}
	switch err := c.decode(ctx, response, &envelope); {
	case err != nil:
		return nil, err
	case envelope.Meta.Error == nil:
		return nil, c.notABroker(response)
	case response.StatusCode == http.StatusUnauthorized:
		return nil, driver.Refused.Errorf("the broker at %s refused the %s password from %s", c.address, c.Options.User, c.passwordFrom)
	case envelope.Meta.Error.Leader != "":
		return nil, driver.Unreachable.Errorf("%w\nName it with --host, or list all the nodes there with commas", envelope.Meta.Error)
	case response.StatusCode == http.StatusServiceUnavailable && envelope.Meta.ClusterMember != "":
		if strings.Contains(envelope.Meta.Error.Description, "majority") {
			return nil, driver.Unreachable.Errorf("%w\n'sluice cluster status' shows which members are missing", envelope.Meta.Error)
		}
		return nil, driver.Unreachable.Errorf("%w", envelope.Meta.Error)
	case response.StatusCode == http.StatusServiceUnavailable:
		return nil, driver.Unreachable.Errorf("%w\nFor an HA group, list every node in --host", envelope.Meta.Error)
	}
	envelope.Meta.Error.Data = envelope.Data
	return nil, driver.Refused.Errorf("%w", envelope.Meta.Error)
}

func (c *Client) decode(ctx context.Context, response *http.Response, into any) error {
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if _, lost := errors.AsType[*net.OpError](err); err != nil && (lost || ctx.Err() != nil || errors.Is(err, io.ErrUnexpectedEOF)) {
		return c.unreachable(ctx, err)
	} else if err != nil {
		return c.notABroker(response)
	}
	return nil
}

func (c *Client) notABroker(response *http.Response) error {
	return driver.Unreachable.Errorf("%s is not a broker's management port (HTTP %d); check %s and --https", c.address, response.StatusCode, c.portFlag)
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return driver.Unreachable.Errorf("the certificate of %s is not trusted: %w\nName its authority with --ca, and use a --host that it is for", c.address, untrusted.Err)
	} else if cause, ok := errors.AsType[*net.OpError](err); ok {
		err = cause.Err
	}
	return driver.Unreachable.Errorf("no broker answers at %s: %w\nStart one with 'sluice serve', or name it with --host and %s", c.address, err, c.portFlag)
}
