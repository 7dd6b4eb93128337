package smf_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/frame"
)

const toQ, toMissing = "#P2P/QUE/q", "#P2P/QUE/missing"

func guaranteed(flow frame.Optional[uint32], id uint64, topic, body string) []byte {
	return (&frame.TrMsg{Flags: frame.Assured, FlowID: flow, MsgID: frame.Some(id), TopicString: topic}).Append(nil, []byte(body))
}

// A flow is a publisher's.
type flow struct {
	*peer
	opened *frame.AssuredCtrl
}

func (p *peer) open(request frame.AssuredCtrl) flow {
	p.s.Helper()
	return flow{p, p.Must(request)}
}

func (p *peer) openFlow() flow {
	p.s.Helper()
	return p.open(frame.AssuredCtrl{Type: frame.OpenFlow})
}

func (f flow) publish(id uint64, topic, body string) {
	f.Send(guaranteed(f.opened.FlowID, id, topic, body))
}

// store publishes the space-separated bodies from that id on, and waits for each one's ack.
func (f flow) store(id uint64, topic, bodies string) {
	f.s.Helper()
	for body := range strings.FieldsSeq(bodies) {
		f.publish(id, topic, body)
		f.hears(fmt.Sprint("ack ", id))
		id++
	}
}

func (f flow) resumption(acked, sent uint64) frame.AssuredCtrl {
	return frame.AssuredCtrl{Type: frame.OpenFlow, FlowName: f.opened.FlowName, LastMsgIDAcked: frame.Some(acked), LastMsgIDSent: frame.Some(sent)}
}

// outcomes reads acks, however they are batched, until that id's. It returns the nacks.
func (p *peer) outcomes(last uint64) string {
	p.s.Helper()
	var nacks []string
	for acked := uint64(0); acked < last; {
		f := p.Next()
		if id := f.Control.LastMsgIDAcked.Value; f.Control.Type != frame.ClientAck || id <= acked {
			p.s.Fatalf("got %q after ack %d", describe(f), acked)
		}
		if acked = f.Control.LastMsgIDAcked.Value; f.Response.Failed() {
			nacks = append(nacks, describe(f))
		}
	}
	return strings.Join(nacks, ", ")
}

func beginWithQueue(t *testing.T) scene {
	s := begin(t)
	s.broker.CreateQueue("q", nil)
	return s
}

func TestResumeAfterACrashRepeatsEachOutcomeAndStoresNothingTwice(t *testing.T) {
	s := beginWithQueue(t)
	f := s.connect().openFlow()
	expect(s, "the default window", f.opened.Window.Value, 50)
	topics := []string{toQ, toMissing, toQ, "", toQ}
	for i, topic := range topics {
		f.publish(uint64(i+1), topic, fmt.Sprint(i+1))
	}
	const nacks = "ack 2: Queue Not Found, ack 4: Invalid Topic"
	expect(s, "the nacks", f.outcomes(5), nacks)

	s.broker.CreateQueue("missing", nil)
	s.broker.Crash()
	f = s.connect().open(f.resumption(1, 6))
	expect(s, "the last id received", f.opened.LastMsgIDReceived.Value, 5)
	expect(s, "the repeated nacks", f.outcomes(5), nacks)
	for i, topic := range topics {
		f.publish(uint64(i+1), topic, "again")
	}
	f.publish(6, toQ, "6")
	expect(s, "the nacks of the duplicates", f.outcomes(6), nacks)
	s.holds("q", "1 3 5 6")
	s.holds("missing", "")
}

func TestGapIsAnsweredWithOneRequestToResend(t *testing.T) {
	s := beginWithQueue(t)
	f := s.connect().openFlow()
	f.store(1, toQ, "a")
	f.publish(3, toQ, "early")
	f.publish(4, toQ, "early")
	f.hearsOnly("resend after 1")
	f.store(2, toQ, "b c")
	s.holds("q", "a b c")
}

func TestResumeFencesTheOldConnection(t *testing.T) {
	s := beginWithQueue(t)
	old := s.connect().openFlow()
	old.store(1, toQ, "a")
	resumed := s.connect().open(old.resumption(1, 2))
	old.publish(2, toQ, "late")
	old.hears("end: Unknown Flow")
	resumed.store(2, toQ, "b")
	s.holds("q", "a b")
}

func TestFlowIsResumedOnlyByItsUsernameWithIDsThatFitAndUntilItIsClosed(t *testing.T) {
	s := beginWithQueue(t)
	s.broker.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/other", harness.JSON{"enabled": true})
	f := s.connect().openFlow()
	f.store(1, toQ, "a b")
	s.tcp().as(frame.ClientCtrl{}, "other").refused(f.resumption(2, 2), frame.UnknownFlowName)
	f.store(3, toQ, "c")

	p := s.connect()
	p.refused(f.resumption(4, 4), frame.UnknownFlowName)
	p.refused(f.resumption(2, 2), frame.UnknownFlowName)
	resumed := p.open(f.resumption(3, 3))
	resumed.publish(4, toQ, "d")
	p.Must(frame.AssuredCtrl{Type: frame.CloseFlow, FlowID: resumed.opened.FlowID})
	p.hearsOnly("ack 4")
	p.refused(f.resumption(4, 4), frame.UnknownFlowName)
}

func TestMalformedGuaranteedMessageIsNackedForGood(t *testing.T) {
	s := beginWithQueue(t)
	f := s.connect().openFlow()
	f.publish(1, toQ, "a")
	f.publish(2, toQ, string(nested(33)))
	expect(s, "the nacks", f.outcomes(2), "ack 2: Bad Request")
	f.isClosed()

	f = s.connect().open(f.resumption(0, 2))
	f.hears("ack 2: Bad Request")
	f.publish(3, toQ, strings.Repeat("x", 30_000_001))
	f.hears("ack 3: Message Too Large")
	f.store(4, toQ, "b")
	s.holds("q", "a b")
}

func TestProfileLimitsPublisherFlows(t *testing.T) {
	s := begin(t)
	s.broker.Configure(http.MethodPatch, profilePath, harness.JSON{"maxIngressFlowCount": 1})
	f := s.connect().openFlow()
	f.refused(frame.AssuredCtrl{Type: frame.OpenFlow}, frame.LimitExceeded)
	f.Must(frame.AssuredCtrl{Type: frame.CloseFlow, FlowID: f.opened.FlowID})
	f.openFlow()
}
