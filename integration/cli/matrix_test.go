package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
)

func TestEverySubscriberSeesEveryPublisher(t *testing.T) {
	b := start(t)
	var watchers []*process
	for _, scheme := range []string{"smf", "amqp", "mqtt", "ws"} {
		filter := "orders/>"
		if scheme == "mqtt" || scheme == "ws" {
			filter = "orders/#"
		}
		for _, guaranteed := range []string{"--guaranteed=false", "--guaranteed"} {
			watchers = append(watchers, run(t, b.over(scheme, "sub", filter, "--json", "--count", "7", guaranteed)))
		}
	}
	for _, w := range watchers {
		w.subscribed()
	}
	schemes := []string{"smf", "smfz", "smf+ws", "mqtt", "ws", "amqp", "http"}
	for _, scheme := range schemes {
		output := run(t, b.over(scheme, "pub", "orders/é ?", "from "+scheme, "-p", "shipTo=Zürich; x=1", "--ttl", "1h",
			"--content-type", "text/csv", "--correlation-id", "c 1", "--reply-to", "queue://replies")).ends(0)
		equal(t, "pub's output", output, "")
	}
	for _, w := range watchers {
		got := objects(t, w.ends(0))
		equal(t, "messages", len(got), len(schemes))
		for i, m := range got {
			ttl, _ := m["ttlMs"].(float64)
			equal(t, "the lifetime is about an hour", ttl > 3_500_000 && ttl <= 3_600_000, true)
			for _, varies := range []string{"ttlMs", "id", "mode"} {
				delete(m, varies)
			}
			equal(t, strings.Join(w.cmd.Args[1:], " "), m, harness.JSON{
				"topic": "orders/é ?", "kind": "text", "payload": "from " + schemes[i], "contentType": "text/csv",
				"correlationId": "c 1", "replyTo": "queue://replies", "properties": harness.JSON{"shipTo": "Zürich; x=1"},
			})
		}
	}
}

func TestEveryResponderAnswersEveryRequester(t *testing.T) {
	b := start(t)
	forEach(t, subscribers, func(t *testing.T, responder string) {
		echo := run(t, b.over(responder, "sub", "echo/"+responder, "--echo", "--count", "4")).subscribed()
		for _, requester := range publishers {
			reply := run(t, b.over(requester, "request", "echo/"+responder, "hello from "+requester)).ends(0)
			equal(t, requester+" asks", reply, "hello from "+requester+"\n")
		}
		equal(t, "requests shown", strings.Count(echo.ends(0), "hello from"), 4)
	})
	t.Run("a queue's consumer outlives a requester that gave up", func(t *testing.T) {
		t.Parallel()
		b.CreateQueue("quotes", nil)
		run(t, b.over("smf", "pub", "-q", "quotes", "stale", "--reply-to", "queue://gone")).ends(0)
		responder := run(t, b.over("amqp", "sub", "-q", "quotes", "--reply", "9.50", "-n", "2"))
		reply := objects(t, feed(t, strings.NewReader("two\nlines"), b.over("http", "request", "-q", "quotes", "--json", "--correlation-id", "c1")).ends(0))
		equal(t, "reply", []any{reply[0]["payload"], reply[0]["correlationId"]}, []any{"9.50", "c1"})
		equal(t, "requests", responder.ends(0, "the reply to queue gone was refused"), "queue://quotes stale\nqueue://quotes \"two\\nlines\"\n")
	})
}

func TestFieldsKeepTheirTypes(t *testing.T) {
	b := start(t)
	forEach(t, consumers, func(t *testing.T, consumer string) {
		b.CreateQueue(consumer, nil)
		fields := []string{"pub", "queue://" + consumer, "\xff", "--id", "m1", "--mode", "non-persistent",
			"-p", "a:bool=true", "-p", "b:int8=-5", "-p", "c:uint64=18446744073709551615", "-p", "d:float=1.5", "-p", "e:null=", "-p", "f:g:string=x=y"}
		const want = `queue://Q "\xff"
  kind: bytes
  mode: non-persistent
  priority: 7
  id: m1
  type: order
  property a: true (bool)
  property b: -5 (int8)
  property c: 18446744073709551615 (uint64)
  property d: 1.5 (float)
  property e: null
  property f:g: x=y
`
		for _, publisher := range consumers {
			run(t, append(b.over(publisher, fields...), "--priority", "7", "--type", "order")).ends(0)
		}
		run(t, b.over("http", fields...)).ends(0)
		overREST := strings.NewReplacer("  priority: 7\n", "", "  type: order\n", "  contentType: application/octet-stream\n").Replace(want)
		got := strings.ReplaceAll(run(t, b.over(consumer, "sub", "-q", consumer, "-v", "-n", "3")).ends(0), "//"+consumer, "//Q")
		equal(t, "the message from SMF", got[:min(len(got), len(want))], want)
		// AMQP's library sends properties in no particular order.
		equal(t, "the lines of all", slices.Sorted(strings.Lines(got)), slices.Sorted(strings.Lines(want+want+overREST)))
	})
}

func TestAMapIsShownAsJSONAndARESTReplyKeepsItsNames(t *testing.T) {
	b := start(t)
	b.CreateQueue("service", nil)
	conn, err := amqp.Dial(t.Context(), "amqp://"+b.AMQP, nil)
	harness.Check(t, err)
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), nil)
	harness.Check(t, err)
	requests, err := session.NewReceiver(t.Context(), "service", nil)
	harness.Check(t, err)
	replies, err := session.NewSender(t.Context(), "", nil)
	harness.Check(t, err)
	go func() {
		for {
			request, err := requests.Receive(t.Context(), nil)
			if err != nil {
				return
			}
			_ = requests.AcceptMessage(t.Context(), request)
			_ = replies.Send(t.Context(), &amqp.Message{
				Properties:            &amqp.MessageProperties{To: request.Properties.ReplyTo, CorrelationID: request.Properties.CorrelationID},
				ApplicationProperties: map[string]any{"orderCount": "2"}, Value: map[string]any{"total": []any{int32(1), "x"}},
			}, nil)
		}
	}()
	for _, scheme := range publishers {
		var want any = `{"total":[1,"x"]}`
		if scheme == "smf" || scheme == "amqp" {
			want = harness.JSON{"total": []any{1.0, "x"}}
		}
		reply := objects(t, run(t, b.over(scheme, "request", "-q", "service", "?", "--json")).ends(0))[0]
		equal(t, scheme, []any{reply["payload"], reply["properties"]}, []any{want, harness.JSON{"orderCount": "2"}})
	}
}

func TestRetainedMessageReachesALaterSubscriber(t *testing.T) {
	b := start(t)
	run(t, b.over("mqtt", "pub", "state/door", "open", "--retain")).ends(0)
	equal(t, "message", objects(t, run(t, b.over("mqtt", "sub", "state/+", "-n", "1", "--json")).ends(0))[0]["retained"], any(true))
}
