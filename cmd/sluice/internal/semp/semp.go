// Package semp is the commands' client of a broker's management API. It finds
// the password, pages through collections and turns failures into sentences;
// what the objects mean is left to its callers.
package semp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	username         = "admin"
	requestTimeout   = 30 * time.Second
	pageSize         = 500
	maxResponseBytes = 64 << 20
)

// Error is a request that the broker refused.
type Error struct {
	// Status is SEMP's name for the cause, such as NOT_FOUND.
	Status      string `json:"status"`
	Description string `json:"description"`
}

func (e *Error) Error() string { return fmt.Sprintf("the broker answered %q", e.Description) }

// IsNotFound reports whether err says that an object does not exist.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == "NOT_FOUND"
}

// Client sends requests to one broker. It is safe for concurrent use.
type Client struct {
	address                string
	password, passwordFrom string
	http                   *http.Client
}

// New returns a client of the broker that opts describe. It does not connect yet.
func New(opts Options) (*Client, error) {
	password, from, err := opts.password()
	if err != nil {
		return nil, err
	}
	return &Client{
		address: opts.Address(opts.Port), password: password, passwordFrom: from,
		// The password goes to this address only: through no proxy, and after no redirect.
		http: &http.Client{
			Timeout:       requestTimeout,
			Transport:     &http.Transport{},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Path joins the steps of a path below /SEMP/v2, such as "config", "msgVpns" and a name.
func Path(steps ...string) string {
	var path strings.Builder
	for _, step := range steps {
		path.WriteString("/" + url.PathEscape(step))
	}
	return path.String()
}

// Get returns the object at a Path.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	object, _, err := fetch[T](ctx, c, path)
	return object, err
}

// List returns every object of the collection at a Path, in order of name, with
// only the attributes that are named, if any are.
func List[T any](ctx context.Context, c *Client, path string, attributes ...string) ([]T, error) {
	query := url.Values{"count": {strconv.Itoa(pageSize)}}
	if len(attributes) > 0 {
		query.Set("select", strings.Join(attributes, ","))
	}
	var all []T
	for {
		page, cursor, err := fetch[[]T](ctx, c, path+"?"+query.Encode())
		if all = append(all, page...); err != nil || cursor == "" {
			return all, err
		}
		query.Set("cursor", cursor)
	}
}

// fetch returns a response's data, and the cursor of the next page if there is one.
func fetch[T any](ctx context.Context, c *Client, target string) (data T, cursor string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.address+"/SEMP/v2"+target, nil)
	if err != nil {
		return data, "", fmt.Errorf("%q is not an address; --host takes a name or an IP address, with no scheme or port", c.address)
	}
	request.SetBasicAuth(username, c.password)
	response, err := c.http.Do(request)
	if err != nil {
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err
		}
		return data, "", fmt.Errorf("no broker answers at %s: %w\nStart one with 'sluice serve', or name it with --host and --admin-port", c.address, err)
	}
	defer response.Body.Close()

	var envelope struct {
		Data T
		Meta *struct {
			Error  *Error
			Paging struct{ CursorQuery string }
		}
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes)).Decode(&envelope)
	switch {
	case err != nil || envelope.Meta == nil:
		return data, "", fmt.Errorf("%s is not a broker's management port (HTTP %d); check --admin-port", c.address, response.StatusCode)
	case response.StatusCode == http.StatusUnauthorized:
		return data, "", fmt.Errorf("the broker at %s refused the admin password from %s", c.address, c.passwordFrom)
	case envelope.Meta.Error != nil:
		return data, "", envelope.Meta.Error
	}
	return envelope.Data, envelope.Meta.Paging.CursorQuery, nil
}
