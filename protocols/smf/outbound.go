package smf

import (
	"math"
	"strings"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/protocols/smf/frame"
	"sluice/router"
	"sluice/translate"
)

// usualHeaderBytes is about what a frame takes besides its topic and body.
const usualHeaderBytes = 32

// direct is the state of direct deliveries, which come on other clients' goroutines.
type direct struct {
	// limit is how many bytes may wait. It is zero until the login has been answered.
	limit atomic.Int64
	// lost says that a message was dropped since the last that was sent.
	lost atomic.Bool
}

// Deliver implements router.Sink.
func (c *conn) Deliver(m *core.Message, _ bool, _ []uint32) core.Reason {
	reason := core.ConsumerGone
	if limit := c.direct.limit.Load(); limit > 0 {
		var header frame.TrMsg
		body := c.server.describe(&header, m)
		reason = c.wire.Offer(usualHeaderBytes+len(m.Destination.Name)+len(body), int(limit), func(b []byte) []byte {
			return c.direct.appendTo(b, &header, body)
		})
	}
	if reason != core.OK {
		c.direct.lost.Store(true)
	}
	return reason
}

// Form implements router.BulkSink, as does DeliverAll.
func (c *conn) Form() router.Form { return form{c.server} }

func (c *conn) DeliverAll(encoded []byte, count int) bool {
	return !c.direct.lost.Load() && c.wire.OfferAll(encoded, count, int(c.direct.limit.Load()))
}

// form is the same for every client.
type form struct{ server *Server }

func (f form) AppendDirect(b []byte, m *core.Message) ([]byte, bool) {
	var header frame.TrMsg
	body := f.server.describe(&header, m)
	return header.Append(b, body), true
}

// appendTo runs under the output's lock, so the indication goes on the very next message.
func (d *direct) appendTo(b []byte, header *frame.TrMsg, body []byte) []byte {
	if d.lost.Load() && d.lost.Swap(false) {
		header.Flags |= frame.DiscardIndication
	}
	return header.Append(b, body)
}

var queueTopicPrefix = core.Queue("").Topic()

// describe fills in the empty header that m has as a direct message, and returns its body.
func (s *Server) describe(header *frame.TrMsg, m *core.Message) (body []byte) {
	name := m.Destination.Name
	header.TopicString, header.ClassOfService = name, m.ClassOfService
	header.Priority = frame.Optional[uint8]{Value: m.Priority, Set: m.HasPriority}
	header.Flags = flagIf(m.DMQEligible, frame.DMQEligible) | flagIf(m.DeliverToOne, frame.DeliverToOne)
	if m.Deadline != 0 {
		header.TimeToLive = uint64(m.TimeLeft(s.Router.Now(), time.Millisecond))
	}
	if m.Destination.Kind == core.ToQueue {
		if !strings.HasPrefix(name, core.TemporaryPrefix) {
			header.TopicPrefix = queueTopicPrefix
		}
		if len(name) <= math.MaxUint8 {
			header.QueueName = frame.Span{Offset: uint8(len(header.TopicPrefix)), Length: uint8(len(name))}
		}
	}
	if translate.BareSMF(m) {
		return m.Payload
	}
	content := translate.ToSMF(m)
	header.UserData, header.TraceContext, header.ContentSummary = content.UserData, content.TraceContext, content.Summary
	header.Flags |= flagIf(content.ElidingEligible, frame.ElidingEligible)
	return content.Body
}

func flagIf(on bool, flag frame.Flags) frame.Flags {
	if on {
		return flag
	}
	return 0
}
