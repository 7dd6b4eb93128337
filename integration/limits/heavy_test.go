//go:build limits

package limits_test

import (
	"bytes"
	"strings"
	"testing"

	"sluice/integration/harness"
	amqpframe "sluice/protocols/amqp/frame"
	"sluice/protocols/mqtt/packet"
	"sluice/protocols/smf/client"
	smfframe "sluice/protocols/smf/frame"
)

func TestGuaranteedMessageSize(t *testing.T) {
	v := start(t, nil, nil)
	const why = "|30000000"
	v.boundary(t, message{topic: "t", payload: make([]byte, 29_999_000)}, message{topic: "t", payload: make([]byte, 30_000_001)}, answers{
		mqtt: "PUBACK 0x97" + why, amqp: "message-size-exceeded" + why, smf: why[1:],
	})
	c := v.dial(t, rest)
	c.write(c.begin(30_000_001))
	expect(t, "REST", c.answer(), "413"+why)
}

func TestTheLargestGuaranteedMessageFitsASmallBroker(t *testing.T) {
	v := start(t, nil, nil, "--memory-limit", "256MiB")
	v.broker.CreateQueue("t", harness.JSON{"maxMsgSize": 30_000_000}, "t")
	receiver, err := v.amqpSession(t).NewReceiver(patient(t), "t", nil)
	harness.Check(t, err)
	for _, p := range allProtocols {
		expect(t, string(p), v.publisher(t, p)(patient(t), message{topic: "t", payload: make([]byte, 29_999_000)}), "")
		m, err := receiver.Receive(patient(t), nil)
		harness.Check(t, err)
		harness.Check(t, receiver.AcceptMessage(patient(t), m))
	}
	if peak := v.broker.PeakResidentBytes(); peak > 256*mib {
		t.Errorf("peak resident memory is %d MiB", peak/mib)
	} else {
		t.Logf("peak resident memory %d MiB", peak/mib)
	}
}

func TestTheLargestDirectMessageFitsOneGiB(t *testing.T) {
	v := start(t, nil, nil, "--memory-limit", "1GiB")
	receive, m := v.subscriber(t, smf, "t"), message{topic: "t", payload: make([]byte, 64*mib)}.forSMF()
	m.Mode = client.Direct
	harness.Check(t, v.smfClient(t).Publish(patient(t), m))
	if got, err := receive(patient(t)); len(got) != 64*mib {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestAnAMQPMessageInManyFrames(t *testing.T) {
	c := start(t, nil, nil).connect(t, amqp)
	c.sendPart(65 * mib)
	expect(t, "65 MiB", c.answer(), "detach|message-size-exceeded|67108864")
}

func TestBytesInTransactions(t *testing.T) {
	v := start(t, nil, nil)
	expect(t, "65 MiB", transact(t, v.transacted(t), 65, mib), "transaction too large|67108864")
	v.expectDepth(t, 0)
}

func TestAPauseWithinALargeFrameEnds(t *testing.T) {
	t.Parallel()
	v, paused := start(t, nil, nil), map[protocol]*peer{}
	want := answers{mqtt: "DISCONNECT 0x8D", smf: closed, rest: "408"}
	for p := range want {
		paused[p] = v.connect(t, p)
		paused[p].sendPart(mib)
	}
	want[amqp], paused[amqp] = "close|resource-limit-exceeded", v.connect(t, amqp)
	paused[amqp].write(paused[amqp].claim(200 * kib))
	for p, c := range paused {
		expect(t, string(p), c.answerWithin(2*harness.Patience), want[p])
	}
	v.expectAllGivenBack(t)
}

func TestFirstBootAllowsLargeTransactionsAndMany(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	session := v.transacted(t)
	expect(t, "20,000 messages", transact(t, session, 20_000, 10), "")
	expect(t, "one more", transact(t, session, 20_001, 10), "transaction too large|allows 20000")
	v.expectDepth(t, 20_000)

	c := v.smfClient(t)
	for range 1024 {
		_, err := c.OpenSession(patient(t))
		harness.Check(t, err)
	}
	_, err := c.OpenSession(patient(t))
	expect(t, "one more session", told(err), "too many transactions|allows 1024")
}

func TestAMQPSessionsAndLinks(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	c := v.connect(t, amqp)
	c.write(amqpBegin.Append(nil, 1023))
	expect(t, "the last session", c.answer(), "")
	c.write(amqpBegin.Append(nil, 1024))
	expect(t, "one more", c.answer(), "close|framing-error|channel-max of 1023")

	c = v.connect(t, amqp)
	c.write(amqpBegin.Append(nil, 1))
	expect(t, "a second session", c.answer(), "")
	attach := func(channel uint16, handle uint32) string {
		link := amqpframe.Attach{Name: string(rune('a' + handle + 5000*uint32(channel))), Handle: handle, Source: &amqpframe.Source{}, Target: &amqpframe.Target{}}
		c.write(link.Append(nil, channel))
		return c.answer()
	}
	for handle := range uint32(4096) {
		expect(t, "a link", attach(0, handle), "")
	}
	expect(t, "one more", attach(1, 0), "close|resource-limit-exceeded|4096 links")
}

func TestAClientThatNeverReadsItsAnswers(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxBufferUsage": 1}, nil)
	for p, question := range map[protocol][]byte{
		mqtt: packet.AppendEmpty(nil, packet.PINGREQ), smf: smfframe.AppendKeepAlive(nil), amqp: (&amqpframe.Flow{Echo: true}).Append(nil, 0),
	} {
		c := v.connect(t, p)
		c.write(bytes.Repeat(question, 2*mib/len(question)))
		v.expectAllGivenBack(t)
	}
	if got := strings.Count(v.broker.Output(), "does not read its replies"); got != 3 {
		t.Errorf("%d clients were disconnected for that", got)
	}
}

func TestTheTimeToLogInEnds(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	silent := map[protocol]*peer{}
	for _, p := range allProtocols {
		silent[p] = v.dial(t, p)
	}
	for p, c := range silent {
		expect(t, string(p), c.answer(), closed)
	}
}
