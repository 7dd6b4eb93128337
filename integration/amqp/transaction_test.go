package amqp_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

func TestCommitAppliesPostingsAndOutcomesTogether(t *testing.T) {
	b := start(t, "in", "out")
	c := connect(t, b)
	c.send("in", "accepted", "released")
	p := controller(t, b, "out")
	p.take("in", "accepted", "released")
	id, other := p.declare(), p.declare()
	p.post(id, "first")
	p.post(other, "never")
	presettled := p.posting(id, "second")
	presettled.Settled = true
	p.send(presettled, settle(0, 0, within(id, accepted)), settle(1, 1, within(id, released)))
	p.closeLink(1) // which leaves its outcomes with the transaction
	equal(t, "the depths before", [2]int{b.Depth("in"), b.Depth("out")}, [2]int{2, 0})

	// Qpid JMS does not wait between the two.
	p.send(p.discharge(id, false), p.control(amqptype.Declare))
	equal(t, "the first outcome", expect[*frame.Disposition](p).State, accepted)
	equal(t, "the second outcome", expect[*frame.Disposition](p).State.Code, amqptype.Declared)
	equal(t, "the depths after", [2]int{b.Depth("in"), b.Depth("out")}, [2]int{1, 2})
	accept(t, c.receiver("out", nil), "first", "second")
	wantHistory(t, receive(t, c.receiver("in", nil), "released"), false, 0)
}

func TestEveryOtherEndOfATransactionRollsItBack(t *testing.T) {
	b := start(t, "in", "out")
	c := connect(t, b)
	for name, end := range map[string]func(p *peer, id string){
		"rollback":       func(p *peer, id string) { p.rollBack(id); p.closeLink(1) },
		"closing detach": func(p *peer, _ string) { p.closeLink(controlHandle); p.closeLink(1) },
		"end":            func(p *peer, _ string) { p.send(&frame.End{}); expect[*frame.End](p) },
		"close":          func(p *peer, _ string) { p.send(&frame.Close{}); expect[*frame.Close](p) },
		"loss":           func(p *peer, _ string) { p.vanish() },
		"discharge amid a message": func(p *peer, id string) {
			half := p.posting(id, "half")
			half.More = true
			p.send(half, p.discharge(id, false))
			p.wantError(expect[*frame.Detach](p).Error, frame.TransactionRollback)
			p.closeLink(1)
		},
		"pre-settled discharge": func(p *peer, id string) {
			discharge := p.discharge(id, false)
			discharge.Settled = true
			p.send(discharge)
			p.wantError(expect[*frame.Detach](p).Error, frame.NotAllowed)
			p.closeLink(1)
		},
	} {
		t.Log(name)
		c.send("in", "consumed", "prefetched")
		p := controller(t, b, "out")
		p.take("in", "consumed", "prefetched")
		id := p.declare()
		p.post(id, "m")
		p.send(settle(0, 0, within(id, accepted)))
		end(p, id)

		r := c.receiver("in", nil)
		for _, body := range []string{"consumed", "prefetched"} {
			m := receive(t, r, body)
			wantHistory(t, m, false, 1)
			harness.Check(t, r.AcceptMessage(patient(t), m))
		}
		harness.Check(t, r.Close(patient(t)))
		equal(t, "the number posted", b.Depth("out"), 0)
	}
}

// Proton leaves a delivery unsettled until the discharge, and releases it after a rollback.
func TestBrokerSettlesATransactionalOutcomeThatTheClientDoesNot(t *testing.T) {
	b := start(t, "q")
	connect(t, b).send("q", "m")
	p := controller(t, b, "q")
	p.take("q", "m")
	for delivery := range uint32(2) {
		id := p.declare()
		d := frame.Disposition{Role: frame.Receiver, First: delivery, Last: delivery, State: within(id, accepted)}
		p.send(&d)
		d.Role, d.Settled = frame.Sender, true
		equal(t, "the answer", *expect[*frame.Disposition](p), d)
		if delivery == 1 {
			p.commit(id)
			break
		}
		p.rollBack(id)
		p.send(settle(0, 0, released), p.credit(1, 1, 1))
		p.expectMessages("m")
	}
	equal(t, "the depth", b.Depth("q"), 0)
}

func TestTransactionSpansTheSessionsOfItsConnectionOnly(t *testing.T) {
	b := start(t, "q")
	p, stranger := controller(t, b, "q"), controller(t, b, "q")
	id := p.declare()
	stranger.wantError(stranger.outcomeOf(stranger.posting(id, "foreign")).Error, frame.TransactionUnknownID)
	stranger.wantError(stranger.outcomeOf(stranger.discharge(id, false)).Error, frame.TransactionUnknownID)

	p.channel = 1
	p.begin()
	link := sending(0, "q")
	link.Name = "another"
	p.attach(link)
	p.post(id, "m")
	p.send(&frame.End{})
	expect[*frame.End](p)
	p.channel = 0
	p.commit(id)
	equal(t, "the depth", b.Depth("q"), 1)
}

