package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

const acting = "/action" + harness.DefaultVPN

// column follows a collection's pages, and returns one attribute of every object.
func column(t *testing.T, b *harness.Broker, path, attribute string) (all []any) {
	t.Helper()
	for next := any(base(b) + path); next != nil; {
		page := send(t, get, next.(string), "", asAdmin)
		for i := range page.at("data").([]any) {
			all = append(all, page.at("data", i, attribute))
		}
		next = page.at("meta", "paging", "nextPageUri")
	}
	return all
}

func expectPayloads(t *testing.T, b *harness.Broker, endpoint, want string) {
	t.Helper()
	if got := fmt.Sprint(column(t, b, monitored+endpoint+"/msgContents?count=2", "payload")); got != want {
		t.Errorf("%s holds %s, want %s", endpoint, got, want)
	}
}

func TestBrowsingShowsMessagesAsTheyWerePublished(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil, "t/>")
	c, rich := dial(t, b, "sender", ""), persistent("t/1", "text")
	rich.Priority, rich.PartitionKey, rich.CorrelationID, rich.Properties = 7, "key", "c-1", smf.Map{{Key: "n", Value: int32(5)}}
	harness.Check(t, c.Publish(patient(t), rich))
	publish(t, c, "t/2", []byte{0, 255}, strings.Repeat("é", 10_000))
	publishMQTT(t, b, "t/3")

	const msgs, contents = monitored + "/queues/q/msgs", monitored + "/queues/q/msgContents"
	first := semp(t, b, get, msgs+"/1", "")
	if first.at("data", "payload") != nil || first.at("data", "spooledTime") == 0.0 {
		t.Errorf("the first message: %s", first.text)
	}
	expectData(t, b, msgs+"/1?select=msgId,priority,partitionKey,attachmentSize,dmqEligible,undelivered,queueName",
		`{"msgId": 1, "priority": 7, "partitionKey": "key", "attachmentSize": 4, "dmqEligible": true, "undelivered": true, "queueName": "q"}`)
	expectJSON(t, semp(t, b, get, contents+"/1", "").at("data", "userProperties"),
		`[{"name": "JMSXGroupID", "type": "string", "value": "key"}, {"name": "n", "type": "int32", "value": 5}]`)
	expectData(t, b, contents+"/2?select=payload*", `{"payload": "AP8=", "payloadEncoding": "base64", "payloadTruncated": false}`)
	expectData(t, b, contents+"?where=payloadTruncated==true&select=msgId", `[{"msgId": 3}]`)
	expectData(t, b, contents+"/3?select=payload", fmt.Sprintf(`{"payload": %q}`, strings.Repeat("é", 10_000)))
	expectData(t, b, contents+"?where=protocol==mqtt&select=destination,payload", `[{"destination": "t/3", "payload": "message"}]`)
	expectJSON(t, column(t, b, msgs+"?count=1&where=destination!=t/2", "msgId"), `[1, 4]`)
	for _, id := range []string{"0", "5", "x"} {
		expectRefusal(t, b, get, msgs+"/"+id, "", "NOT_FOUND", "message")
	}

	consumer := consume(t, c, "q")
	harness.Check(t, receive(t, consumer).Ack())
	for range 3 {
		receive(t, consumer)
	}
	awaitData(t, b, monitored+"/queues/q", "lowestMsgId", 2.0)
	expectData(t, b, msgs+"?select=awaitingAck&count=1", `[{"awaitingAck": true}]`)
	expectData(t, b, monitored+"/queues/q?select=highestMsgId,lastSpooledMsgId,txUnacked*", `{"highestMsgId": 4, "lastSpooledMsgId": 4, "txUnackedMsgCount": 3}`)
}

