package admin_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

// restrict makes the username "till", which may publish to all but "secret/>".
func restrict(t *testing.T, b *harness.Broker) {
	semp(t, b, put, defaultVPN+"/aclProfiles/tills", `{"clientConnectDefaultAction": "allow", "publishTopicDefaultAction": "allow"}`)
	semp(t, b, post, defaultVPN+"/aclProfiles/tills/publishTopicExceptions", `{"publishTopicExceptionSyntax": "smf", "publishTopicException": "secret/>"}`)
	semp(t, b, put, defaultVPN+"/clientUsernames/till", `{"enabled": true, "aclProfileName": "tills"}`)
}

func TestExplanationForetellsWhatAPublishDoes(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	restrict(t, b)
	b.CreateQueue("all", nil, "orders/>", "orders/*", "secret/>")
	b.CreateQueue("off", object{"ingressEnabled": false}, "orders/>")
	b.CreateQueue("picky", nil, "orders/>", "!orders/eu")
	b.CreateQueue("small", object{"maxMsgSize": 100}, "orders/eu")
	_, err := dial(t, b, "watcher", "").Subscribe(patient(t), smf.SubscribeOptions{}, "orders/e*")
	harness.Check(t, err)
	connectMQTT(t, b, mqttHello("sensor")).subscribe(t, "orders/+", 1)
	till := dial(t, b, "till-1", "till")

	const (
		off    = "queue off [orders/>] queue disabled; "
		picky  = "queue picky [!orders/eu orders/>] no subscription match: an exception keeps it out; "
		others = "MQTT session sensor [orders/+]; client watcher [orders/e*]; queue all [orders/* orders/>]; "
	)
	for _, c := range []struct {
		topic            string
		size             int
		refusal, matches string
	}{
		{"orders/eu", 10, "", picky + off + others + "queue small [orders/eu]; "},
		{"orders/eu", 500, `message too large: queue "small" rejects it to the sender`, picky + off + "queue small [orders/eu] message too large; " + others},
		{"secret/a", 10, `publish ACL denied: ACL profile "tills" does not allow it`, "queue all [secret/>]; "},
		{"nobody", 10, "", ""},
		{"#P2P/QUE/off", 10, `queue disabled: queue "off" rejects it to the sender`, "queue off [] queue disabled; "},
		{"#P2P/QUE/absent", 10, `queue not found: "absent"`, ""},
	} {
		r := semp(t, b, get, fmt.Sprintf("%s/routeExplanation?clientUsername=till&size=%d&topic=%s", monitored, c.size, url.QueryEscape(c.topic)), "")
		matches := ""
		for i := range r.at("data", "matches").([]any) {
			of := func(name string) any { return r.at("data", "matches", i, name) }
			if matches += fmt.Sprintf("%v %v %v", of("kind"), of("name"), of("subscriptions")); of("refusal") != "" {
				matches += fmt.Sprint(" ", of("refusal"))
			}
			matches += "; "
		}
		if r.at("data", "refusal") != c.refusal || matches != c.matches || r.at("data", "aclAllows") != (c.topic != "secret/a") {
			t.Errorf("%s of %d bytes: %q to %s", c.topic, c.size, r.at("data", "refusal"), matches)
		}
		if err := till.Publish(patient(t), persistent(c.topic, make([]byte, c.size))); (err == nil) != r.at("data", "accepted") {
			t.Errorf("%s of %d bytes: accepted is %v, and publishing gave %v", c.topic, c.size, r.at("data", "accepted"), err)
		}
	}
	expectData(t, b, monitored+"/queues?select=queueName&where=msgs.count==1", `[{"queueName": "all"}, {"queueName": "small"}]`)

	expectRefusal(t, b, get, monitored+"/routeExplanation", "", "MISSING_PARAMETER", "topic")
	expectRefusal(t, b, get, monitored+"/routeExplanation?topic=a&user=b", "", "INVALID_PARAMETER", "clientUsername")
	expectRefusal(t, b, get, monitored+"/routeExplanation?topic=a&deliveryMode=fast", "", "INVALID_PARAMETER", "persistent")
	expectRefusal(t, b, get, "/monitor/msgVpns/absent/routeExplanation?topic=a", "", "NOT_FOUND", "absent")
}

