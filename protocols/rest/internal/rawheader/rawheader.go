// Package rawheader recovers the header names of HTTP/1 requests and responses as
// their sender spelt them. net/http turns "JMSXGroupID" into "Jmsxgroupid", and has
// no way to ask it not to.
//
// It only watches the bytes that net/http reads. net/http stays the parser: it
// validates each request, supplies every value, and says how the body is framed.
// This package picks the names out of the head, and steps over the body to find
// the next one.
package rawheader

import (
	"context"
	"crypto/tls"
	"errors"
	"iter"
	"net"
	"net/http"
	"sync"
)

type connKey struct{}

// Capture makes Fields work in the handler of server, which must then serve the
// listener that is returned. maxHeaderBytes is the server's own limit.
func Capture(server *http.Server, ln net.Listener, maxHeaderBytes int) net.Listener {
	handler, connContext := server.Handler, server.ConnContext
	// Every request on a connection must be claimed, "OPTIONS *" too.
	server.DisableGeneralOptionsHandler = true
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, c)
		}
		return context.WithValue(ctx, connKey{}, c)
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		if !c.claim(r) {
			panic(http.ErrAbortHandler) // better no answer than another request's names
		}
		if secured, ok := c.Conn.(*tls.Conn); ok { // which net/http cannot see beneath c
			r.TLS = new(secured.ConnectionState())
		}
		handler.ServeHTTP(w, r)
	})
	return listener{ln, maxHeaderBytes + readAhead}
}

// Fields yields the fields of r.Header in the order and with the names that they
// had on the wire. It is for use until r's handler returns.
func Fields(r *http.Request) iter.Seq2[string, string] {
	return spelt(r.Header, r.Context().Value(connKey{}).(*conn).names)
}

func spelt(header http.Header, names []string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		used := map[string]int{}
		for _, name := range names {
			key := http.CanonicalHeaderKey(name)
			// net/http takes a few fields out, such as Host.
			if values := header[key]; used[key] < len(values) && !yield(name, values[used[key]]) {
				return
			}
			used[key]++
		}
	}
}

// readAhead is well above what net/http reads beyond its limit for a head: twice
// its buffer of 4 KiB.
const readAhead = 32 << 10

type listener struct {
	net.Listener
	limit int
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, limit: l.limit}, nil
}

var errHeadTooLong = errors.New("the request's head is too long")

// conn is a connection whose input passes a stream.
type conn struct {
	net.Conn
	limit int
	// names are those of the request being handled, and belong to its handler.
	names []string

	// mu is needed because net/http reads on another goroutine while a handler runs.
	mu     sync.Mutex
	stream stream
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.stream.unclaimed) > c.limit {
		return 0, errHeadTooLong
	}
	c.stream.feed(p[:n])
	return n, err
}

// NetConn returns the connection beneath.
func (c *conn) NetConn() net.Conn { return c.Conn }

// CloseWrite lets net/http get a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) claim(r *http.Request) (ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names, ok = c.stream.claim(r)
	return ok
}