func TestMessagesAreDeletedAndCopiedDurably(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil, "t")
	b.CreateQueue("copy", nil)
	semp(t, b, put, defaultVPN+"/topicEndpoints/e", `{"ingressEnabled": true}`)
	publish(t, dial(t, b, "sender", ""), "t", "a", "b", "c", "d", "e", "f")
	idOf := func(path string) any { return semp(t, b, get, monitored+path, "").at("data", "replicationGroupMsgId") }

	fromQueue := fmt.Sprintf(`{"sourceQueueName": "q", "replicationGroupMsgId": %q}`, idOf("/queues/q/msgs/2"))
	semp(t, b, put, acting+"/topicEndpoints/e/copyMsgFromQueue", fromQueue)
	semp(t, b, put, acting+"/queues/copy/copyMsgFromTopicEndpoint", fmt.Sprintf(`{"sourceTopicEndpointName": "e", "replicationGroupMsgId": %q}`, idOf("/topicEndpoints/e/msgs/1")))
	if deleted := semp(t, b, put, acting+"/queues/q/msgs/2/delete", "{}"); len(deleted.body.(object)) != 1 {
		t.Errorf("more than meta in %s", deleted.text)
	}
	expectJSON(t, semp(t, b, put, acting+"/queues/q/deleteMsgs", `{"fromMsgId": 3, "maxMsgCount": 2}`).at("data"), `{"deletedMsgCount": 2, "nextMsgId": 5}`)
	for _, c := range [][4]string{
		{"/queues/q/msgs/2/delete", "{}", "NOT_FOUND", "message"},
		{"/queues/q/msgs/0/delete", "{}", "NOT_FOUND", "message"},
		{"/queues/copy/copyMsgFromQueue", fromQueue, "NOT_FOUND", "has no message"},
		{"/queues/copy/copyMsgFromQueue", `{"sourceQueueName": "q", "replicationGroupMsgId": "1"}`, "INVALID_PARAMETER", "rmid1:"},
		{"/queues/copy/copyMsgFromQueue", `{}`, "MISSING_PARAMETER", "replicationGroupMsgId"},
		{"/queues/q/deleteMsgs", `{"toMsgID ": 1}`, "INVALID_PARAMETER", "unknown field"},
		{"/queues/q/deleteMsgs", `{"maxMsgCount": -1}`, "INVALID_PARAMETER", "maxMsgCount must be a whole number"},
		{"/queues/absent/deleteMsgs", `{}`, "NOT_FOUND", "absent"},
		{"/queues/q/purge", `{}`, "INVALID_PATH", "deleteMsgs"},
	} {
		expectRefusal(t, b, put, acting+c[0], c[1], c[2], c[3])
	}
	b.Crash()
	expectPayloads(t, b, "/queues/q", "[a e f]")
	expectPayloads(t, b, "/queues/copy", "[b]")

	semp(t, b, put, acting+"/queues/q/deleteMsgs", "{}")
	semp(t, b, put, acting+"/topicEndpoints/e/deleteMsgs", "{}")
	expectData(t, b, monitored+"/queues/q?select=depth,deletedMsgCount,msgSpoolUsage", `{"depth": 0, "deletedMsgCount": 6, "msgSpoolUsage": 0}`)
	expectData(t, b, monitored+"?select=msgSpoolMsgCount", `{"msgSpoolMsgCount": 1}`)
}

func TestRedriveReturnsEachDeadMessageOnceToItsOwnQueue(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const dmq = "/queues/%23DEAD_MSG_QUEUE"
	b.CreateQueue("#DEAD_MSG_QUEUE", nil)
	b.CreateQueue("bystander", nil, "t/>")
	c := dial(t, b, "worker", "")
	for _, queue := range []string{"one", "two", "off", "gone"} {
		b.CreateQueue(queue, nil, "t/"+queue)
		publish(t, c, "t/"+queue, queue+"-1", queue+"-2")
		consumer := consume(t, c, queue)
		harness.Check(t, receive(t, consumer).Reject())
		harness.Check(t, receive(t, consumer).Reject())
		harness.Check(t, consumer.Close(patient(t)))
	}
	awaitData(t, b, monitored+dmq, "depth", 8.0)
	semp(t, b, patch, defaultVPN+"/queues/off", `{"ingressEnabled": false}`)
	semp(t, b, remove, defaultVPN+"/queues/gone", "")

	redrive := func(body, want string) {
		t.Helper()
		expectJSON(t, semp(t, b, put, acting+dmq+"/redriveMsgs", body).at("data"), want)
	}
	redrive(`{"maxMsgCount": 3}`, `{"movedMsgCount": 3, "leftMsgCountByReason": {}, "nextMsgId": 4}`)
	b.Crash()
	redrive(`{}`, `{"movedMsgCount": 1, "leftMsgCountByReason": {"queue disabled": 2, "no queue to go back to": 2}, "nextMsgId": 0}`)
	expectPayloads(t, b, "/queues/two", "[two-1 two-2]")
	expectPayloads(t, b, dmq, "[off-1 off-2 gone-1 gone-2]")
	expectData(t, b, monitored+"/queues/bystander?select=depth", `{"depth": 8}`)

	expectRefusal(t, b, put, acting+dmq+"/redriveMsgs", `{"toQueueName": "absent"}`, "NOT_FOUND", "absent")
	expectRefusal(t, b, put, acting+dmq+"/redriveMsgs", `{"toQueueName": "#DEAD_MSG_QUEUE"}`, "INVALID_PARAMETER", "already")
	redrive(`{"toQueueName": "one", "fromMsgId": 7}`, `{"movedMsgCount": 2, "leftMsgCountByReason": {}, "nextMsgId": 0}`)
	consumer := consume(t, dial(t, b, "worker", ""), "one")
	for _, want := range []string{"one-1", "one-2", "gone-1", "gone-2"} {
		if d := receive(t, consumer); d.Body != want || d.Destination.Name != "t/"+want[:len(want)-2] {
			t.Errorf("got %v on %v, want %s", d.Body, d.Destination, want)
		}
	}
}

