// Package rules_test checks what endpoints promise. Each scenario is written
// once, and runs over every protocol that can express it and over the router's
// Go API, with real clients on loopback, a simulated disk and a fake clock.
package rules_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The drivers, by what they can express.
var (
	anyPublisher = []*publisherDriver{fromAPI, fromSMF, fromMQTT, fromAMQP, fromREST}
	// onePublisher is for scenarios in which it does not matter how messages arrive.
	onePublisher   = []*publisherDriver{fromAPI}
	setsPriority   = []*publisherDriver{fromAPI, fromSMF, fromAMQP}
	setsIneligible = []*publisherDriver{fromAPI, fromSMF, fromREST}

	anyConsumer = []*consumerDriver{toAPI, toSMF, toAMQP, toWebhook}
	// oneConsumer is for scenarios in which it does not matter how they leave.
	oneConsumer = []*consumerDriver{toAPI}
	// clientConsumer can do what a webhook cannot: log in, select, browse, bind
	// to a topic endpoint, make a temporary queue, see redelivery marks, grant
	// credit for several messages at once, and be told that its flow has ended.
	clientConsumer = []*consumerDriver{toAPI, toSMF, toAMQP}
	// anySubscriber can have a guaranteed subscription of its own, or share one.
	anySubscriber = []*consumerDriver{toAPI, toAMQP, toMQTT}
)

// run gives the scenario a fresh broker for each pair of drivers.
func run(t *testing.T, publishers []*publisherDriver, consumers []*consumerDriver, scenario func(*broker)) {
	t.Parallel()
	for _, from := range publishers {
		for _, to := range consumers {
			t.Run(from.name+"-"+to.name, func(t *testing.T) {
				t.Parallel()
				scenario(newBroker(t, from, to))
			})
		}
	}
}
