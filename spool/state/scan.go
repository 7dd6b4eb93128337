package state

import (
	"encoding/binary"

	"sluice/core"
	"sluice/spool/internal/diskfile"
)

// This file reads records and bodies without applying them, from bytes that may be anything.

// eachRecord decodes a batch into records, and passes each on with the publishes
// within it. It reports whether the whole batch could be decoded.
func eachRecord(data []byte, records []Record, visit func(Record, []*Publish)) bool {
	c := &coder{buf: data, reading: true}
	for len(c.buf) > 0 {
		tag := c.buf[0]
		if tag == 0 || int(tag) >= len(records) {
			return false
		}
		c.buf = c.buf[1:]
		r := records[tag]
		if r.code(c); c.err != nil {
			return false
		}
		visit(r, publishesIn(r))
	}
	return true
}

func publishesIn(r Record) (all []*Publish) {
	switch r := r.(type) {
	case *Publish:
		return []*Publish{r}
	case *SeriesPublish:
		return publishesIn(&r.Publish)
	case *Forwarded:
		return publishesIn(&r.Publish)
	case *SeriesTransaction:
		return publishesIn(&r.Transaction)
	case *Transaction:
		for i := range r.Publishes {
			all = append(all, &r.Publishes[i])
		}
	}
	return all
}

// OnlyBodiesDiffer reports whether a batch would have that checksum, were its
// bodies as their own checksums say. All else in it is then as it was written.
//
// It needs no intact body, because a CRC is linear: what a body adds to a running
// checksum follows from its length and its own checksum.
func OnlyBodiesDiffer(batch []byte, checksum uint32) bool {
	var (
		sum  uint32
		done int
	)
	decoded := eachRecord(batch, newRecords(), func(_ Record, publishes []*Publish) {
		for _, p := range publishes {
			end := len(batch) - p.followingBytes
			start := end - p.bodyBytes + checksumBytes
			content, own := batch[start:end], binary.LittleEndian.Uint32(batch[start-checksumBytes:])
			sum = diskfile.Checksum(sum, batch[done:end]) ^ diskfile.Checksum(0, content) ^ own
			done = end
		}
	})
	return decoded && diskfile.Checksum(sum, batch[done:]) == checksum
}

// FindBodies returns the intact bodies among bytes that start at an address.
func FindBodies(address uint64, data []byte) (found []Body) {
	var m core.Message
	for i := 0; i < len(data); i++ {
		if !mayBeBody(data[i:]) {
			continue
		}
		c := coder{buf: data[i:], reading: true}
		if size := codeBody(&m, &c); c.err == nil && CheckBody(data[i:i+size]) == nil {
			found = append(found, Body{Address: address + uint64(i), Size: uint32(size)})
			i += size - 1
		}
	}
	return found
}

// mayBeBody looks at the first fields of codeMessage, which saves a checksum at nearly every offset.
func mayBeBody(data []byte) bool {
	if len(data) < checksumBytes {
		return false
	}
	const attributed = 1 << 4
	var flags, publisher, mode, priority, class, spooled uint64
	c := coder{buf: data[checksumBytes:], reading: true}
	if number(&c, &flags); flags&attributed != 0 {
		number(&c, &publisher)
	}
	for _, field := range [...]*uint64{&mode, &priority, &class, &spooled} {
		number(&c, field)
	}
	return c.err == nil && flags < 2*attributed && mode <= uint64(core.Persistent) && priority <= 0xff && class <= 2 && spooled != 0
}
