package driver

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"sluice/core"
	"sluice/protocols"
	"sluice/translate"
)

// rest is the REST messaging API. It sends one request at a time, which is what
// keeps messages in order.
type rest struct{}

type restConn struct {
	broker *Broker
	client *http.Client
}

var errRESTCannotSubscribe = Usage.Errorf("REST cannot subscribe: the broker posts a queue's messages to webhooks instead (see docs/rest.md). To watch from here, use smf://, mqtt:// or amqp://")

func (rest) checkMessage(m *Message) error {
	switch {
	case m.Priority != nil:
		return cannotExpress("REST", "--priority")
	case m.Type != "":
		return cannotExpress("REST", "--type")
	case m.Retain:
		return cannotExpress("REST", "--retain; use mqtt://")
	}
	return nil
}

func (rest) checkSource(Source) error { return errRESTCannotSubscribe }

// dial only tries the port: each request logs in for itself. One of several hosts
// is asked whether it is a standby, with a method that publishes nothing.
func (rest) dial(ctx context.Context, b *Broker) (Conn, error) {
	socket, err := b.dialSocket(ctx)
	if err != nil {
		return nil, err
	}
	c := &restConn{b, b.httpClient()}
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if err := socket.Close(); err != nil || !b.listed {
		return c, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.String(), nil)
	if err != nil {
		return nil, err
	} else if err := c.send(ctx, request); err != nil && !isRefusal(err) {
		return nil, err
	}
	return c, nil
}

// newRequest has the headers with which the broker would post m to a webhook.
func (c *restConn) newRequest(ctx context.Context, m *Message) (*http.Request, error) {
	stored, err := storedForm(toSMF(m))
	if err != nil {
		return nil, Usage.Errorf("%w", err)
	}
	stored.Mode, stored.DMQEligible, stored.Deadline = m.Mode, true, core.Millis(m.Lifetime.Milliseconds())
	fields, body := translate.ToHTTP(stored, 0)

	target := *c.broker.urls[0]
	if target.Path = "/TOPIC/" + m.Destination.Name; m.Destination.Kind == core.ToQueue {
		target.Path = "/QUEUE/" + m.Destination.Name
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, Usage.Errorf("%w", err)
	}
	for _, field := range fields { // Header.Add would change the case of a property's name.
		request.Header[field.Name] = append(request.Header[field.Name], field.Value)
	}
	if c.broker.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.broker.token)
	} else if c.broker.username != "" || c.broker.password != "" {
		request.SetBasicAuth(c.broker.username, c.broker.password)
	}
	return request, nil
}

func (c *restConn) Publish(ctx context.Context, m *Message) (Confirm, error) {
	request, err := c.newRequest(ctx, m)
	if err != nil {
		return nil, err
	}
	return confirmed, c.send(ctx, request)
}

func (c *restConn) send(ctx context.Context, request *http.Request) error {
	response, err := c.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return lost(ctx, failed.Err)
	}
	defer response.Body.Close()
	_, err = readAnswer(ctx, response)
	return err
}

// readAnswer returns the body of a success, or the cause of a refusal.
func readAnswer(ctx context.Context, response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, lost(ctx, err)
	case len(body) > maxReplyBytes:
		return nil, Local.Errorf("the answer is longer than %d bytes", maxReplyBytes)
	case response.StatusCode == http.StatusOK:
		return body, nil
	case response.StatusCode == http.StatusGatewayTimeout && hasEnded(ctx):
		return nil, context.Cause(ctx)
	}
	var refusal struct {
		Detail string `xml:"detail"`
	}
	_ = xml.Unmarshal(body, &refusal) // The status is enough without it.
	kind := Refused
	if response.StatusCode == http.StatusGatewayTimeout {
		kind = TimedOut
	} else if strings.HasPrefix(refusal.Detail, protocols.StandbyWords) {
		kind = Unreachable
	}
	return nil, kind.Errorf("%s (status %d)", cmp.Or(refusal.Detail, http.StatusText(response.StatusCode)), response.StatusCode)
}

// maxReplyBytes leaves room for a map that has become JSON.
const maxReplyBytes = 4 * core.MaxDirectMessageBytes

// Request reads from a socket of its own, to see the header as it was sent:
// net/http changes the case of the names of the reply's properties.
func (c *restConn) Request(ctx context.Context, m *Message) (*Message, error) {
	request, err := c.newRequest(ctx, m)
	if err != nil {
		return nil, err
	}
	wait := translate.WaitForever
	if deadline, ok := ctx.Deadline(); ok {
		wait = strconv.FormatInt(max(0, time.Until(deadline).Milliseconds())+1, 10)
	}
	request.Header.Set(translate.ReplyWaitHeader, wait)
	socket, err := c.broker.dialSocket(ctx)
	if err != nil {
		return nil, lost(ctx, err)
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	// A broker that refuses early stops reading, and its answer says more than this error.
	sending := request.Write(socket)
	var seen bytes.Buffer
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(io.LimitReader(socket, 2*maxReplyBytes), &seen)), request)
	if err != nil {
		return nil, lost(ctx, cmp.Or(sending, err))
	}
	defer response.Body.Close()
	head, _, _ := strings.Cut(seen.String(), "\r\n\r\n")
	body, err := readAnswer(ctx, response)
	if err != nil {
		return nil, err
	}
	return fromHTTP(head, body)
}

func fromHTTP(head string, body []byte) (*Message, error) {
	var fields []translate.HeaderField
	for line := range strings.SplitSeq(head, "\r\n") {
		name, value, _ := strings.Cut(line, ":")
		fields = append(fields, translate.HeaderField{Name: name, Value: value})
	}
	// The body is added afterwards, since a reply need not be the text that it claims to be.
	var stored core.Message
	if err := translate.FromHTTP(&stored, fields, nil, 0); err != nil {
		return nil, Local.Errorf("cannot decode the reply: %w", err)
	}
	m := &Message{Content: translate.Content(&stored), Mode: stored.Mode, Lifetime: time.Duration(stored.Deadline) * time.Millisecond}
	m.Body = body
	return m, nil
}

func (c *restConn) Subscribe(context.Context, Source) (Subscription, error) {
	return nil, errRESTCannotSubscribe
}

func (c *restConn) Close(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}