func TestRefusedMessageFailsTheCommit(t *testing.T) {
	b := start(t, "q", "in")
	b.CreateQueue("off", harness.JSON{"ingressEnabled": false})
	connect(t, b).send("in", "consumed")
	to := func(address string) []byte {
		return encode(t, &amqp.Message{Properties: &amqp.MessageProperties{To: &address}, Value: "m"})
	}
	for name, refused := range map[string][]byte{"malformed": []byte("not sections"), "no queue": to("missing"), "disabled": to("off")} {
		for _, settled := range []bool{false, true} {
			t.Log(name, settled)
			p := controller(t, b, "")
			p.take("in", "consumed")
			id := p.declare()
			p.send(settle(0, 0, within(id, accepted)))
			for _, payload := range [][]byte{to("q"), refused, to("q")} {
				m := p.delivery(0, payload)
				if m.State, m.Settled = within(id, frame.State{}), settled; settled {
					p.send(m)
				} else {
					equal(t, "the outcome's transaction", p.outcomeOf(m).TxnID, id)
				}
			}
			p.wantError(p.outcomeOf(p.discharge(id, false)).Error, frame.TransactionRollback)
			p.commit(p.declare())
			p.closeLink(1)
			equal(t, "the depths", [2]int{b.Depth("in"), b.Depth("q")}, [2]int{1, 0})
		}
	}
}

func TestCoordinatorNamesWhatItRefuses(t *testing.T) {
	b := start(t, "q")
	b.Configure(http.MethodPatch, profilePath, harness.JSON{"maxTransactedSessionCount": 1, "maxMsgsPerTransaction": 1})
	connect(t, b).send("q", "m")
	p := controller(t, b, "q")
	refused := func(m *frame.Transfer, want frame.Condition) {
		t.Helper()
		p.wantError(p.outcomeOf(m).Error, want)
	}
	id := p.declare()
	refused(p.control(amqptype.Declare), frame.ResourceLimitExceeded)
	refused(p.control(amqptype.Declare, amqptype.AppendBinary(nil, "global")...), frame.NotImplemented)
	refused(p.control(amqptype.Discharge), frame.DecodeError)
	refused(p.message(controlHandle, "m"), frame.DecodeError)
	p.post(id, "fits")
	refused(p.posting(id, "too many"), frame.ResourceLimitExceeded)
	refused(p.discharge(id, false), frame.TransactionRollback)
	refused(p.discharge(id, true), frame.TransactionUnknownID)
	refused(p.posting(id, "late"), frame.TransactionUnknownID)

	p.attach(receiving(1, "q"))
	acquire := p.credit(1, 0, 1)
	acquire.Properties = frame.Fields{"txn-id": amqptype.AppendBinary(nil, p.declare())}
	p.send(acquire)
	p.wantError(expect[*frame.Detach](p).Error, frame.NotImplemented)

	p = open(t, b)
	p.attach(controlling("amqp:accepted:list"))
	p.send(p.discharge(id, false))
	p.wantError(expect[*frame.Detach](p).Error, frame.TransactionUnknownID)
	p.take("q", "m")
	p.send(settle(0, 0, within(id, accepted)))
	p.wantError(expect[*frame.End](p).Error, frame.TransactionUnknownID)
	equal(t, "the depth", b.Depth("q"), 1)

	b.Configure(http.MethodPatch, profilePath, harness.JSON{"allowTransactedSessionsEnabled": false})
	p = controller(t, b, "q")
	refused(p.control(amqptype.Declare), frame.UnauthorizedAccess)
}

func TestCommitOutlivesTheSubscriptionThatItConsumedFrom(t *testing.T) {
	b := start(t, "q")
	p := controller(t, b, "q")
	p.attach(receiving(1, "topic://t"))
	connect(t, b).send("topic://t", "m")
	p.send(p.credit(1, 0, 1))
	p.expectMessages("m")
	id := p.declare()
	p.post(id, "reply")
	p.send(settle(0, 0, within(id, accepted)))
	p.closeLink(1)
	p.commit(id)
	equal(t, "the depth", b.Depth("q"), 1)
}

// Each transaction consumes one message and posts a batch. All the commits are
// written at once, so the kill falls among them.
func TestKillAmidCommitsLeavesAllOfEachOrNone(t *testing.T) {
	const transactions, batch = 60, 5
	b := start(t)
	b.Configure(http.MethodPatch, profilePath, harness.JSON{"maxTransactedSessionCount": transactions})
	for _, answered := range []int{0, 1, transactions / 2} {
		in, out := "in"+strconv.Itoa(answered), "out"+strconv.Itoa(answered)
		b.CreateQueue(in, nil)
		b.CreateQueue(out, nil)
		bodies := numbered(transactions)
		connect(t, b).send(in, bodies...)
		p := controller(t, b, out)
		p.take(in, bodies...)
		var ids []string
		for i, body := range bodies {
			id := p.declare()
			for range batch {
				p.post(id, body)
			}
			p.send(settle(uint32(i), uint32(i), within(id, accepted)))
			ids = append(ids, id)
		}
		for _, id := range ids[:answered] {
			p.commit(id)
		}
		var commits []frame.Body
		for _, id := range ids[answered : transactions-1] {
			commits = append(commits, p.discharge(id, false))
		}
		p.send(commits...)
		if answered > 0 {
			harness.Eventually(t, "another commit is applied", func() bool { return b.Depth(in) < transactions-answered })
		}
		b.Crash()

		committed := transactions - b.Depth(in)
		if t.Logf("%d were committed", committed); committed < answered || committed == transactions {
			t.Fatalf("%d were committed; %d were answered, and the last never asked for", committed, answered)
		}
		equal(t, "the number posted", b.Depth(out), committed*batch)
		c := connect(t, b)
		accept(t, c.receiver(in, &amqp.ReceiverOptions{Credit: 100}), bodies[committed:]...)
		r := c.receiver(out, &amqp.ReceiverOptions{Credit: transactions * batch})
		for i := range committed * batch {
			receive(t, r, bodies[i/batch])
		}
	}
}
