//go:build browser

package console_test

import (
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"
	mqtt "github.com/eclipse/paho.mqtt.golang"

	"sluice/integration/harness"
)

func TestCreateQueuePublishAndBrowse(t *testing.T) {
	broker, b := start(t)
	b.press("Queues")
	b.press("New queue")
	b.keys("orders" + kb.Tab + "orders/>" + kb.Enter + "a//b")
	b.press("Create")
	b.until(`document.querySelector('dialog .notice.bad')`)
	b.fill("topics", " orders/> \r\n\r\nreturns/*\n") // the refused attempt must have left nothing in the way
	b.press("Create")
	b.see("orders/> Remove", "returns/* Remove")

	b.press("Try it")
	b.fill("filter", "orders/>")
	b.press("Subscribe")
	b.see("Listening")
	b.fill("topic", "orders/eu")
	b.fill("payload", `{"id":12345678901234567891,"note":"a, {b}: \"c\"","tags":[]}`)
	b.fill("properties", "region=eu=west")
	b.press("Publish")
	b.see("Published message 1.", "1 message")
	b.until(`document.querySelector('.arrivals').innerText.includes('12345678901234567891')`)
	publish(t, broker, harness.JSON{"topic": "returns/eu", "payloadBase64": "AAH/QQ=="})

	b.open(harness.QueuePath("orders"))
	b.press("Messages")
	b.press("Open message 1")
	b.see("Topic orders/eu", "region string eu=west", `{ "id": 12345678901234567891, "note": "a, {b}: \"c\"", "tags": [] }`)
	b.keys(kb.Escape)
	b.until(`document.activeElement.ariaLabel === 'Open message 1'`)
	b.press("Open message 2")
	b.see("0000 00 01 ff 41 ...A")
	if depth := broker.Depth("orders"); depth != 2 {
		t.Fatalf("browsing left %d messages", depth)
	}

	b.press("Delete")
	b.see("Delete message 2?")
	b.press("Delete")
	b.rows("1")
	b.press("Delete all")
	b.keys(kb.Enter) // the focus starts on Cancel
	b.closed()
	b.press("Delete all")
	b.press("Delete all")
	b.see("Deleted 1 message.", "It holds no messages.")
}

func TestRedriveReturnsDeadMessages(t *testing.T) {
	broker, b := start(t)
	const dead = "#DEAD_MSG_QUEUE"
	broker.CreateQueue(dead, nil)
	broker.CreateQueue("orders", harness.JSON{"respectTtlEnabled": true}, "orders/>")
	for range 3 {
		publish(t, broker, harness.JSON{"topic": "orders/eu", "payload": "late", "timeToLive": 1})
	}
	harness.Eventually(t, "they have expired", func() bool { return broker.Depth(dead) == 3 })
	broker.Configure("PATCH", harness.QueuePath("orders"), harness.JSON{"respectTtlEnabled": false})
	publish(t, broker, harness.JSON{"topic": "#P2P/QUE/" + dead, "payload": "never died"})

	b.press("Discards")
	b.see("Expired 0 3", "Expired kept as dead")

	b.open(harness.QueuePath(dead) + "?tab=messages")
	b.press("Open message 2")
	b.see("expired in orders")
	b.press("Redrive")
	b.see("Redrive message 2")
	b.press("Redrive")
	b.rows("1", "3", "4")
	b.closed()
	b.press("Redrive all")
	b.press("Redrive")
	b.see("Moved 2 messages. Left here: 1 (no queue to go back to).")
	b.fill("toQueueName", "orders")
	b.press("Redrive")
	b.see("It holds no messages.")
	if depth := broker.Depth("orders"); depth != 4 {
		t.Errorf("orders has %d messages", depth)
	}
}

