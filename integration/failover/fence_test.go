package failover_test

import (
	"errors"
	"os"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// The old leader is frozen while the client id connects to the new one, and cut off
// when it wakes, so for a moment it believes that it leads and has the session.
func TestOneClientIDOnTwoNodesHasOneSession(t *testing.T) {
	t.Parallel()
	g := harness.StartGroup(t, harness.GroupOptions{Proxied: true})
	old := g.Leader()
	old.CreateQueue("q", nil, "out")
	stale := harness.DialMQTT(t, old, "twin")
	stale.Subscribe("in", 1)

	old.Pause()
	g.Isolate(old)
	next := g.Leader()
	owner := harness.DialMQTT(t, next, "twin")
	if !owner.Resumed {
		t.Fatal("the session is lost")
	}
	publish(t, next, client.Topic("in"), "for the owner")
	owner.Receive("for the owner")

	stale.Publish(1, 1, false, "out", "from the stale connection")
	harness.SendMQTT(stale, packets.Unsubscribe, func(p *packets.UnsubscribePacket) { p.MessageID, p.Topics = 2, []string{"in"} })
	old.Resume()
	if p, err := packets.ReadPacket(stale); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, %v; want the end of the connection", p, err)
	}

	g.Mend()
	g.Whole()
	owner.Publish(1, 1, false, "out", "from the owner")
	harness.ExpectMQTT[*packets.PubackPacket](owner)
	publish(t, next, client.Topic("in"), "still subscribed")
	owner.Receive("still subscribed")
	holds(t, next, "q", "from the owner")
	agree(t, g)
}
