package router

import (
	"encoding/binary"
	"errors"
)

// A packet between members is a header, and then items: each a kind, and its
// fields as varints and as texts after their length.

// header is what each packet says of the link, in both directions.
type header struct {
	// run is the sender's, and toRun the last that it has heard of the receiver's.
	run, toRun uint64
	// offset counts the bytes of items before this packet's, and directs the messages among them.
	offset, directs uint64
	// version is that of the sender's claims as of this packet's end, and latest as of now.
	version, latest uint64
	// received and settled answer offset and version. The second means synced.
	received, settled uint64
	// wants, unless zero, asks for all claims anew. It rises with each loss.
	wants uint64
	// revision is that of the sender's directory.
	revision uint64
	// drained is 1 if the receiver is leaving, and the sender has nothing more for it.
	drained uint64
}

func (h *header) fields() [headerBytes / 8]*uint64 {
	return [...]*uint64{&h.run, &h.toRun, &h.offset, &h.directs, &h.version, &h.latest, &h.received, &h.settled, &h.wants, &h.revision, &h.drained}
}

const headerBytes = 11 * 8

func (h *header) put(packet []byte) {
	for i, n := range h.fields() {
		binary.BigEndian.PutUint64(packet[8*i:], *n)
	}
}

func (h *header) get(packet []byte) {
	for i, n := range h.fields() {
		*n = binary.BigEndian.Uint64(packet[8*i:])
	}
}

// The kinds of item. The values are part of the protocol between releases.
const (
	itemReset    byte = iota + 1 // wants: all claims follow
	itemComplete                 // wants: that was all
	itemClaim                    // kind, VPN, name, value
	itemUnclaim                  // kind, VPN, name
	itemDirect                   // VPN, audience, group, message
	itemForward                  // VPN, target, state.Forwarded
	itemVerdict                  // outbox, position, 1 if it has to wait
	itemTunnel                   // tunnel, event, number, bytes
	itemCall                     // call, step, VPN, stamp, state.ImportSession
	itemAnswer                   // call, error
	itemPart                     // position, size, bytes: part of a packet that is too large, alone in its own
)

var errBadItem = errors.New("an item is cut short or of an unknown kind")

func appendText[T string | []byte](buf []byte, text T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

func appendNumbers(buf []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		buf = binary.AppendUvarint(buf, n)
	}
	return buf
}

// items reads a packet. After an error it yields zeros.
type items struct {
	rest []byte
	err  error
}

func (in *items) number() uint64 {
	n, size := binary.Uvarint(in.rest)
	if size <= 0 {
		in.rest, in.err = nil, errBadItem
		return 0
	}
	in.rest = in.rest[size:]
	return n
}

// bytes points into the packet.
func (in *items) bytes() (b []byte) {
	if n := in.number(); n > uint64(len(in.rest)) {
		in.rest, in.err = nil, errBadItem
	} else {
		b, in.rest = in.rest[:n], in.rest[n:]
	}
	return b
}

func (in *items) text() string { return string(in.bytes()) }
