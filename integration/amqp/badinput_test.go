package amqp_test

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

func TestWrongProtocolHeaderIsAnsweredWithOurs(t *testing.T) {
	b := start(t)
	for theirs, ours := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n": frame.SASLHeader,
		"AMQP\x00\x00\x09\x01":   frame.AMQPHeader,
		"AMQP\x02\x01\x00\x00":   frame.SASLHeader,
		"AMQP\x03\x01\x01\x00":   frame.SASLHeader,
	} {
		p := dial(t, b)
		p.write([]byte(theirs))
		p.expectHeader(ours)
		p.expectEOF()
	}
}

func TestBadStartIsRefusedWithAnOpenAndAClose(t *testing.T) {
	b := start(t)
	for name, c := range map[string]struct {
		input []byte
		want  frame.Condition
	}{
		"frame too large for a login": {[]byte("\x00\x01\x00\x00\x02\x00\x00\x00"), frame.FramingError},
		"begin before open":           {(&frame.Begin{}).Append(nil, 0), frame.IllegalState},
		"frames too small":            {(&frame.Open{MaxFrameSize: 511}).Append(nil, 0), frame.InvalidField},
		"heartbeats too often":        {(&frame.Open{MaxFrameSize: 512, IdleTimeoutMillis: 1}).Append(nil, 0), frame.InvalidField},
	} {
		t.Run(name, func(t *testing.T) {
			p := dial(t, b)
			p.write(append([]byte(frame.AMQPHeader), c.input...))
			p.expectHeader(frame.AMQPHeader)
			p.expectRefusedOpen(c.want)
		})
	}
}

func TestBadFrameClosesOnlyItsConnection(t *testing.T) {
	b := start(t, "q")
	bystander := connect(t, b)
	for name, c := range map[string]struct {
		input []byte
		want  frame.Condition
	}{
		"4 GiB frame":        {[]byte("\xff\xff\xff\xff\x02\x00\x00\x00"), frame.FramingError},
		"one byte too large": {[]byte("\x00\x04\x00\x01\x02\x00\x00\x00"), frame.FramingError},
		"shorter than 8":     {[]byte("\x00\x00\x00\x04\x02\x00\x00\x00"), frame.FramingError},
		"bad data offset":    {[]byte("\x00\x00\x00\x08\x01\x00\x00\x00"), frame.FramingError},
		"SASL after open":    {(&frame.SASLInit{Mechanism: "PLAIN"}).Append(nil, 0), frame.FramingError},
		"no performative":    {[]byte("\x00\x00\x00\x09\x02\x00\x00\x00\x41"), frame.DecodeError},
		"list past the end":  {[]byte("\x00\x00\x00\x10\x02\x00\x00\x00\x00\x53\x12\xd0\x7f\xff\xff\xff"), frame.DecodeError},
		"missing field":      {[]byte("\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x16\x45"), frame.DecodeError},
		"second open":        {usualOpen().Append(nil, 0), frame.IllegalState},
		"second begin":       {(&frame.Begin{}).Append(nil, 0), frame.IllegalState},
		"no session":         {(&frame.End{}).Append(nil, 5), frame.IllegalState},
		"over channel-max":   {(&frame.Begin{}).Append(nil, 1024), frame.FramingError},
		"over handle-max":    {sending(4096, "q").Append(nil, 0), frame.FramingError},
		"handle in use":      {sending(0, "q").Append(nil, 0), frame.HandleInUse},
	} {
		t.Run(name, func(t *testing.T) {
			p := open(t, b)
			p.attach(sending(0, "q"))
			p.write(c.input)
			p.expectClose(c.want)
		})
	}
	bystander.send("q", "still served")
}

