package smf_test

import (
	"net/http"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/frame"
)

// A binding is a consumer's flow.
type binding struct {
	*peer
	bound *frame.AssuredCtrl
}

func (p *peer) bind(request frame.AssuredCtrl) binding {
	p.s.Helper()
	request.Type = frame.Bind
	return binding{p, p.Must(request)}
}

func (b binding) settle(first, last uint64, outcome frame.Outcome) {
	b.Ack(frame.AssuredCtrl{FlowID: b.bound.FlowID, AppAcks: []frame.AppAck{{First: first, Last: last, Outcome: outcome}}})
}

func (b binding) received(id uint64) {
	b.Ack(frame.AssuredCtrl{FlowID: b.bound.FlowID, LastMsgIDAcked: frame.Some(id)})
}

func (b binding) unbind(linger bool) {
	b.s.Helper()
	b.Must(frame.AssuredCtrl{Type: frame.Unbind, FlowID: b.bound.FlowID, Linger: linger})
}

func TestTransportAckOnlyFreesTheWindowAndAppAckOnlyRemoves(t *testing.T) {
	s := beginWithQueue(t)
	s.connect().openFlow().store(1, toQ, "a b c d")
	b := s.connect().bind(frame.AssuredCtrl{QueueName: "q", Window: frame.Some[uint8](0)})
	b.hearsOnly()
	b.Ack(frame.AssuredCtrl{FlowID: b.bound.FlowID, TransportWindow: frame.Some[uint32](2)})
	b.hearsOnly("a", "b")
	b.settle(2, 2, frame.Accepted)
	b.settle(2, 9, frame.Rejected) // of which none is unsettled
	b.hearsOnly()
	b.received(1)
	b.hearsOnly("c")
	b.unbind(false)
	s.broker.Crash()
	s.holds("q", "a c d")
}

func TestOnlyAFailureCountsTowardARedelivery(t *testing.T) {
	s := beginWithQueue(t)
	s.connect().openFlow().store(1, toQ, "a")
	b := s.connect().bind(frame.AssuredCtrl{QueueName: "q"})
	b.hears("a")
	b.settle(1, 1, frame.Failed)
	b.hears("a again after 1")
	b.settle(2, 2, frame.Released)
	b.hears("a again after 1")
	b.unbind(false)
	b = b.bind(frame.AssuredCtrl{QueueName: "q"})
	b.hears("a again after 1")
	b.settle(1, 1, 4)
	b.hearsOnly("end: Bad Request")
	s.holds("q", "a")
}

func TestStandbyIsToldBeforeItsFirstDeliveryAndBothWhenTheQueueGoes(t *testing.T) {
	s := beginWithQueue(t)
	s.connect().openFlow().store(1, toQ, "a")
	request := frame.AssuredCtrl{QueueName: "q", WantFlowChange: true}
	first := s.connect().bind(request)
	second, third := s.connect().bind(request), s.connect().bind(request)
	expect(s, "active", [2]bool{first.bound.ActiveFlow.Value, second.bound.ActiveFlow.Value}, [2]bool{true, false})
	first.hears("a")
	s.ok(first.Close())
	second.hears("active true", "a again after 1")
	s.broker.Configure(http.MethodPatch, harness.QueuePath("q"), harness.JSON{"egressEnabled": false})
	second.hearsOnly("end: Queue Shutdown")
	third.hearsOnly("end: Queue Shutdown")
}

func TestBrowserDeletesWhatItAcceptsIfItMayConsume(t *testing.T) {
	s := beginWithQueue(t)
	s.connect().openFlow().store(1, toQ, "a b c")
	browse := frame.AssuredCtrl{QueueName: "q", FlowType: frame.Browser}
	b := s.connect().bind(browse)
	b.hears("a", "b", "c")
	b.settle(1, 1, frame.Rejected)
	b.settle(2, 2, frame.Accepted)
	b.unbind(false)

	s.broker.Configure(http.MethodPatch, harness.QueuePath("q"), harness.JSON{"permission": "read-only"})
	b = b.bind(browse)
	b.hears("a", "c")
	b.settle(1, 1, frame.Accepted)
	b.hears("end: Permission Not Allowed")
	s.holds("q", "a c")
}

func TestTemporaryEndpointLingersOnlyIfAsked(t *testing.T) {
	s := begin(t)
	publisher := s.connect().openFlow()
	request := frame.AssuredCtrl{Durability: frame.Temporary, TopicName: "t"}
	b := s.connect().bind(request)
	request.TopicEndpointName = b.bound.TopicEndpointName
	b.unbind(true)
	publisher.store(1, "t", "kept")
	b = s.connect().bind(request)
	b.hears("kept")
	b.unbind(false)
	b.refused(frame.AssuredCtrl{Type: frame.Bind, TopicEndpointName: request.TopicEndpointName, TopicName: "t"}, frame.UnknownQueue)
}

func TestNoLocalTopicEndpointKnowsItsClientByName(t *testing.T) {
	s := begin(t)
	p := s.tcp().as(frame.ClientCtrl{ClientName: "me"}, "")
	p.Must(frame.AssuredCtrl{Type: frame.Create, TopicEndpointName: "te"})
	request := frame.AssuredCtrl{TopicEndpointName: "te", TopicName: "t", NoLocal: true}
	b, own := p.bind(request), p.openFlow()
	own.store(1, "t", "bound")
	b.unbind(false)
	own.store(2, "t", "away")
	s.connect().openFlow().store(1, "t", "foreign")
	p.bind(request).hearsOnly("foreign")
}

func TestCreateSetsTheQueuesAttributes(t *testing.T) {
	s := begin(t)
	p := s.connect()
	create := frame.AssuredCtrl{
		Type: frame.Create, QueueName: "q", AccessType: frame.NonExclusive, OthersPermission: frame.Some(frame.PermissionModifyTopic),
		QuotaMB: frame.Some[uint32](7), MaxMessageSize: frame.Some[uint32](1000), RespectTTL: frame.Some(true),
		Behaviour: frame.NotifySenderOff, MaxRedelivery: frame.Some[uint8](3),
	}
	p.Must(create)
	p.refused(create, frame.AlreadyExists)
	got := s.broker.Monitor(harness.QueuePath("q"))["data"].(harness.JSON)
	for name, want := range (harness.JSON{
		"accessType": "non-exclusive", "permission": "modify-topic", "maxMsgSpoolUsage": 7.0, "maxMsgSize": 1000.0,
		"respectTtlEnabled": true, "rejectMsgToSenderOnDiscardBehavior": "never", "maxRedeliveryCount": 3.0,
	}) {
		expect(s, name, got[name], want)
	}
	b := s.connect().bind(frame.AssuredCtrl{QueueName: "q"})
	p.Must(frame.AssuredCtrl{Type: frame.Delete, QueueName: "q"})
	b.hears("end: Unknown Queue")
}
