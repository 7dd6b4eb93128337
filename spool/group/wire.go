package group

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"sluice/spool"
)

// Within TLS, all is frames: a length in four bytes, and that much content. The
// dialler's first is an opening. For a copy, the answer is the bare archive;
// for a digest, see askDigest.
// Otherwise the dialler goes on with Raft messages, each after its group in
// eight bytes, and the other end sends a hello every second tick.
const (
	protocolName = "sluice-group/1"
	// maxFrameBytes is above the largest entry, which is a transaction's.
	maxFrameBytes = 1 << 30
	maxJSONBytes  = 64 << 10
	// keptFrameBytes is the largest buffer that a link holds on to.
	keptFrameBytes = 4 << 20
)

type opening struct {
	From string `json:"from"`
	// Copy asks for one, with the bodies from that address on, for a member of a group.
	Copy  *uint64 `json:"copy,omitempty"`
	ID    uint64  `json:"id,omitempty"`
	Group uint64  `json:"group,omitempty"`
	// Digest asks a member of Group for one, at the first marker beyond that index.
	Digest *uint64 `json:"digest,omitempty"`
}

// hello is what a node keeps saying to each that has dialled it.
type hello struct {
	spool.Report
	Seeds      []string `json:"seeds"`
	Management Ports    `json:"management"`
}

// Ports are those of a node's management, or zero where it has none.
type Ports struct {
	Plain uint16 `json:"plain,omitempty"`
	TLS   uint16 `json:"tls,omitempty"`
}

// wire is one connection. One goroutine may read it, and one write.
type wire struct {
	net.Conn
	// patience bounds each read and each write that makes no progress.
	patience  time.Duration
	reader    *bufio.Reader
	in, out   []byte
	readsIdle bool // the other end may have nothing to say
}

func newWire(conn net.Conn, patience time.Duration) *wire {
	w := &wire{Conn: conn, patience: patience}
	w.reader = bufio.NewReader(w)
	return w
}

func (w *wire) Read(p []byte) (int, error) {
	var deadline time.Time
	if !w.readsIdle {
		deadline = time.Now().Add(w.patience)
	}
	_ = w.SetReadDeadline(deadline) // if it fails, so does the read
	return w.Conn.Read(p)
}

func (w *wire) Write(p []byte) (written int, _ error) {
	for piece := range slices.Chunk(p, 256<<10) {
		_ = w.SetWriteDeadline(time.Now().Add(max(w.patience, copyPatience)))
		n, err := w.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// readFrame's result is valid until the next call.
func (w *wire) readFrame(limit int) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(w.reader, head[:]); err != nil {
		return nil, err
	}
	n := int(binary.BigEndian.Uint32(head[:]))
	if n < 0 || n > limit {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", n, limit)
	}
	frame := slices.Grow(w.in[:0], n)[:n]
	if n <= keptFrameBytes {
		w.in = frame
	}
	_, err := io.ReadFull(w.reader, frame)
	return frame, err
}

func (w *wire) readJSON(into any) error {
	frame, err := w.readFrame(maxJSONBytes)
	if err != nil {
		return err
	}
	return json.Unmarshal(frame, into)
}

func (w *wire) writeJSON(value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

func (w *wire) readMessage() (e spool.Envelope, _ error) {
	frame, err := w.readFrame(maxFrameBytes)
	if err != nil {
		return e, err
	} else if len(frame) < 8 {
		return e, io.ErrUnexpectedEOF
	}
	e.Group, e.Message = binary.BigEndian.Uint64(frame), &raftpb.Message{}
	return e, proto.Unmarshal(frame[8:], e.Message)
}

// addMessage puts one in the buffer that flush writes.
func (w *wire) addMessage(e spool.Envelope) (err error) {
	start := len(w.out)
	w.out = binary.BigEndian.AppendUint64(append(w.out, 0, 0, 0, 0), e.Group)
	if w.out, err = (proto.MarshalOptions{}).MarshalAppend(w.out, e.Message); err == nil {
		binary.BigEndian.PutUint32(w.out[start:], uint32(len(w.out)-start-4))
	}
	return err
}

func (w *wire) flush() error {
	_, err := w.Write(w.out)
	if w.out = w.out[:0]; cap(w.out) > keptFrameBytes {
		w.out = nil
	}
	return err
}