// Each message here meets another end, and the operator can tell which.
func TestOperatorFindsWhereEveryMessageWent(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	restrict(t, b)
	b.CreateQueue("dead", nil)
	b.CreateQueue("waiting", nil, "waits")
	b.CreateQueue("off", object{"ingressEnabled": false}, "is/off")
	b.CreateQueue("full", object{"maxMsgSpoolUsage": 1}, "overflows")
	b.CreateQueue("brief", object{"respectTtlEnabled": true, "deadMsgQueue": "dead"}, "expires")
	b.CreateQueue("orphan", nil, "is/rejected")
	till := dial(t, b, "till-1", "till")

	publish(t, till, "waits", "here")
	publish(t, till, "nobody/listens", "m")
	publish(t, till, "is/off", "m")
	publish(t, till, "is/rejected", "m")
	mortal := persistent("expires", "m")
	mortal.TTL = 1e6
	harness.Check(t, till.Publish(patient(t), mortal))
	for _, m := range []*smf.Message{persistent("secret/a", "m"), persistent("overflows", make([]byte, 1<<20))} {
		if till.Publish(patient(t), m) == nil {
			t.Errorf("%v was accepted", m.Destination)
		}
	}
	harness.Check(t, receive(t, consume(t, dial(t, b, "worker", ""), "orphan")).Reject())
	awaitData(t, b, monitored+"/queues/orphan", "depth", 0.0)
	awaitData(t, b, monitored+"/queues/dead", "depth", 1.0)

	for topic, want := range map[string][3]string{
		"nobody/listens": {"no subscription match", "discarded", ""},
		"secret/a":       {"publish ACL denied", "discarded", ""},
		"is/off":         {"queue disabled", "discarded", "off"},
		"overflows":      {"queue over quota", "discarded", "full"},
		"expires":        {"expired", "moved-to-dmq", "brief"},
		"is/rejected":    {"rejected by consumer", "dmq-failed", "orphan"},
	} {
		expectData(t, b, monitored+"/recentDiscards?select=reason,fate,where,count,publisherName&where=topic=="+topic,
			fmt.Sprintf(`[{"reason": %q, "fate": %q, "where": %q, "count": 1, "publisherName": "till-1"}]`, want[0], want[1], want[2]))
		if want[2] != "" {
			counts := map[bool]string{false: "discardedMsgCountByReason", true: "toDmqMsgCountByReason"}[want[1] == "moved-to-dmq"]
			expectJSON(t, semp(t, b, get, monitored+"/queues/"+want[2], "").at("data", counts), fmt.Sprintf(`{%q: 1}`, want[0]))
		}
	}
	expectData(t, b, monitored+"?select=dataRxMsgCount,msgSpoolMsgCount,*ByReason", `{"dataRxMsgCount": 7, "msgSpoolMsgCount": 2,
		"toDmqMsgCountByReason": {"expired": 1}, "discardedMsgCountByReason": {
		"no subscription match": 1, "publish ACL denied": 1, "queue disabled": 1, "queue over quota": 1, "rejected by consumer": 1}}`)
	expectData(t, b, monitored+"/clients/till-1?select=dataRx*,*RxDiscarded*",
		`{"dataRxMsgCount": 7, "noSubscriptionMatchRxDiscardedMsgCount": 1, "publishTopicAclRxDiscardedMsgCount": 1}`)
	expectData(t, b, monitored+"/streams?where=topic==waits&select=protocol,queueNames,dataRxMsgCount",
		`[{"protocol": "smf", "queueNames": ["waiting"], "dataRxMsgCount": 1}]`)
	expectData(t, b, monitored+"/queues/dead/msgs?select=destination,dead*", `[{"destination": "expires", "deadReason": "expired", "deadFrom": "brief"}]`)

	expectData(t, b, monitored+"/queues/waiting/msgContents?select=payload,publisherName", `[{"payload": "here", "publisherName": "till-1"}]`)
	if d := receive(t, consume(t, till, "waiting")); d.Body != "here" || d.Redelivered {
		t.Errorf("after browsing, the consumer got %+v", d)
	}
}

func TestTapFollowsATopicAndTakesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil, "a/>")
	request, err := http.NewRequestWithContext(patient(t), get, base(b)+monitored+"/tap?topic=a/%3E", nil)
	harness.Check(t, err)
	asAdmin(request)
	response, err := client.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()

	expectPublish(t, http.StatusOK, b.REST, "/b")
	expectJSON(t, semp(t, b, put, "/action/msgVpns/default/publish", `{"topic": "a/1", "payload": "<b>é", "userProperties": {"A b:=@+": "c%; type=int8+"}}`).at("data"), `{"matched": true}`)
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() && len(lines.Bytes()) == 0 {
		t.Log("a sign of life")
	}
	var seen reply
	harness.Check(t, json.Unmarshal(lines.Bytes(), &seen.body))
	expectJSON(t, []any{seen.at("destination"), seen.at("payload"), seen.at("userProperties")}, `["a/1", "<b>é", [{"name": "A b:=@+", "type": "string", "value": "c%; type=int8+"}]]`)
	expectData(t, b, monitored+"/queues/q?select=depth", `{"depth": 1}`)

	harness.Check(t, response.Body.Close())
	harness.Eventually(t, "the tap's client is gone", func() bool { return semp(t, b, get, monitored+"/clients", "").at("meta", "count") == 0.0 })
	expectRefusal(t, b, put, "/action/msgVpns/default/publish", `{"topic": "#P2P/QUE/absent"}`, "NOT_FOUND", "absent")
	expectRefusal(t, b, put, "/action/msgVpns/default/publish", `{"topic": "a", "payload": 1}`, "INVALID_PARAMETER", "payload must be")
}
