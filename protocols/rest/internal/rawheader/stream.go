package rawheader

import (
	"bytes"
	"net/http"
	"strings"
)

// keptBytes is the largest buffer that a connection keeps between requests.
const keptBytes = 8 << 10

// stream follows the requests of one connection. It keeps what comes after the
// body of the last one claimed: a head, and whatever was read along with it.
type stream struct {
	body      body
	unclaimed []byte
}

func (s *stream) feed(p []byte) { s.unclaimed = append(s.unclaimed, s.body.skip(p)...) }

// claim returns the field names of the next request, which net/http has parsed
// as r. It reports false if that is not the request that it has.
func (s *stream) claim(r *http.Request) (names []string, ok bool) {
	line, rest, ok := cutLine(bytes.TrimLeft(s.unclaimed, "\r\n")) // RFC 9112 §2.2
	if !ok || string(line) != r.Method+" "+r.RequestURI+" "+r.Proto {
		return nil, false
	}
	if names, rest, ok = cutNames(rest); !ok {
		return nil, false
	}
	s.body = body{left: uint64(max(0, r.ContentLength))}
	if len(r.TransferEncoding) > 0 { // net/http accepts only "chunked"
		s.body = body{next: chunkSize}
	}
	if s.unclaimed = s.unclaimed[:0]; cap(s.unclaimed) > keptBytes {
		s.unclaimed = nil
	}
	s.feed(rest)
	return names, true
}

// cutNames reads a head's fields, up to and including the empty line after them.
func cutNames(text []byte) (names []string, rest []byte, ok bool) {
	for {
		var line []byte
		if line, text, ok = cutLine(text); !ok || len(line) == 0 {
			return names, text, ok
		}
		if line[0] != ' ' && line[0] != '\t' { // those continue a value (RFC 9112 §5.2)
			name, _, _ := bytes.Cut(line, []byte(":"))
			names = append(names, string(name))
		}
	}
}

// cutLine ends a line as net/http does: at LF, with or without CR.
func cutLine(text []byte) (line, rest []byte, ok bool) {
	line, rest, ok = bytes.Cut(text, []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r")), rest, ok
}

// body finds the end of a request's body. It checks nothing: on a faulty one,
// net/http closes the connection.
type body struct {
	// left is how many bytes to pass over before next applies.
	left uint64
	next part
	size uint64 // of the chunk, as far as its digits have come
}

// part is a place in a chunked body (RFC 9112 §7.1).
type part uint8

const (
	end part = iota
	chunkSize
	chunkExtension
	trailerStart
	trailerField
)

// skip returns what is left of p after the body.
func (b *body) skip(p []byte) []byte {
	for {
		n := min(b.left, uint64(len(p)))
		if p, b.left = p[n:], b.left-n; len(p) == 0 || b.next == end {
			return p
		}
		b.step(p[0])
		p = p[1:]
	}
}

func (b *body) step(c byte) {
	switch b.next {
	case chunkSize, chunkExtension:
		digit := strings.IndexByte("0123456789abcdefABCDEF", c)
		switch {
		case c == '\n' && b.size == 0:
			b.next = trailerStart
		case c == '\n':
			*b = body{left: b.size + uint64(len("\r\n")), next: chunkSize}
		case digit < 0 || b.next == chunkExtension:
			b.next = chunkExtension
		case digit < 16:
			b.size = b.size<<4 | uint64(digit)
		default:
			b.size = b.size<<4 | uint64(digit-len("abcdef"))
		}
	case trailerStart:
		if c == '\n' {
			b.next = end
		} else if c != '\r' {
			b.next = trailerField
		}
	case trailerField:
		if c == '\n' {
			b.next = trailerStart
		}
	}
}
