// Package semp is the commands' client of a broker's management API. It finds
// the password, pages through collections and turns failures into sentences,
// each with a driver.Failure; what the objects mean is left to its callers.
package semp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"sluice/cmd/sluice/internal/driver"
)

const (
	// Base is what a Path follows.
	Base     = "/SEMP/v2"
	pageSize = 500
)

// Error is a request that the broker refused.
type Error struct {
	// Status is SEMP's name for the cause, such as NOT_FOUND.
	Status      string `json:"status"`
	Description string `json:"description"`
	// Leader is the URL of a group's, from a node that is not it.
	Leader string `json:"leader"`
	// Data is the response's, with which some routes say more.
	Data json.RawMessage `json:"-"`
}

func (e *Error) Error() string { return e.Description }

// StatusOf returns the Status of the Error in err, or "".
func StatusOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return ""
}

// IsNotFound reports whether err says that an object does not exist.
func IsNotFound(err error) bool { return StatusOf(err) == "NOT_FOUND" }

// Path joins the steps of a path below /SEMP/v2, such as "config", "msgVpns" and a name.
func Path(steps ...string) string {
	var path strings.Builder
	for _, step := range steps {
		path.WriteString("/" + url.PathEscape(step))
	}
	return path.String()
}

// Response is the envelope of an answer. For a collection, Collections is parallel to Data.
type Response[T any] struct {
	Data        T
	Collections json.RawMessage
	Meta        Meta
}

// Meta is what an answer says about itself.
type Meta struct {
	Paging        struct{ CursorQuery string }
	Error         *Error
	ClusterMember string
	Warnings      []string
}

// Get returns the object at a Path, which may be followed by a query.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	response, err := Send[T](ctx, c, http.MethodGet, path, nil)
	return response.Data, err
}

// List returns every object of the collection at a Path, in order of name, with
// only the attributes that are named, if any are.
func List[T any](ctx context.Context, c *Client, path string, attributes ...string) (all []T, err error) {
	query := url.Values{}
	if len(attributes) > 0 {
		query.Set("select", strings.Join(attributes, ","))
	}
	err = Pages(ctx, c, path, query, func(page Response[[]T]) (bool, error) {
		all = append(all, page.Data...)
		return true, nil
	})
	return all, err
}

// Pages visits each page of a collection, while visit wants more. It changes query.
func Pages[T any](ctx context.Context, c *Client, path string, query url.Values, visit func(Response[[]T]) (more bool, err error)) error {
	if !query.Has("count") {
		query.Set("count", strconv.Itoa(pageSize))
	}
	for {
		page, err := Send[[]T](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		if more, err := visit(page); err != nil || !more || page.Meta.Paging.CursorQuery == "" {
			return err
		}
		query.Set("cursor", page.Meta.Paging.CursorQuery)
	}
}

// Send makes a request to a Path, with body as JSON unless it is nil. Numbers in
// an interface value are json.Numbers.
func Send[T any](ctx context.Context, c *Client, method, path string, body any) (Response[T], error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, driver.TimedOut.Errorf("the broker at %s did not answer within %v", c.address, requestTimeout))
	defer cancel()
	return SendAndWait[T](ctx, c, method, path, body)
}

// SendAndWait is Send with no limit on the time but ctx.
func SendAndWait[T any](ctx context.Context, c *Client, method, path string, body any) (answer Response[T], err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return answer, err
		}
	}
	response, err := c.Open(ctx, method, Base+path, bytes.NewReader(encoded))
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err = c.decode(ctx, response, &answer); err == nil && c.Heard != nil {
		c.Heard(answer.Meta)
	}
	return answer, err
}

// Unmarshal reads a raw part of a response as Send reads the rest.
func Unmarshal(raw json.RawMessage, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(into)
}
