package admin_test

import (
	"maps"
	"net"
	"net/http"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"sluice/core/config"
	"sluice/integration/harness"
)

func TestEveryEndpointAttributeChangesWhileRunningAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	shared := object{
		"ingressEnabled": true, "egressEnabled": true, "accessType": "non-exclusive", "owner": "ann", "permission": "delete",
		"maxMsgSize": 11.0, "maxBindCount": 12.0, "maxDeliveredUnackedMsgsPerFlow": 13.0,
		"respectTtlEnabled": true, "maxTtl": 14.0, "redeliveryEnabled": false, "maxRedeliveryCount": 15.0,
		"deadMsgQueue": "dead", "respectDmqEligibleEnabled": false, "rejectMsgToSenderOnDiscardBehavior": "always",
		"deliveryDelay": 16.0, "redeliveryDelayEnabled": true, "redeliveryDelayInitialInterval": 17.0,
		"redeliveryDelayMaxInterval": 18.0, "redeliveryDelayMultiplier": 119.0, "respectMsgPriorityEnabled": true,
		"rejectLowPriorityMsgEnabled": true, "rejectLowPriorityMsgLimit": 20.0, "clusteredEnabled": false,
	}
	changes := map[*config.Kind]object{
		config.Queue:         {"maxMsgSpoolUsage": 21.0, "partitionCount": 22.0, "partitionRebalanceDelay": 23.0, "partitionRebalanceMaxHandoffTime": 24.0},
		config.TopicEndpoint: {"maxSpoolUsage": 25.0},
	}
	for kind, change := range changes {
		maps.Copy(change, shared)
		path := harness.DefaultVPN + "/" + kind.Collection + "/e"
		b.Configure(put, path, nil)
		before := b.Monitor(path)["data"].(object)
		for _, a := range kind.Attributes {
			if value, changed := change[a.Name]; !a.Fixed && (!changed || value == before[a.Name]) {
				t.Errorf("this test leaves a %s's %s as it was", kind.Noun, a.Name)
			}
		}
		b.Configure(patch, path, change)
	}
	expectChanges := func(when string) {
		for kind, change := range changes {
			got := b.Monitor(harness.DefaultVPN + "/" + kind.Collection + "/e")["data"].(object)
			for name, want := range change {
				if got[name] != want {
					t.Errorf("%s, a %s's %s is %v, want %v", when, kind.Noun, name, got[name], want)
				}
			}
		}
		expectPublish(t, http.StatusRequestEntityTooLarge, b.REST, "/QUEUE/e", header("Solace-Message-ID", "over the limit"))
	}
	expectChanges("at once")
	b.Crash()
	expectChanges("after a kill")
}

// publishMQTT sends one message at QoS 1, and returns the PUBACK's reason code.
func publishMQTT(t *testing.T, b *harness.Broker, topic string) byte {
	t.Helper()
	conn, err := net.Dial("tcp", b.MQTT)
	harness.Check(t, err)
	c := paho.NewClient(paho.ClientConfig{Conn: conn})
	_, err = c.Connect(t.Context(), &paho.Connect{CleanStart: true})
	harness.Check(t, err)
	defer func() { _ = c.Disconnect(&paho.Disconnect{}) }()
	ack, err := c.Publish(t.Context(), &paho.Publish{Topic: topic, QoS: 1, Payload: []byte("message")})
	if ack == nil {
		t.Fatalf("no PUBACK: %v", err)
	}
	return ack.ReasonCode
}

func TestCongestionAndProfileRefusalsReachPublishersAndAreCounted(t *testing.T) {
	t.Parallel()
	const quotaExceeded = 0x97
	b := harness.Start(t)
	b.CreateQueue("q", nil, "t")
	b.CreateQueue("copy", nil, "t")
	expectRefused := func(status int, code byte) {
		t.Helper()
		expectPublish(t, status, b.REST, "/t")
		if got := publishMQTT(t, b, "t"); got != code {
			t.Errorf("PUBACK has the code %#x, want %#x", got, code)
		}
	}
	expectCounts := func(path, want string) {
		t.Helper()
		expectJSON(t, b.Monitor(harness.DefaultVPN + path)["data"], want)
	}

	expectPublish(t, http.StatusOK, b.REST, "/t")
	b.Configure(patch, harness.QueuePath("q"), object{"rejectLowPriorityMsgEnabled": true})
	expectRefused(http.StatusServiceUnavailable, quotaExceeded)
	b.Crash()
	expectRefused(http.StatusServiceUnavailable, quotaExceeded)
	b.Configure(patch, harness.DefaultVPN+"/clientProfiles/default", object{"allowGuaranteedMsgSendEnabled": false})
	expectRefused(http.StatusForbidden, notAuthorized)

	const counters = "?select=spooledMsgCount,lowPriority*,clientProfileDenied*,destinationGroup*,maxTtlExceeded*"
	expectCounts("/queues/q"+counters, `{"spooledMsgCount": 1, "lowPriorityMsgCongestionDiscardedMsgCount": 4,
		"clientProfileDeniedDiscardedMsgCount": 2, "destinationGroupErrorDiscardedMsgCount": 0, "maxTtlExceededDiscardedMsgCount": 0}`)
	expectCounts("/queues/copy"+counters, `{"spooledMsgCount": 1, "lowPriorityMsgCongestionDiscardedMsgCount": 0,
		"clientProfileDeniedDiscardedMsgCount": 2, "destinationGroupErrorDiscardedMsgCount": 4, "maxTtlExceededDiscardedMsgCount": 0}`)
	expectCounts("?select=discarded*", `{"discardedRxMsgCount": 10, "discardedTxMsgCount": 0,
		"discardedMsgCountByReason": {"queue congested": 4, "refused by another queue": 4, "not authorized": 2}}`)
}
