package rawheader

import (
	"bytes"
	"iter"
	"net"
	"net/http"
	"sync"
)

// ClientConn is a connection, above any TLS, for an http.Transport that speaks HTTP/1.
type ClientConn struct {
	net.Conn

	mu      sync.Mutex
	current *Recording
}

// Recording is the start of what a connection received after one request.
type Recording struct {
	conn  *ClientConn
	limit int
	bytes []byte
}

// Record ends the last recording and starts the next. Call it for each request
// before that is written. maxHeaderBytes is the Transport's limit for a response.
func (c *ClientConn) Record(maxHeaderBytes int) *Recording {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = &Recording{conn: c, limit: maxHeaderBytes}
	return c.current
}

func (c *ClientConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.current; r != nil {
		r.bytes = append(r.bytes, p[:min(n, r.limit-len(r.bytes))]...)
	}
	return n, err
}

// Fields ends the recording, and yields the fields of the response's Header in the
// order and with the names that they had on the wire.
func (r *Recording) Fields(response *http.Response) iter.Seq2[string, string] {
	r.conn.mu.Lock()
	rest := r.bytes
	r.bytes, r.limit = nil, 0
	r.conn.mu.Unlock()
	for {
		line, head, _ := cutLine(rest)
		_, status, _ := bytes.Cut(line, []byte(" "))
		names, after, _ := cutNames(head)
		if !bytes.HasPrefix(bytes.TrimLeft(status, " "), []byte("1")) { // or it is an interim response (RFC 9110 §15.2)
			return spelt(response.Header, names)
		}
		rest = after
	}
}
