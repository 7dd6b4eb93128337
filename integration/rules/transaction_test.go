package rules_test

import (
	"strings"
	"testing"
	"time"

	"sluice/core"
	"sluice/router"
)

// expectRolledBack checks a failed commit. A protocol has one error for them all,
// and gives the reason in words.
func (b *broker) expectRolledBack(err error, reason core.Reason) {
	b.Helper()
	if err == nil || !strings.Contains(err.Error(), reason.Error()) {
		b.Fatalf("the commit: got %v, want it to fail for %q", err, reason)
	}
	if b.to != toAPI {
		reason = core.RolledBack
	}
	b.to.says.expect(b, "the commit", err, reason)
}

func TestTransactionIsInvisibleUntilItsCommitAndThenDurable(t *testing.T) {
	runTransacted(t, anyTransactor, func(b *broker, in endpoint, open func() transactor) {
		first, second := b.queue("first", nil, "t"), b.queue("second", nil, "t")
		b.enqueue(in, "1 2")
		tx := open()
		expect(b, "the delivery", tx.consume().body, "1")
		tx.post(message{to: core.Topic("t"), body: "a"})
		tx.post(message{to: core.Queue(first.name), body: "b"})
		b.publish("t", "outside")
		b.awaitHeld(in, 2, 1)
		b.expectDepth(first, 1)

		b.check(tx.commit())
		b.crash(0)
		b.drain(in, "2")
		b.drain(first, "outside a b")
		b.drain(second, "outside a")
	})
}

func TestTransactionThatDoesNotCommitLeavesNoTrace(t *testing.T) {
	post := func(to core.Destination, reason core.Reason) func(*broker, transactor) {
		return func(b *broker, tx transactor) {
			tx.post(message{to: to, body: "refused"})
			b.expectRolledBack(tx.commit(), reason)
		}
	}
	for name, end := range map[string]func(*broker, transactor){
		"rollback":         func(_ *broker, tx transactor) { tx.rollBack() },
		"loss":             func(_ *broker, tx transactor) { tx.cut() },
		"crash":            func(b *broker, _ transactor) { b.crash(0) },
		"a missing queue":  post(core.Queue("missing"), core.QueueNotFound),
		"a refusing queue": post(core.Queue("off"), core.QueueDisabled),
		"too many messages": func(b *broker, tx transactor) {
			tx.post(message{to: core.Queue("out"), body: "fits"})
			post(core.Queue("out"), core.TransactionTooLarge)(b, tx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runTransacted(t, anyTransactor, func(b *broker, in endpoint, open func() transactor) {
				b.set(profilePath, settings{"maxMsgsPerTransaction": 4})
				out := b.queue("out", nil)
				b.queue("off", settings{"ingressEnabled": false})
				b.enqueue(in, "1 2")
				tx := open()
				tx.consume()
				tx.consume()
				tx.post(message{to: core.Queue(out.name), body: "m"})
				end(b, tx)
				b.awaitHeld(in, 2, 0)
				b.expectDepth(out, 0)

				tx.cut()
				c := b.consume(in)
				for _, body := range []string{"1", "2"} {
					d := c.receive(body)
					expect(b, "redelivered", d.redelivered, true)
					d.accept()
				}
			})
		})
	}
}

func TestRollbacksCountTowardsTheRedeliveryLimit(t *testing.T) {
	runTransacted(t, anyTransactor, func(b *broker, in endpoint, open func() transactor) {
		dead := b.queue(deadQueue, nil)
		b.set(in.path(), settings{"maxRedeliveryCount": 1})
		b.enqueue(in, "poison next")
		tx := open()
		for _, redelivered := range []bool{false, true} {
			d := tx.consume()
			expect(b, "the delivery", d.body, "poison")
			expect(b, "redelivered", d.redelivered, redelivered)
			tx.rollBack()
		}
		expect(b, "the delivery", tx.consume().body, "next")
		b.check(tx.commit())
		b.expectDepth(in, 0)
		b.expectDiscards(in, router.Discards{moved(core.RedeliveryLimit): 1})
		b.drain(dead, "poison")
	})
}

func TestTransactionIsRoutedAtItsCommit(t *testing.T) {
	runTransacted(t, anyTransactor, func(b *broker, _ endpoint, open func() transactor) {
		tx := open()
		tx.post(message{to: core.Topic("t"), body: "m"})
		late := b.queue("late", nil, "t")
		b.check(tx.commit())
		b.drain(late, "m")
	})
}

func TestTransactionKeepsDeliveryTimes(t *testing.T) {
	runTransacted(t, delayingTransactor, func(b *broker, _ endpoint, open func() transactor) {
		tx := open()
		tx.post(message{to: core.Topic("t"), body: "later", delay: 10 * time.Second})
		b.pass(4 * time.Second)
		c := b.consume(b.queue("late", nil, "t"))
		b.check(tx.commit())
		c.expectHeldBackFor(6 * time.Second)
		c.accept("later")
	})
}
