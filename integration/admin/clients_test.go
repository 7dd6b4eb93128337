package admin_test

import (
	"context"
	"testing"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

// patient is a context for what should happen at once.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// dial connects an SMF client of that name, which does not come back if it is cut off.
func dial(t *testing.T, b *harness.Broker, name, username string) *smf.Client {
	t.Helper()
	c, err := smf.Dial(patient(t), smf.Options{Name: name, Username: username, ReconnectFor: -1}, "smf://"+b.SMF)
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Close(patient(t)) })
	return c
}

func persistent(topic string, body any) *smf.Message {
	return &smf.Message{Destination: smf.Topic(topic), Mode: smf.Persistent, Body: body, DMQEligible: true}
}

func publish(t *testing.T, c *smf.Client, topic string, bodies ...any) {
	t.Helper()
	for _, body := range bodies {
		harness.Check(t, c.Publish(patient(t), persistent(topic, body)))
	}
}

func consume(t *testing.T, c *smf.Client, queue string) *smf.Consumer {
	t.Helper()
	consumer, err := c.Consume(patient(t), queue, smf.ConsumeOptions{})
	harness.Check(t, err)
	return consumer
}

func receive(t *testing.T, from *smf.Consumer) *smf.Delivery {
	t.Helper()
	d, err := from.Receive(patient(t))
	harness.Check(t, err)
	return d
}
