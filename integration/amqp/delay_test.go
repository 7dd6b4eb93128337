package amqp_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
)

func TestDelayedMessageWaitsForItsTimeEvenAcrossAKill(t *testing.T) {
	b := start(t, "q")
	s, due := connect(t, b).sender("q", nil), time.Now().Add(300*time.Millisecond).Truncate(time.Millisecond)
	for body, annotations := range map[string]amqp.Annotations{
		"time":     {"x-opt-delivery-time": due.UnixMilli()},
		"delay":    {"x-opt-delivery-delay": uint32(300)},
		"tomorrow": {"x-opt-delivery-time": due.Add(24 * time.Hour)},
	} {
		m := durable(body)
		m.Annotations = annotations
		harness.Check(t, s.Send(patient(t), m, nil))
	}
	b.Crash()

	c := connect(t, b)
	r := c.receiver("q", nil)
	for range 2 {
		m, err := r.Receive(patient(t), nil)
		harness.Check(t, err)
		if body := string(m.GetData()); body == "tomorrow" || time.Now().Before(due) {
			t.Fatalf("%q came early", body)
		}
		harness.Check(t, r.AcceptMessage(patient(t), m))
	}
	c.send("q", "not held up")
	accept(t, r, "not held up")
	waitForDepth(t, b, "q", 1)
}
