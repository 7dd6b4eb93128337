package wire

import (
	"errors"
	"os"
	"time"

	"sluice/core"
	"sluice/core/budget"
)

// The read buffer follows the traffic between these sizes, and exceeds them only
// for a larger frame.
const (
	idleReadBytes = 512
	busyReadBytes = 64 << 10
)

// StallTimeout is how long a peer may pause within a frame that is larger than that.
const StallTimeout = 30 * time.Second

// Input counts as drained after drainAttempts reads in a row have waited
// drainSilence in vain, or else after drainTimeout. One would not do: a reader
// that is descheduled past its deadline fails without looking at the socket.
const (
	drainAttempts = 3
	drainSilence  = 10 * time.Millisecond
	drainTimeout  = time.Second
)

// input belongs to the reader.
type input struct {
	// account is charged for buf.
	account    *budget.Account
	buf        []byte
	start, end int
	// size is what the buffer should be; small counts the reads in a row that
	// used little of it.
	size, small int
	// deadline holds until SetIdleTimeout replaces it with idle.
	deadline   time.Time
	idle       time.Duration
	drainUntil time.Time
}

// SetIdleTimeout ends the login deadline, and from then on allows the peer that
// much silence. Zero allows any.
func (c *Conn) SetIdleTimeout(idle time.Duration) { c.in.deadline, c.in.idle = time.Time{}, idle }

// Buffered returns the input that has arrived and is not yet discarded. The
// reader may change it. It is valid until the next Fill.
func (c *Conn) Buffered() []byte { return c.in.buf[c.in.start:c.in.end] }

// Discard drops n buffered bytes.
func (c *Conn) Discard(n int) { c.in.start += n }

// Fill waits until n bytes are buffered. Memory grows with what arrives, not
// with n, which the caller has checked against its limit. If the client's VPN
// has no room for them, that counts as a discard. Flush the router's client and
// Wake the writer first, since the peer may be waiting for them.
func (c *Conn) Fill(n int) error {
	in := &c.in
	for silent := 0; in.end-in.start < n; {
		if !in.makeRoom(n) {
			c.client.CountDiscard(core.MemoryFull)
			return in.account.Refusal()
		}
		draining, err := c.armRead(n)
		if err != nil {
			return err
		}
		got, err := c.socket.Read(in.buf[in.end:])
		in.end += got
		in.adapt(got)
		switch cause := c.Interrupted(); {
		case err == nil || in.end-in.start >= n:
			silent = 0
		case cause != nil && draining:
			if silent++; silent == drainAttempts {
				return cause
			}
		case cause != nil: // armRead decides
		case errors.Is(err, os.ErrDeadlineExceeded):
			return ErrTimeout
		default:
			return err
		}
	}
	return nil
}

// armRead sets the deadline of the next read, or returns why there is to be none.
func (c *Conn) armRead(frame int) (draining bool, _ error) {
	c.interrupting.Lock()
	defer c.interrupting.Unlock()
	in, cause := &c.in, c.Interrupted()
	switch {
	case cause != nil:
		now := time.Now()
		if in.drainUntil.IsZero() {
			in.drainUntil = now.Add(drainTimeout)
		}
		if !c.drains || now.After(in.drainUntil) {
			return false, cause
		}
		in.deadline = now.Add(drainSilence)
	case in.idle > 0:
		in.deadline = time.Now().Add(in.idle)
	}
	deadline := in.deadline
	if frame > busyReadBytes && (deadline.IsZero() || time.Until(deadline) > StallTimeout) {
		deadline = time.Now().Add(StallTimeout)
	}
	_ = c.socket.SetReadDeadline(deadline)
	return cause != nil, nil
}

// makeRoom moves what is buffered to the front of a buffer that has room for more.
// It reports false if the account does not allow that.
func (in *input) makeRoom(frame int) bool {
	have, usual, size := in.end-in.start, max(in.size, idleReadBytes), len(in.buf)
	needed := max(idleReadBytes, min(frame, 2*have))
	switch {
	case size < usual && needed <= usual && in.account.TakeSpare(usual-size):
		size = usual
	case size == have:
		if !in.account.Take(needed - size) {
			return false
		}
		size = needed
	case size > 2*max(usual, frame):
		size = max(usual, frame)
		in.account.Give(len(in.buf) - size)
	case in.start == 0:
		return true
	}
	buf := in.buf
	if size != len(buf) {
		buf = make([]byte, size)
	}
	in.buf, in.start, in.end = buf, 0, copy(buf, in.buf[in.start:in.end])
	return true
}

func (in *input) release() {
	in.account.Give(len(in.buf))
	*in = input{}
}

func (in *input) adapt(got int) {
	switch {
	case in.end == len(in.buf):
		in.size, in.small = min(4*len(in.buf), busyReadBytes), 0
	case got > in.size/8:
		in.small = 0
	default:
		if in.small++; in.small >= 16 {
			in.size, in.small = in.size/4, 0
		}
	}
}