func TestMistakeWithinASessionEndsOnlyThatSession(t *testing.T) {
	b := start(t, "q")
	p := dial(t, b)
	p.open(usualOpen())
	unfinished := &frame.Transfer{DeliveryID: frame.Some[uint32](1), More: true}
	for _, c := range []struct {
		input []frame.Body
		want  frame.Condition
	}{
		{[]frame.Body{p.message(9, "m")}, frame.UnattachedHandle},
		{[]frame.Body{p.credit(9, 0, 1)}, frame.UnattachedHandle},
		{[]frame.Body{&frame.Detach{Handle: 9}}, frame.UnattachedHandle},
		{[]frame.Body{p.message(1, "on a receiving link")}, frame.IllegalState},
		{[]frame.Body{&frame.Transfer{}}, frame.InvalidField},
		{[]frame.Body{unfinished, &frame.Transfer{DeliveryID: frame.Some[uint32](2)}}, frame.InvalidField},
		{[]frame.Body{settle(0, 0, frame.State{Code: amqptype.Unknown})}, frame.NotImplemented},
	} {
		p.begin()
		p.attach(sending(0, "q"))
		p.attach(receiving(1, "q"))
		p.send(c.input...)
		p.wantError(expect[*frame.End](p).Error, c.want)
		p.send(p.message(0, "crossed the end"), &frame.End{})
	}
	p.begin()
	p.expectAlive()
	equal(t, "the depth", b.Depth("q"), 0)
}

func TestBadMessageIsRejectedAndTheLinkLives(t *testing.T) {
	b := start(t, "q")
	p := open(t, b)
	p.attach(sending(0, "q"))
	malformed, foreign, transacted := p.delivery(0, []byte("not sections")), p.message(0, "m"), p.message(0, "m")
	foreign.MessageFormat, transacted.State = 0x80013700, within("unknown", frame.State{})
	p.send(malformed, foreign, transacted, p.message(0, "good"))
	for id, want := range []frame.Condition{frame.DecodeError, frame.NotImplemented, frame.TransactionUnknownID} {
		d := expect[*frame.Disposition](p)
		equal(t, "the rejection", *d, *settle(uint32(id), uint32(id), frame.State{Code: amqptype.Rejected, Error: d.State.Error}))
		p.wantError(d.State.Error, want)
	}
	p.expectAccepted(3, 1)
	equal(t, "the depth", b.Depth("q"), 1)
}

// sendUnfinished sends that many bytes of a new delivery, and not its end.
func (p *peer) sendUnfinished(handle uint32, size int) {
	p.t.Helper()
	part := p.delivery(handle, make([]byte, 128<<10))
	for part.More = true; size > 0; size -= len(part.Payload) {
		part.Payload = part.Payload[:min(size, len(part.Payload))]
		p.send(part)
	}
}

func TestUnfinishedMessagesAreBounded(t *testing.T) {
	const limit = 64 << 20
	b := start(t, "q")
	equal(t, "max-message-size", connect(t, b).sender("q", nil).MaxMessageSize(), limit)
	p := open(t, b)
	for handle := range uint32(3) {
		p.attach(sending(handle, "q"))
	}
	p.sendUnfinished(0, limit)
	p.sendUnfinished(1, 1)
	p.wantError(expect[*frame.Detach](p).Error, frame.ResourceLimitExceeded)
	p.send(&frame.Transfer{Handle: 0, Payload: []byte{0}})
	p.wantError(expect[*frame.Detach](p).Error, frame.MessageSizeExceeded)

	// Their room is free again.
	whole := p.message(2, "m")
	rest := &frame.Transfer{Handle: 2, Payload: whole.Payload[1:]}
	whole.Payload, whole.More = whole.Payload[:1], true
	p.send(whole, rest)
	p.expectAccepted(2, 1)
}

func TestLinksAreBoundedAcrossSessions(t *testing.T) {
	b := start(t)
	p := open(t, b)
	for handle := range uint32(4096) {
		p.send(sending(handle, "topic://t"))
	}
	p.channel = 1
	p.send(&frame.Begin{HandleMax: 1}, sending(0, "topic://t"))
	skipTo[*frame.Begin](p)
	p.expectClose(frame.ResourceLimitExceeded)
}

func TestAnswersFitTheSmallestFrames(t *testing.T) {
	b := start(t)
	c := connectWith(t, b, &amqp.ConnOptions{MaxFrameSize: 513})
	_, err := c.session.NewSender(patient(t), strings.Repeat("é", 2000), nil)
	wantCondition(t, err, amqp.ErrCondNotFound)

	p, ours := dial(t, b), usualOpen()
	ours.MaxFrameSize = frame.MinMaxFrameSize
	p.open(ours)
	p.begin()
	p.send(sending(0, "topic://"+strings.Repeat("t", 600)))
	p.expectClose(frame.FrameSizeTooSmall)
}
