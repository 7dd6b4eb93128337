package rest

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"sluice/core"
	"sluice/core/budget"
)

// readBody reads up to limit bytes, from a client that never pauses for longer
// than stall. Memory grows with what arrives, not with what is announced. The
// account is charged for the body's capacity, which the caller gives back.
func readBody(w http.ResponseWriter, r *http.Request, limit int64, stall time.Duration, account *budget.Account) ([]byte, error) {
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > limit:
		return nil, core.MessageTooLarge.With("the body has %d bytes, and the limit is %d", r.ContentLength, limit)
	}
	most := limit
	if r.ContentLength > 0 {
		most = r.ContentLength
	}
	body, err := readAll(&steadyReader{http.MaxBytesReader(w, r.Body, limit), http.NewResponseController(w), stall}, int(most), account)
	if err == nil {
		return body, nil
	}
	account.Give(cap(body))
	w.Header().Set("Connection", "close") // where the next request starts is unknown
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, core.MessageTooLarge.With("the body has more than %d bytes", limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errStalled
	}
	if errors.Is(err, core.MemoryFull) {
		return nil, err
	}
	return nil, core.MalformedMessage.With("reading the body: %v", err)
}

// firstReadBytes is the room that a body gets before any of it has arrived.
const firstReadBytes = 4 << 10

// readAll is io.ReadAll within an account, for up to most bytes.
func readAll(from io.Reader, most int, account *budget.Account) (body []byte, _ error) {
	for fits := false; ; {
		// One byte more, for the read that finds the end.
		if len(body) == cap(body) {
			if body, fits = account.Grow(body, min(firstReadBytes, most+1-len(body)), most+1); !fits {
				return body, account.Refusal()
			}
		}
		n, err := from.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return body, err
		}
	}
}

// steadyReader gives each read a deadline of its own, so that a large body may
// take as long as it needs.
type steadyReader struct {
	body    io.Reader
	control *http.ResponseController
	stall   time.Duration
}

func (s *steadyReader) Read(p []byte) (int, error) {
	deadline := time.Now().Add(s.stall)
	// The first read may write 100 Continue.
	if err := errors.Join(s.control.SetReadDeadline(deadline), s.control.SetWriteDeadline(deadline)); err != nil {
		return 0, err
	}
	return s.body.Read(p)
}
