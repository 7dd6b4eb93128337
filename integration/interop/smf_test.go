//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// serveSMF is the peer of SmfTest.java until the test ends. It answers each
// request on the queue "smf" with its body and properties, and with what it saw
// of them as the reply's type. A request that has the property "ask" is first
// passed on to that queue, and the answer from there is used in its place.
func serveSMF(t *testing.T, b *harness.Broker) {
	ctx := t.Context()
	b.CreateQueue("smf", nil)
	c, err := client.Dial(ctx, client.Options{}, "smf://"+b.SMF)
	harness.Check(t, err)
	requests, err := c.Consume(ctx, "smf", client.ConsumeOptions{})
	harness.Check(t, err)

	answer := func() error {
		request, err := requests.Receive(ctx)
		if err != nil {
			return err
		}
		if err := request.Ack(); err != nil {
			return err
		}
		got := request
		if queue, ok := request.Properties.Get("ask"); ok {
			got, err = c.Request(ctx, &client.Message{Destination: client.Queue(fmt.Sprint(queue)), Body: request.Body, Mode: client.Persistent})
			if err != nil {
				return err
			}
		}
		return c.Reply(ctx, request, &client.Message{
			Body: got.Body, Properties: got.Properties, Type: describe(got.Body) + " " + describe(got.Properties),
		})
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			if err := answer(); err != nil && ctx.Err() == nil {
				t.Error("the SMF service:", err)
				return
			}
		}
	}()
	t.Cleanup(func() {
		<-stopped
		closing, cancel := context.WithTimeout(context.Background(), harness.Patience)
		defer cancel()
		_ = c.Close(closing)
	})
}

// describe spells structured data with its types, and a map in order of key.
func describe(value any) string {
	var parts []string
	switch value := value.(type) {
	case client.Map:
		for _, entry := range value {
			parts = append(parts, entry.Key+"="+describe(entry.Value))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, " ") + "}"
	case client.Stream:
		for _, element := range value {
			parts = append(parts, describe(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	default:
		return fmt.Sprintf("%T(%[1]v)", value)
	}
}
