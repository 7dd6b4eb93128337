package amqp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
)

func addUser(b *harness.Broker, name string, attributes harness.JSON) {
	attributes["enabled"] = true
	b.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/"+name, attributes)
}

func (p *peer) startSASL() {
	p.t.Helper()
	p.write([]byte(frame.SASLHeader))
	p.expectHeader(frame.SASLHeader)
	equal(p.t, "the offer", strings.Join(expect[*frame.SASLMechanisms](p).Mechanisms, " "), "PLAIN ANONYMOUS")
}

// expectRefusedOpen reads the open and close of a connection that never opened.
func (p *peer) expectRefusedOpen(want frame.Condition) {
	p.t.Helper()
	if expect[*frame.Open](p).Properties["amqp:connection-establishment-failed"] == nil {
		p.t.Error("the open does not say that a close follows")
	}
	p.expectClose(want)
}

func TestEveryWayToLogInLeadsToTheSameQueue(t *testing.T) {
	b := start(t, "q")
	addUser(b, "alice", harness.JSON{"password": "secret"})
	connectWith(t, b, nil).send("q", "no SASL")
	connect(t, b).send("q", "anonymous")
	c := connectWith(t, b, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("alice", "secret")})
	accept(t, c.receiver("q", nil), "no SASL", "anonymous")
	equal(t, "topic-prefix", c.conn.Properties()["topic-prefix"], "topic://")
	equal(t, "queue-prefix", c.conn.Properties()["queue-prefix"], "queue://")

	p := dial(t, b)
	p.startSASL()
	p.send(&frame.SASLInit{Mechanism: "PLAIN"})
	expect[*frame.SASLChallenge](p)
	p.send(&frame.SASLResponse{Response: []byte("alice\x00alice\x00secret")})
	equal(t, "the outcome after a challenge", expect[*frame.SASLOutcome](p).Code, frame.SASLOK)
	equal(t, "the capabilities", strings.Join(p.open(usualOpen()).OfferedCapabilities, " "), "ANONYMOUS-RELAY DELAYED_DELIVERY SHARED-SUBS "+soleConnection)
}

func TestBadCredentialsAreRefused(t *testing.T) {
	b := start(t)
	addUser(b, "alice", harness.JSON{"password": "secret"})
	b.Configure(http.MethodPatch, harness.DefaultVPN+"/clientUsernames/default", harness.JSON{"enabled": false})

	_, err := amqp.Dial(patient(t), "amqp://"+b.AMQP, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("alice", "wrong")})
	if err == nil || !strings.Contains(err.Error(), "SASL PLAIN auth failed") {
		t.Errorf("a wrong password gives %v", err)
	}
	for name, choice := range map[string]*frame.SASLInit{
		"anonymous":         {Mechanism: "ANONYMOUS"},
		"not offered":       {Mechanism: "EXTERNAL", InitialResponse: []byte("\x00alice\x00secret")},
		"malformed":         {Mechanism: "PLAIN", InitialResponse: []byte("alice\x00secret")},
		"acting as another": {Mechanism: "PLAIN", InitialResponse: []byte("bob\x00alice\x00secret")},
	} {
		p := dial(t, b)
		p.startSASL()
		p.send(choice)
		equal(t, "the outcome for "+name, expect[*frame.SASLOutcome](p).Code, frame.SASLAuth)
		p.expectEOF()
	}

	// Leaving SASL out is no way around it.
	p := dial(t, b)
	p.write(usualOpen().Append([]byte(frame.AMQPHeader), 0))
	p.expectHeader(frame.AMQPHeader)
	p.expectRefusedOpen(frame.UnauthorizedAccess)
}

func TestClientOfAFullVPNIsToldWhy(t *testing.T) {
	b := start(t)
	b.Configure(http.MethodPatch, harness.DefaultVPN, harness.JSON{"maxConnectionCount": 1})
	connect(t, b)
	p := dial(t, b)
	p.startSASL()
	p.send(&frame.SASLInit{Mechanism: "ANONYMOUS"})
	expect[*frame.SASLOutcome](p)
	p.write(usualOpen().Append([]byte(frame.AMQPHeader), 0))
	p.expectHeader(frame.AMQPHeader)
	p.expectRefusedOpen(frame.ResourceLimitExceeded)
}

func TestDisablingAUsernameClosesItsConnection(t *testing.T) {
	b := start(t)
	p := open(t, b)
	b.Configure(http.MethodPatch, harness.DefaultVPN+"/clientUsernames/default", harness.JSON{"enabled": false})
	p.expectClose(frame.UnauthorizedAccess)
}

func TestWholeConversationMayBePipelined(t *testing.T) {
	b := start(t, "q")
	p := dial(t, b)
	all := (&frame.SASLInit{Mechanism: "ANONYMOUS"}).Append([]byte(frame.SASLHeader), 0)
	all = append(all, frame.AMQPHeader...)
	for _, body := range []frame.Body{usualOpen(), &frame.Begin{}, sending(0, "q"), p.message(0, "early"), &frame.Close{}} {
		all = body.Append(all, 0)
	}
	p.write(all)

	p.expectHeader(frame.SASLHeader)
	equal(t, "the outcome", skipTo[*frame.SASLOutcome](p).Code, frame.SASLOK)
	p.expectHeader(frame.AMQPHeader)
	p.expectAccepted(0, 1)
	equal(t, "the close", *expect[*frame.Close](p), frame.Close{})
	p.expectEOF()
	equal(t, "the depth", b.Depth("q"), 1)
}

func TestEachSideNumbersItsOwnChannelsAndHandles(t *testing.T) {
	b := start(t, "q")
	connect(t, b).send("q", "m")
	p, ours := dial(t, b), usualOpen()
	ours.ChannelMax = 0
	p.open(ours)
	p.channel = 7
	p.send(&frame.Begin{IncomingWindow: 10, HandleMax: 0}, receiving(99, "q"), p.credit(99, 0, 1))
	equal(t, "remote-channel", expect[*frame.Begin](p).RemoteChannel, frame.Some[uint16](7))
	equal(t, "the broker's handle", expect[*frame.Attach](p).Handle, 0)
	equal(t, "the transfer's handle", expect[*frame.Transfer](p).Handle, 0)

	p.send(receiving(100, "q"))
	p.wantError(expect[*frame.End](p).Error, frame.ResourceLimitExceeded)
	p.channel = 8
	p.send(&frame.Begin{})
	p.expectClose(frame.ResourceLimitExceeded)
}

// The exact times are checked in package amqp, which has a fake clock.
func TestHeartbeatsGoOnWhileDeliveriesAreHeldBack(t *testing.T) {
	b := start(t, "q")
	connect(t, b).send("q", "m")
	p, ours := dial(t, b), usualOpen()
	ours.IdleTimeoutMillis = 100
	equal(t, "the broker's idle-time-out", p.open(ours).IdleTimeoutMillis, 30_000)
	p.window = 0
	p.send(&frame.Begin{HandleMax: 1}, receiving(0, "q"), p.credit(0, 0, 1))
	skipTo[*frame.Attach](p)
	for range 3 {
		equal(t, "the frame", p.next(), nil)
		p.write(frame.AppendEmpty(nil))
	}
	p.window = 1
	p.send(p.sessionFlow())
	equal(t, "the body", bodyOf(t, skipTo[*frame.Transfer](p).Payload), "m")
}