func TestClientsAreListedWithTheirFlowsAndCanBeDisconnected(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil, "t")
	const worker = "/clients/shop%2Fworker%201"
	c := dial(t, b, "shop/worker 1", "ann")
	_, err := c.Subscribe(patient(t), smf.SubscribeOptions{DeliverAlways: true}, "news/>")
	harness.Check(t, err)
	consumer, err := c.Consume(patient(t), "q", smf.ConsumeOptions{Selector: "n IS NULL"})
	harness.Check(t, err)
	consume(t, dial(t, b, "standby", ""), "q")
	connectMQTT(t, b, mqttHello("sensor")).subscribe(t, "cmd/+", 1)
	publish(t, c, "t", "a", "b")
	harness.Check(t, receive(t, consumer).Ack())
	receive(t, consumer)
	awaitData(t, b, monitored+"/queues/q", "depth", 1.0)

	expectJSON(t, column(t, b, monitored+"/clients?count=1", "clientName"), `["#mqtt/sensor", "shop/worker 1", "standby"]`)
	expectData(t, b, monitored+worker+"?select=*Username,*ProfileName,clientAddress,protocol,data*", `{"clientUsername": "default", "originalClientUsername": "ann",
		"clientProfileName": "default", "aclProfileName": "default", "clientAddress": "127.0.0.1", "protocol": "smf", "dataRxMsgCount": 2, "dataTxMsgCount": 2}`)
	expectData(t, b, monitored+worker+"/subscriptions?where=subscriptionTopic==news*&select=dtoPriority", `[{"dtoPriority": "da"}]`)
	expectData(t, b, monitored+"/clients/%23mqtt%2Fsensor/subscriptions/cmd%2F+?select=subscriptionQos", `{"subscriptionQos": 1}`)
	expectData(t, b, monitored+worker+"/rxFlows?select=lastRxMsgId", `[{"lastRxMsgId": 2}]`)
	expectData(t, b, monitored+worker+"/txFlows?select=endpoint*", `[{"endpointName": "q", "endpointType": "queue"}]`)
	expectData(t, b, monitored+"/queues/q/txFlows?select=clientName,activityState,selector,*ckedMsgCount", `[
		{"clientName": "shop/worker 1", "activityState": "active-consumer", "selector": "n IS NULL", "unackedMsgCount": 1, "ackedMsgCount": 1},
		{"clientName": "standby", "activityState": "inactive", "selector": "", "unackedMsgCount": 0, "ackedMsgCount": 0}]`)

	for path, counter := range map[string]string{"": "dataRxMsgCount", worker: "dataRxMsgCount", "/queues/q": "spooledMsgCount"} {
		semp(t, b, put, acting+path+"/clearStats", "{}")
		expectData(t, b, monitored+path+"?select="+counter, `{"`+counter+`": 0}`)
	}
	expectPublish(t, http.StatusOK, b.REST, "/t")
	expectData(t, b, monitored+"/queues/q?select=depth,spooledMsgCount", `{"depth": 2, "spooledMsgCount": 1}`)

	semp(t, b, put, acting+worker+"/disconnect", "{}")
	harness.Receive(t, "the client to be dropped", c.Done())
	harness.Eventually(t, "it is no longer listed", func() bool { return send(t, get, base(b)+monitored+worker, "", asAdmin).status != http.StatusOK })
	expectRefusal(t, b, put, acting+worker+"/disconnect", "{}", "NOT_FOUND", "not connected")

	conn, err := amqp.Dial(patient(t), "amqp://"+b.AMQP, &amqp.ConnOptions{ContainerID: "billing"})
	harness.Check(t, err)
	defer conn.Close()
	harness.Eventually(t, "the container id is shown", func() bool {
		return fmt.Sprint(column(t, b, monitored+"/clients?where=protocol==amqp", "description")) == "[billing]"
	})
}
