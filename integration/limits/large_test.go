//go:build limits

package limits_test

import (
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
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
