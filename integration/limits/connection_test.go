package limits_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"sluice/integration/harness"
	amqpframe "sluice/protocols/amqp/frame"
	"sluice/protocols/mqtt/packet"
	"sluice/translate/mqttprop"
)

func TestAHugeClaimBeforeLoginIsRefusedUnread(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	each(t, answers{
		mqtt: closed, amqp: "close|framing-error|limit of 20480", smf: "Message Too Large|over 8192", rest: "413|the limit is 30000000",
	}, func(t *testing.T, p protocol, want string) {
		c := v.dial(t, p)
		c.write(c.claimLogin(256_000_000))
		expect(t, "the claim", c.answer(), want)
	})
	c := v.dial(t, rest)
	c.write([]byte("POST /t HTTP/1.1\r\nHost: localhost\r\nLong: " + strings.Repeat("x", 140*kib)))
	expect(t, "a long head", c.answer(), "431")
}

func TestAHugeClaimAfterLoginIsRefusedUnread(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	direct := v.dial(t, rest)
	direct.write(bytes.Replace(direct.claim(65*mib), []byte("Host:"), []byte("Solace-Delivery-Mode: Direct\r\nHost:"), 1))
	expect(t, "REST", direct.answer(), "413|the limit is 67108864")
	each(t, answers{
		mqtt: "DISCONNECT 0x95|67108864", amqp: "close|framing-error|limit of 262144", smf: "Message Too Large|over 67108864",
	}, func(t *testing.T, p protocol, want string) {
		c := v.connect(t, p)
		c.write(c.claim(65 * mib))
		expect(t, "the claim", c.answer(), want)
	})
}

func TestMQTTAnnouncesItsRealLimit(t *testing.T) {
	t.Parallel()
	c := start(t, nil, nil).dial(t, mqtt)
	c.write(c.must((&packet.Connect{Peer: packet.Peer{Version: packet.V5}, ClientID: "c", ReceiveMaximum: 1}).Append(nil)))
	connack := c.must(c.read(int(c.must(c.read(2))[1])))
	if !bytes.Contains(connack, mqttprop.AppendInt(nil, mqttprop.MaximumPacketSize, 64*mib)) {
		t.Errorf("the CONNACK is % x", connack)
	}
	c.write(c.claim(64*mib - packet.MaxHeaderSize + 1))
	expect(t, "one byte more", c.answer(), "DISCONNECT 0x95")
}

func TestAClaimWithinTheLimitCostsOnlyWhatArrives(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	for _, p := range allProtocols {
		v.connect(t, p).sendPart(len(filler))
	}
	harness.Eventually(t, "the parts have arrived", func() bool { return v.buffered() > 4*len(filler) })
	if got := v.buffered(); got > 2*mib {
		t.Errorf("four parts of 128 KiB take %d bytes", got)
	}
}

func TestSilentConnectionsMakeWayForALogin(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil, "--memory-limit", "64Mi")
	const places = 128
	loggedIn, oldest := v.connect(t, mqtt), v.dial(t, amqp)
	oldest.write([]byte(amqpframe.SASLHeader))
	oldest.must(oldest.read(amqpframe.HeaderBytes)) // so it has its place before the others
	for i := range places {
		v.dial(t, allProtocols[i%len(allProtocols)])
	}
	// At the end of its time to log in, it would be told so in an outcome.
	expect(t, "the oldest", oldest.answer(), closed)
	expect(t, "one who has logged in", loggedIn.subscribe("t", false), "")
	for _, p := range allProtocols {
		expect(t, "a newcomer over "+string(p), v.dial(t, p).login(), "")
	}
}

func TestConnectionsOfAVPN(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxConnectionCount": 1}, nil)
	v.connect(t, mqtt)
	const why = "|too many connections: the message VPN allows 1"
	each(t, answers{
		mqtt: "CONNACK 0x97" + why, amqp: "close|resource-limit-exceeded" + why, smf: "503" + why, rest: "503" + why,
	}, func(t *testing.T, p protocol, want string) { expect(t, "one more", v.dial(t, p).login(), want) })
}

func TestMQTTSessions(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxMqttSessionCount": 2}, nil)
	for _, id := range []string{"a", "b"} {
		c := v.dial(t, mqtt)
		expect(t, id, c.mqttLogin(id, 3600), "")
		c.close()
	}
	expect(t, "a third", v.dial(t, mqtt).login(), "CONNACK 0x97|too many sessions: the message VPN allows 2")
	v.configure(http.MethodPatch, "", harness.JSON{"maxMqttSessionCount": 1})
	v.broker.Crash()
	for _, id := range []string{"a", "b"} {
		expect(t, "resuming above a lowered limit", v.dial(t, mqtt).mqttLogin(id, 3600), "")
	}
}
