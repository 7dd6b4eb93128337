package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/internal/dial"
	"sluice/protocols/rest/internal/rawheader"
	"sluice/router"
)

const idleTimeout = 90 * time.Second

// endpoint is the HTTP side of a REST consumer, for any number of goroutines.
type endpoint struct {
	method, scheme, address string
	timeout                 time.Duration
	rejected                config.StatusCodes
	credentials             credentials
	policy                  dial.Policy
	// tls is nil for plain HTTP.
	tls       *tls.Config
	transport *http.Transport

	open, requests, successes, refusals, timeouts atomic.Int64
	invalid, replies, lostReplies                 atomic.Int64
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func newEndpoint(o *config.Object, policy dial.Policy) *endpoint {
	e := &endpoint{
		method: strings.ToUpper(config.ConsumerMethod.Of(o)), scheme: "http",
		address: net.JoinHostPort(config.ConsumerHost.Of(o), strconv.FormatInt(config.ConsumerPort.Of(o), 10)),
		timeout: seconds(config.ConsumerTimeout.Of(o)), rejected: config.RejectedStatusCodes(o),
		credentials: credentialsOf(o, policy), policy: policy, transport: policy.Transport(),
	}
	if config.ConsumerTLS.Of(o) {
		e.scheme, e.tls = "https", trustOf(o)
		e.tls.ServerName = config.ConsumerHost.Of(o)
		if config.ConsumerAuthScheme.Of(o) == config.AuthCertificate {
			identity, _ := config.ParseIdentity(config.ConsumerIdentity.Of(o)) // checked when it was set
			e.tls.Certificates = []tls.Certificate{identity}
		}
	}
	// The point limits the requests, and so the connections. MaxConnsPerHost must stay
	// unset: with it, Go 1.26 panics on closing a connection from NewClientConn.
	e.transport.DialContext, e.transport.DialTLSContext = e.connect, e.connect
	e.transport.MaxIdleConnsPerHost, e.transport.IdleConnTimeout = int(config.ConsumerConnections.Of(o)), idleTimeout
	return e
}

// connect does the TLS handshake itself, as a reply's header names are read above that.
func (e *endpoint) connect(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := e.policy.Dial(ctx, network, address)
	if err == nil && e.tls != nil {
		c, err = secure(ctx, c, e.tls)
	}
	if err != nil {
		return nil, err
	}
	return newConnection(c, &e.open), nil
}

func (e *endpoint) close() { e.transport.CloseIdleConnections() }

// notSent is the result of a failure that is no message's fault, nor the
// endpoint's if ctx has ended.
func notSent(ctx context.Context, err error) result {
	if ctx.Err() != nil {
		err = nil
	}
	return result{outcome: router.Released, err: err}
}

// probe gets a token if one is needed, connects, and hangs up again.
func (e *endpoint) probe(ctx context.Context) result {
	if _, _, err := e.credentials.current(ctx, nil); err != nil {
		return notSent(ctx, err)
	}
	c, err := e.transport.NewClientConn(ctx, e.scheme, e.address)
	if err == nil {
		_ = c.Close()
	}
	return notSent(ctx, err)
}

// deliver sends m, which it may go on reading after it has returned. If a token
// is refused, it sends m once more with a new one.
func (e *endpoint) deliver(ctx context.Context, f *form, m *core.Message, now core.Millis) result {
	r, err := f.fill(m, now)
	if err != nil {
		e.invalid.Add(1)
		return result{outcome: router.Rejected, unsent: true, remark: fmt.Errorf("a message does not fit into %w", err)}
	}
	var refused *token
	for {
		authorization, used, err := e.credentials.current(ctx, refused)
		if err != nil {
			return notSent(ctx, err)
		}
		answer := e.post(ctx, r, authorization)
		if !answer.unauthorized || used == nil || refused != nil {
			return answer
		}
		refused = used
	}
}

func (e *endpoint) post(ctx context.Context, r *request, authorization string) result {
	// By itself, the Transport tries another connection only if it wrote nothing to
	// the first. It calls these two on this goroutine.
	var (
		used      *connection
		recording *rawheader.Recording
	)
	timed, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	request, err := e.newRequest(httptrace.WithClientTrace(timed, &httptrace.ClientTrace{
		GetConn: func(string) { used = nil },
		GotConn: func(got httptrace.GotConnInfo) {
			if used = got.Conn.(*connection); r.wantsReply {
				recording = used.Record(maxResponseBytes)
			}
		},
	}), r, authorization)
	if err != nil {
		return notSent(ctx, err)
	}
	response, err := e.transport.RoundTrip(request)
	if used == nil {
		return notSent(ctx, fmt.Errorf("cannot connect: %w", err))
	} else if alert := used.alert(); err != nil && alert != nil {
		return notSent(ctx, fmt.Errorf("cannot connect: %w", alert))
	}
	e.requests.Add(1)
	var answer result
	if err == nil {
		defer response.Body.Close()
		answer, err = e.resultOf(response, recording)
	}
	switch {
	case err == nil:
		return answer
	case ctx.Err() != nil:
		return result{outcome: router.Released}
	case timed.Err() != nil:
		e.timeouts.Add(1)
		return result{outcome: router.Failed, err: fmt.Errorf("no response within %v", e.timeout)}
	}
	return result{outcome: router.Failed, err: errors.New("no response: " + unquoted(err))}
}

func (e *endpoint) newRequest(ctx context.Context, r *request, authorization string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, e.method, e.scheme+"://host"+r.target, bytes.NewReader(r.body))
	if err != nil {
		return nil, errors.New("the request target is not valid") // err would quote it, and it may hold a token
	}
	// Some servers tell their sites apart by a Host without the scheme's own port.
	request.URL.Host = e.address
	request.Host = strings.TrimSuffix(e.address, map[string]string{"http": ":80", "https": ":443"}[e.scheme])
	if request.Header = r.header; authorization != "" {
		request.Header = r.header.Clone() // an earlier attempt may still be writing it
		replace(request.Header, e.credentials.header, authorization)
	}
	return request, nil
}
