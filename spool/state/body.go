package state

import (
	"encoding/binary"
	"errors"

	"sluice/core"
	"sluice/spool/internal/diskfile"
	"sluice/spool/internal/seglog"
)

// Body locates a stored message in the log. It is written once, within its
// Publish record, however many endpoints come to hold it.
type Body = seglog.Span

// A body starts with the checksum of the rest, as it is read back without the
// frame around it.
const checksumBytes = 4

func codeMessage(m *core.Message, c *coder) {
	attributed := m.Publisher != 0
	if c.flags(&m.ExactlyOnce, &m.Retain, &m.DMQEligible, &m.HasPriority, &attributed); attributed {
		number(c, &m.Publisher)
	} else if c.reading {
		m.Publisher = 0
	}
	number(c, &m.Mode)
	number(c, &m.Priority)
	number(c, &m.ClassOfService)
	number(c, &m.Spooled)
	number(c, &m.Deadline)
	number(c, &m.Destination.Kind)
	c.text(&m.Destination.Name)
	number(c, &m.Format)
	c.bytes(&m.Header)
	c.bytes(&m.Payload)
}

// codeBody codes m as a body, and returns the body's size.
func codeBody(m *core.Message, c *coder) int {
	if c.reading {
		before := len(c.buf)
		if before < checksumBytes {
			c.err, c.buf = errTruncated, nil
			return 0
		}
		c.buf = c.buf[checksumBytes:]
		codeMessage(m, c)
		return before - len(c.buf)
	}
	start := len(c.buf)
	c.buf = binary.LittleEndian.AppendUint32(c.buf, 0)
	codeMessage(m, c)
	binary.LittleEndian.PutUint32(c.buf[start:], diskfile.Checksum(0, c.buf[start+checksumBytes:]))
	return len(c.buf) - start
}

// CheckBody returns an error if data is not an intact body.
func CheckBody(data []byte) error {
	if len(data) < checksumBytes || binary.LittleEndian.Uint32(data) != diskfile.Checksum(0, data[checksumBytes:]) {
		return errors.New("a message's checksum does not match")
	}
	return nil
}

// DecodeBody checks a body and overwrites m with it. The slices of m point into data.
func DecodeBody(m *core.Message, body Body, data []byte) error {
	if err := CheckBody(data); err != nil {
		return err
	}
	*m = core.Message{ID: core.MessageID(body.Address), Destination: m.Destination}
	c := coder{buf: data, reading: true}
	codeBody(m, &c)
	return c.err
}
