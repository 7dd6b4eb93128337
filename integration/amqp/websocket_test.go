package amqp_test

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
)

func TestWebSocketCarriesTheSameConversation(t *testing.T) {
	b := start(t, "q")
	for want, offered := range map[string][]string{"amqp": {"binary", "AMQPWSB10", "amqp"}, "AMQPWSB10": {"AMQPWSB10"}, "binary": {"binary"}} {
		overTCP, link := openAs(t, b, "app"), receiving(0, "q")
		overTCP.attach(link)
		ws, _, err := websocket.Dial(patient(t), "ws://"+b.AMQPWebSocket, &websocket.DialOptions{Subprotocols: offered}) //nolint:bodyclose // the library closes it
		harness.Check(t, err)
		equal(t, "the subprotocol", ws.Subprotocol(), want)
		opts := &amqp.ConnOptions{ContainerID: "app", SASLType: amqp.SASLTypeAnonymous()}
		conn, err := amqp.NewConn(patient(t), websocket.NetConn(patient(t), ws, websocket.MessageBinary), opts)
		harness.Check(t, err)
		session, err := conn.NewSession(patient(t), nil)
		harness.Check(t, err)

		c, large := &client{t, conn, session}, strings.Repeat("x", 1<<20)
		r := c.receiver("q", &amqp.ReceiverOptions{Name: link.Name})
		overTCP.wantError(expect[*frame.Detach](overTCP).Error, frame.Stolen)
		c.send("q", large)
		accept(t, r, large)
		harness.Check(t, r.Close(patient(t)))
		_ = conn.Close() // either side may end the WebSocket first
	}
}