func TestExplanationNamesWhatWouldRefuse(t *testing.T) {
	broker, b := start(t)
	broker.CreateQueue("open", nil, "orders/>")
	broker.CreateQueue("small", harness.JSON{"maxMsgSize": 10}, "orders/*")
	broker.Configure("PUT", vpn+"/aclProfiles/closed", nil)
	broker.Configure("PUT", vpn+"/clientUsernames/guest", harness.JSON{"enabled": true, "aclProfileName": "closed"})

	b.press("Explain a route")
	for _, step := range [][]string{
		{"topic", "nowhere", "Nobody would get it."},
		{"topic", "orders/eu", "It would reach 2 of 2", "open queue orders/> takes it"},
		{"size", "100", "Refused.", "small queue orders/* rejects it for all Message too large"},
		{"clientUsername", "guest", "closed denies the topic"},
	} {
		b.fill(step[0], step[1])
		b.keys(kb.Enter)
		b.see(step[2:]...)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	broker, b := start(t)
	const markup = `"'><img src=x onerror=document.title=1><b id=injected>&amp;`
	const queue, topic = `a/b %2F+"#\`, "x/" + markup
	broker.CreateQueue(queue, nil, "x/>")
	check := func(texts ...string) {
		t.Helper()
		b.see(texts...)
		b.until(`!document.querySelector('#injected, main img, dialog img')`)
	}
	b.press("Try it")
	b.fill("filter", ">")
	b.press("Subscribe")
	b.see("Listening")

	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + broker.MQTT).SetClientID(markup).SetAutoReconnect(false))
	done := func(token mqtt.Token) {
		t.Helper()
		harness.Receive(t, "the broker's answer", token.Done())
		harness.Check(t, token.Error())
	}
	done(client.Connect())
	defer client.Disconnect(0)
	done(client.Subscribe("heard/"+markup, 0, nil))
	done(client.Publish(topic, 1, false, "payload "+markup))
	check(topic, "payload "+markup)
	b.press("Stop")
	b.focus("button", `e.textContent === 'Subscribe'`)
	harness.Eventually(t, "the console's subscription has ended", func() bool {
		return attribute(broker, vpn, "clientCountByProtocol").(harness.JSON)["management"] == 0.0
	})
	done(client.Publish("lost/"+markup, 1, false, ""))
	publish(t, broker, harness.JSON{"topic": "x/y", "correlationId": "id " + markup, "userProperties": harness.JSON{"name <img>": "value " + markup}})

	b.press("Overview")
	check(topic, queue)
	b.press("Discards")
	check("lost/"+markup, "#mqtt/"+markup)
	b.open(vpn + "/explain?topic=" + url.QueryEscape("heard/"+markup))
	check(markup + " MQTT session heard/" + markup)
	b.press("Queues")
	b.press(queue)
	b.press("Messages")
	check(topic, "payload "+markup)
	b.press("Open message 1")
	check("Topic "+topic, "#mqtt/"+markup, "payload "+markup)
	b.press("Close")
	b.press("Open message 2")
	check("id "+markup, "name <img>", "value "+markup)
	b.press("Close")
	b.open(vpn + "/queues/" + url.PathEscape(markup))
	check("does not exist")
	b.press("Clients")
	b.press("#mqtt/" + markup)
	check("heard/" + markup)
	b.press("Disconnect")
	check("#mqtt/" + markup + " may connect again")
	b.press("Disconnect")
	check("Disconnected #mqtt/"+markup, "No client is connected.")
}

func TestASessionsMessagesAreShown(t *testing.T) {
	broker, b := start(t)
	broker.Configure("PUT", vpn+"/mqttSessions/pump,primary", harness.JSON{"enabled": true})
	broker.Configure("POST", vpn+"/mqttSessions/pump,primary/subscriptions", harness.JSON{"subscriptionTopic": "a/+", "subscriptionQos": 1})
	publish(t, broker, harness.JSON{"topic": "a/1", "payload": "open the valve"})
	b.press("MQTT sessions")
	b.see("pump away 1")
	b.press("pump")
	b.press("Open message 1")
	b.see("open the valve")
	b.until(`!document.querySelector('dialog .danger')`)
}
