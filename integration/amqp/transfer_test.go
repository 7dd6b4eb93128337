package amqp_test

import (
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
)

func TestMessageComesOutAsItWentIn(t *testing.T) {
	c := connect(t, start(t, "q"))
	sent := &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 7},
		Annotations: amqp.Annotations{"x-opt-a": int64(1)},
		Properties: &amqp.MessageProperties{
			MessageID: uint64(42), CorrelationID: amqp.UUID{1}, ReplyTo: new("topic://r"), CreationTime: new(time.UnixMilli(1e12)),
		},
		ApplicationProperties: map[string]any{"n": int16(-3), "s": "é"},
		Value:                 []any{"a", true},
		Footer:                amqp.Annotations{"x-opt-sum": "abc"},
	}
	harness.Check(t, c.sender("QUEUE://q", nil).Send(patient(t), sent, nil))
	got, err := c.receiver("q", nil).Receive(patient(t), nil)
	harness.Check(t, err)

	var want amqp.Message
	sent.Header.FirstAcquirer = true
	harness.Check(t, want.UnmarshalBinary(encode(t, sent)))
	sections := func(m *amqp.Message) []any {
		return []any{m.Header, m.Annotations, m.Properties, m.ApplicationProperties, m.Value, m.Footer}
	}
	if !reflect.DeepEqual(sections(got), sections(&want)) {
		t.Errorf("got %+v, want %+v", sections(got), sections(&want))
	}
}

func TestLargeMessageIsSplitAtEachSidesFrameSize(t *testing.T) {
	b := start(t, "q")
	body := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	connectWith(t, b, &amqp.ConnOptions{MaxFrameSize: 1 << 30}).send("q", string(body), "after")

	// The peer fails the test on a frame over its limit.
	p, ours := dial(t, b), usualOpen()
	ours.MaxFrameSize = 1000
	p.open(ours)
	p.begin()
	p.attach(receiving(0, "q"))
	p.send(p.credit(0, 0, 1))
	var sections []byte
	for more := true; more; {
		part := expect[*frame.Transfer](p)
		sections, more = append(sections, part.Payload...), part.More
	}
	equal(t, "the body is whole", bodyOf(t, sections) == string(body), true)

	// Its own small limit does not bind what it sends.
	p.attach(sending(1, "q"))
	p.send(p.message(1, strings.Repeat("y", 100_000)))
	p.expectAccepted(0, 1)
	p.closeLink(0)
	accept(t, connect(t, b).receiver("q", nil), string(body), "after", strings.Repeat("y", 100_000))
}

func TestContinuationsMayOmitIdAndTagInterleaveAndAbort(t *testing.T) {
	b := start(t, "q")
	p := open(t, b)
	p.attach(sending(0, "q"))
	p.attach(sending(1, "q"))
	split := func(whole *frame.Transfer) (first, middle, last *frame.Transfer) {
		payload := whole.Payload
		whole.Payload, whole.More = payload[:5], true
		return whole, &frame.Transfer{Handle: whole.Handle, More: true}, &frame.Transfer{Handle: whole.Handle, Payload: payload[5:]}
	}
	aborted, _, abort := split(p.message(0, "aborted"))
	abort.Aborted, abort.More = true, true
	a1, a2, a3 := split(p.message(0, "a"))
	b1, b2, b3 := split(p.message(1, "b"))
	c1, _, c3 := split(p.message(0, "settled by its last frame"))
	c3.Settled = true
	p.send(aborted, abort, a1, b1, a2, b2, a3, b3, c1, c3)
	p.expectAccepted(1, 2)
	p.closeLink(0)
	p.expectAlive()
	equal(t, "the depth", b.Depth("q"), 3)
	accept(t, connect(t, b).receiver("q", nil), "a", "b", "settled by its last frame")
}

func TestMessageTooLargeForAReceiverStaysForAnother(t *testing.T) {
	c := connect(t, start(t, "q"))
	large := strings.Repeat("x", 2000)
	c.send("q", large, "small")
	picky := c.receiver("q", &amqp.ReceiverOptions{MaxMessageSize: 1000})
	accept(t, picky, "small")
	harness.Check(t, picky.Close(patient(t)))
	accept(t, c.receiver("q", nil), large)
}

func TestRefusedPublishIsRejectedWithItsReason(t *testing.T) {
	b := start(t, "q")
	b.CreateQueue("small", harness.JSON{"maxMsgSpoolUsage": 1, "maxMsgSize": 800_000})
	b.CreateQueue("off", harness.JSON{"ingressEnabled": false})
	c := connect(t, b)
	small, large := c.sender("small", nil), strings.Repeat("x", 700_000)
	harness.Check(t, small.Send(patient(t), durable(large), nil))
	wantCondition(t, small.Send(patient(t), durable(large), nil), amqp.ErrCondResourceLimitExceeded)
	wantCondition(t, c.sender("off", nil).Send(patient(t), durable("m"), nil), amqp.ErrCondNotAllowed)

	// The same connection carries the acknowledgement that makes room.
	accept(t, c.receiver("small", nil), large)
	waitForDepth(t, b, "small", 0)
	wantCondition(t, small.Send(patient(t), durable(large+large), nil), amqp.ErrCondMessageSizeExceeded)
	harness.Check(t, small.Send(patient(t), durable(large), nil))

	b.Configure(http.MethodPatch, harness.DefaultVPN+"/clientProfiles/default", harness.JSON{"allowGuaranteedMsgSendEnabled": false})
	denied := connect(t, b).sender("q", nil)
	wantCondition(t, denied.Send(patient(t), durable("m"), nil), amqp.ErrCondUnauthorizedAccess)

	// A pre-settled message has no outcome, so its link is told instead.
	p := open(t, b)
	p.attach(sending(0, "q"))
	m := p.message(0, "m")
	m.Settled = true
	p.send(m)
	p.wantError(expect[*frame.Detach](p).Error, frame.UnauthorizedAccess)
	equal(t, "the depth", b.Depth("q"), 0)
}

func TestFooterBeforeTheBodyIsPutAfterIt(t *testing.T) {
	const footer, body = "\x00\x53\x78\xc1\x01\x00", "\x00\x53\x75\xa0\x01m"
	p := open(t, start(t, "q"))
	p.attach(sending(0, "q"))
	p.wantError(p.outcomeOf(p.delivery(0, []byte(footer+body+footer))).Error, frame.DecodeError)
	equal(t, "the outcome", p.outcomeOf(p.delivery(0, []byte(footer+body))), accepted)
	p.attach(receiving(1, "q"))
	p.send(p.credit(1, 0, 1))
	if got := string(expect[*frame.Transfer](p).Payload); !strings.HasSuffix(got, body+footer) || strings.Count(got, footer) != 1 {
		t.Fatalf("the sections are %x", got)
	}
}
