package rules_test

import (
	"testing"

	"sluice/core"
	"sluice/integration/harness"
)

func TestFullDiskRefusesPublishersAndServesConsumersAcrossACrash(t *testing.T) {
	scenario := func(b *broker) {
		q := b.queue("q", nil, "t")
		b.publish("t", "1 2 3")
		b.disk.Leave(0)
		for range 2 {
			b.crash(0)
			b.expectRefused(message{to: core.Topic("t"), body: "refused"}, core.DiskFull)
		}
		b.drain(q, "1 2 3")
		b.disk.Leave(1 << 30)
		harness.Eventually(b, "the disk has room", func() bool { return !b.store.DiskFull() })
		b.publish("t", "4")
		b.expectDepth(q, 1)
	}
	t.Run("publishers", func(t *testing.T) { run(t, anyPublisher, oneConsumer, scenario) })
	t.Run("consumers", func(t *testing.T) { run(t, onePublisher, anyConsumer[1:], scenario) })
}
