package client

import (
	"bytes"
	"io"

	"sluice/core"
	"sluice/protocols/smf/frame"
)

// maxBodyBytes leaves room for a message to grow in translation from another protocol.
const maxBodyBytes = 4 * core.MaxDirectMessageBytes

// next returns the next frame. One that fits the input buffer is valid until the
// next call: see keep.
func (cn *conn) next(limit int) ([]byte, error) {
	fixed, err := cn.input.Peek(frame.FixedBytes)
	if err != nil {
		return nil, err
	}
	size, err := frame.Size(fixed, limit)
	if err != nil {
		return nil, err
	}
	if size > inputBytes {
		raw := make([]byte, size)
		_, err := io.ReadFull(cn.input, raw)
		return raw, err
	}
	raw, err := cn.input.Peek(size)
	if err == nil {
		_, err = cn.input.Discard(size)
	}
	return raw, err
}

// keep returns a frame from next in memory of its own.
func keep(raw []byte) []byte {
	if len(raw) > inputBytes {
		return raw
	}
	return bytes.Clone(raw)
}

// buffered reports whether next would return without waiting.
func (cn *conn) buffered() bool {
	b, _ := cn.input.Peek(cn.input.Buffered())
	if len(b) < frame.FixedBytes {
		return false
	}
	size, err := frame.Size(b, maxBodyBytes)
	return err != nil || size <= len(b)
}

func (cn *conn) read() error {
	for {
		raw, err := cn.next(maxBodyBytes)
		if err == nil {
			err = cn.handleBatch(raw)
		}
		if err != nil {
			return err
		}
	}
}

// handleBatch acts on a frame and on all that arrived with it, under one lock.
func (cn *conn) handleBatch(raw []byte) (err error) {
	c := cn.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != cn {
		return ErrClosed
	}
	defer c.changed.broadcast()
	for {
		if err = cn.handle(raw); frame.Fatal(err) {
			return err
		} else if !cn.buffered() {
			return nil
		}
		if raw, err = cn.next(maxBodyBytes); err != nil {
			return err
		}
	}
}

func (cn *conn) handle(raw []byte) error {
	f := &cn.frame
	if err := f.Decode(raw); err != nil {
		return err
	}
	switch f.Protocol {
	case frame.ProtocolTrMsg:
		return cn.handleMessage(raw)
	case frame.ProtocolKeepAlive:
		if cn.pings.len() > 0 {
			cn.pings.pop().finish(nil, nil)
		}
	case frame.ProtocolAssuredCtrl, frame.ProtocolPassThrough:
		if err := cn.control.Decode(f.Body); err != nil {
			return err
		} else if !f.Tag.Set {
			cn.handleNotice(&cn.control, refusal(&f.Envelope))
		}
		cn.handleResponse()
	default:
		if !f.Tag.Set {
			return refusal(&f.Envelope) // the broker's reason for closing
		}
		cn.control = frame.AssuredCtrl{}
		cn.handleResponse()
	}
	return nil
}

func (cn *conn) handleResponse() {
	tag := cn.frame.Tag.Value
	if k := cn.calls[tag]; k != nil {
		delete(cn.calls, tag)
		k.finish(&cn.control, refusal(&cn.frame.Envelope))
		cn.client.checkRestored()
	}
}

func (cn *conn) handleMessage(raw []byte) error {
	header := &cn.frame.Message
	if string(header.Topic) != cn.topic {
		cn.topic = string(header.Topic)
	}
	switch {
	case cn.frame.Response.Failed():
		cn.client.directRefused(cn.topic, refusal(&cn.frame.Envelope))
	case !header.FlowID.Set:
		cn.client.route(cn.topic, raw)
	case cn.bindings[header.FlowID.Value] != nil: // or it has been unbound, and the broker takes this back
		return cn.bindings[header.FlowID.Value].arrive(header.MsgID.Value, arrival{topic: cn.topic, raw: keep(raw)})
	}
	return nil
}

// handleNotice acts on what the broker says of a flow unasked.
func (cn *conn) handleNotice(notice *frame.AssuredCtrl, err error) {
	p, b := cn.publishers[notice.FlowID.Value], cn.bindings[notice.FlowID.Value]
	switch kind := notice.Type; {
	case kind == frame.ClientAck && p != nil:
		p.acknowledged(notice, err)
	case kind == frame.CloseFlow && p != nil:
		p.closedByBroker(err)
	case kind == frame.FlowChangeUpdate && b != nil:
		b.consumer.setActive(notice.ActiveFlow.Value)
	case kind == frame.Unbind && b != nil:
		b.consumer.unboundByBroker(err)
	}
}
