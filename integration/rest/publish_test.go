package rest_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"sluice/core"
	"sluice/integration/harness"
)

func TestTopicIsDecodedOnceAndNeverCleaned(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	messages, c := subscribe(t, b), dial(t, b)
	for target, topic := range map[string]string{
		"/TOPIC/a/b": "a/b", "/a/b": "a/b", "/TOPIC/a%2Fb": "a/b", "/TOPIC/a%252Fb": "a%2Fb",
		"/TOPIC/a//b": "a//b", "/TOPIC/a/../b": "a/../b", "/TOPIC/./a/": "./a/", "/TOPIC//a": "/a", "//a": "/a",
		"/TOPIC/../QUEUE/q": "../QUEUE/q", "/TOPIC/QUEUE/q": "QUEUE/q", "/topic/a": "topic/a", "/TOPIC": "TOPIC",
		"/TOPIC/a%2F>/*": "a/>/*", "/TOPIC/Z%C3%BCrich%20%3F;x": "Zürich ?;x",
		"http://broker:9000/TOPIC/a//../b%2Fc": "a//../b/c",
	} {
		c.publish(target, target)
		if m := harness.Receive(t, target, messages); m.Topic != topic || string(m.Payload) != target {
			t.Errorf("%s arrived on %q, want %q", m.Payload, m.Topic, topic)
		}
	}
	b.CreateQueue("a/../b", nil)
	for _, target := range []string{"/QUEUE/a/../b", "/QUEUE/a%2F..%2Fb", "http://broker/QUEUE/a/../b", "/TOPIC/%23P2P/QUE/a/../b"} {
		c.publish(target, "")
	}
	expectDepth(t, b, "a/../b", 4)
}

func TestPropertyNamesKeepTheirCaseHoweverRequestsAreFramed(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	messages, c := subscribe(t, b), dial(t, b)
	const property = "Solace-User-Property-"
	decoy := "\r\n\r\n" + request("/t", "", property+"KEY: decoy")
	large := strings.Repeat(decoy, 5000)
	expect := func(payload, properties string) {
		t.Helper()
		m := harness.Receive(t, properties, messages)
		if got := fmt.Sprint(m.Properties.User); got != properties || string(m.Payload) != payload {
			t.Errorf("got %s with %.80q, want %s", got, m.Payload, properties)
		}
	}

	c.send(request("/t", decoy, property+"key: 1", "solace-user-property-JMSXGroupID: g", property+"KEY: 2", property+"key: 3") +
		"\r\n" + head("/t", "Transfer-Encoding: chunked", property+"kEy: 4") +
		fmt.Sprintf("%x;a=b\r\n%s\r\n1\r\n!\r\n0\r\n%sKey: trailer\r\n\r\n", len(decoy), decoy, property) +
		request("/t?refused", decoy, property+"KeY: unread") +
		"OPTIONS * HTTP/1.1\r\nHost: broker\r\n" + property + "KEy: ignored\r\n\r\n" +
		request("/t", large, property+"keY: folded\r\n value: 5") +
		request("/t", "", property+"kEY: 6"))
	for _, status := range []int{200, 200, 400, 400, 200, 200} {
		c.expect(status)
	}
	expect(decoy, "[{key 1} {JMSXGroupID g} {KEY 2} {key 3}]")
	expect(decoy+"!", "[{kEy 4}]")
	expect(large, "[{keY folded value: 5}]")
	expect("", "[{kEY 6}]")

	c.send(head("/t", "Expect: 100-continue", property+"orderingKey: 7", fmt.Sprint("Content-Length: ", len(decoy)))).expect(http.StatusContinue)
	c.send(decoy).expect(http.StatusOK)
	expect(decoy, "[{orderingKey 7}]")

	c.publish("/t", "", property+"Long: "+strings.Repeat("x", 60_000), property+"aB: 8")
	expect("", "[{Long "+strings.Repeat("x", 60_000)+"} {aB 8}]")
}

func TestBadRequestsAreRefusedAndStoreNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil, ">")
	c := dial(t, b)
	for _, bad := range []struct {
		request        string
		status         int
		reason, detail string
	}{
		{request("/QUEUE/absent", "x"), 400, "Queue Not Found", `"absent"`},
		{request("/QUEUE/%5D%5D%3E%3Cb%3E%00%FF", "x"), 400, "Queue Not Found", `]]><b>\x00\xff`},
		{request("/", "x"), 400, "Invalid Topic", "empty"},
		{request("/TOPIC/", "x"), 400, "Invalid Topic", "empty"},
		{request("/a%00", "x"), 400, "Invalid Topic", "NUL"},
		{request("/a%FF", "x"), 400, "Invalid Topic", "UTF-8"},
		{request("/"+strings.Repeat("a", core.MaxTopicBytes+1), "x"), 400, "Invalid Topic", "longer"},
		{request("/a?b", "x"), 400, "Invalid Topic", "%3F"},
		{request("*", "x"), 400, "Invalid Topic", "path"},
		{request("/t", "x", "Solace-Delivery-Mode: eventually"), 400, "Bad Request", "Solace-Delivery-Mode"},
		{request("/t", "x", "Solace-Time-To-Live-In-ms: -1"), 400, "Bad Request", "Solace-Time-To-Live-In-ms"},
		{request("/t", "x", "Solace-User-Property-nB: 300; type=int8"), 400, "Bad Request", "Solace-User-Property-nB"},
		{request("/t", "\xff", "Content-Type: text/plain"), 400, "Bad Request", "UTF-8"},
		{request("/t", "x", waitHeader+"1.5"), 400, "Bad Request", "FOREVER"},
		{request("/t", "x", waitHeader+"0"), 400, "Bad Request", "above 0"},
		{request("/t", "x", waitHeader+"1", waitHeader+"1"), 400, "Bad Request", "more than once"},
		{request("/t", "x", waitHeader+"1", "Solace-Reply-To-Destination: /TOPIC/r"), 400, "Bad Request", "cannot be used with"},
		{request("/QUEUE/missing", "x", waitHeader+"FOREVER"), 400, "Queue Not Found", "missing"},
		{request("/t", "x", "Solace-Client-Name: "+strings.Repeat("n", 161)), 400, "Bad Request", "Solace-Client-Name"},
		{request("/t", "x", "Origin: http://other.example"), 403, "Forbidden", "another origin"},
		{request("/t", "x", "Sec-Fetch-Site: cross-site"), 403, "Forbidden", "another origin"},
	} {
		c.send(bad.request).expectError(bad.status, bad.reason, bad.detail)
	}
	if header := c.send("GET /t HTTP/1.1\r\nHost: broker\r\n\r\n").expectError(405, "Method Not Allowed", "POST"); header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", header.Get("Allow"))
	}

	// These end their connection.
	dial(t, b).send("\x10\x0c\x00\x04MQTT\r\n\r\n").expect(http.StatusBadRequest)
	dial(t, b).send(request("/a%zz", "x")).expect(http.StatusBadRequest)
	dial(t, b).send(request("/t", "", "Long: "+strings.Repeat("x", 140<<10))).expect(http.StatusRequestHeaderFieldsTooLarge)
	dial(t, b).send(head("/t", "Transfer-Encoding: chunked")+"1\r\nxyz\r\n").expectError(400, "Bad Request", "chunked")
	short := dial(t, b).send(head("/t", "Content-Length: 10") + "half")
	harness.Check(t, short.CloseWrite())
	short.expectError(400, "Bad Request", "unexpected EOF")

	expectDepth(t, b, "q", 0)
	c.publish("/t", "x")
	expectDepth(t, b, "q", 1)
}

func TestOversizedMessageIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for mode, limit := range map[string]int{"persistent": core.MaxGuaranteedMessageBytes, "direct": core.MaxDirectMessageBytes} {
		announce := func(size int, headers ...string) *connection {
			return dial(t, b).send(head("/t", append(headers, "Solace-Delivery-Mode: "+mode, fmt.Sprint("Content-Length: ", size))...))
		}
		announce(limit+1).expectError(413, "Message Too Large", fmt.Sprint(limit))
		announce(limit+1, "Expect: 100-continue").expectError(413, "Message Too Large", fmt.Sprint(limit))
		announce(limit, "Expect: 100-continue").expect(http.StatusContinue)
	}
	if counts := monitor(b, harness.DefaultVPN)["discardedMsgCountByReason"].(object); counts["message too large"] != 4.0 {
		t.Errorf("discards: %v", counts)
	}
}

func TestFullQueueGives503AndStoresNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("small", object{"maxMsgSpoolUsage": 1}, "t")
	b.CreateQueue("roomy", nil, "t")
	messages, c := subscribe(t, b), dial(t, b)
	body := strings.Repeat("x", 600<<10)
	c.publish("/QUEUE/small", body)
	c.send(request("/t", body)).expectError(503, "Spool Over Quota", "queue over quota")
	expectDepth(t, b, "small", 1)
	expectDepth(t, b, "roomy", 0)
	if n := monitor(b, harness.QueuePath("small"))["maxMsgSpoolUsageExceededDiscardedMsgCount"]; n != 1.0 {
		t.Errorf("%v refusals were counted", n)
	}
	c.publish("/t", "fits")
	if m := harness.Receive(t, "a message", messages); string(m.Payload) != "fits" {
		t.Error("a subscriber got the refused message")
	}

	b.Configure(http.MethodPatch, harness.DefaultVPN, object{"maxMsgSpoolUsage": 1})
	c.send(request("/QUEUE/roomy", body)).expectError(503, "Spool Over Quota", "spool over quota")
}

func basic(credentials string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func TestEachRequestOnAConnectionIsAuthenticatedByItself(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil)
	const users = harness.DefaultVPN + "/clientUsernames/"
	b.Configure(http.MethodPatch, users+"default", object{"enabled": false})
	b.Configure(http.MethodPut, users+"ann", object{"enabled": true, "password": "pass:word"})
	b.Configure(http.MethodPut, users+"bob", object{"enabled": true})
	c := dial(t, b)
	for _, refused := range []string{"No-Credentials: 1", basic("ann:wrong"), basic("nobody:"), "Authorization: Basic !", "Authorization: Bearer abc"} {
		c.publish("/QUEUE/q", "x", basic("ann:pass:word"))
		header := c.send(request("/QUEUE/q", "x", refused)).expectError(401, "Unauthorized", "")
		if !strings.HasPrefix(header.Get("WWW-Authenticate"), "Basic ") {
			t.Errorf("%s: no challenge in %v", refused, header)
		}
	}
	c.publish("/QUEUE/q", "x", basic("bob"))

	c.send(head("/QUEUE/q", basic("bob"), "Expect: 100-continue", "Content-Length: 1")).expect(http.StatusContinue)
	b.Configure(http.MethodPatch, users+"bob", object{"enabled": false})
	c.send("x").expectError(403, "Forbidden", "disabled")
	expectDepth(t, b, "q", 6)
}

func TestResponsesNameTheClient(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	name := func(c *connection, headers ...string) string {
		header, _ := c.send(request("/t", "", headers...)).expect(http.StatusOK)
		return header.Get("Solace-Client-Name")
	}
	c := dial(t, b)
	first := name(c)
	if !regexp.MustCompile(`^#rest-[0-9a-f]{16}$`).MatchString(first) || name(c) != first || name(dial(t, b)) == first {
		t.Errorf("%q is not the name of just this connection", first)
	}
	if given := name(c, "Solace-Client-Name: till 7"); given != "till 7" {
		t.Errorf("the given name came back as %q", given)
	}
}

func TestEveryMessageThatGot200SurvivesAKill(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil)
	client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 4}}
	var publishers sync.WaitGroup
	accepted := make(chan string, 4*5000)
	for p := range 4 {
		publishers.Go(func() {
			for i := range 5000 {
				body := fmt.Sprint(p, "/", i)
				response, err := client.Post("http://"+b.REST+"/QUEUE/q", "text/plain", strings.NewReader(body))
				if err != nil {
					return
				}
				if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
					accepted <- body
				}
			}
		})
	}
	harness.Eventually(t, "messages flow", func() bool { return len(accepted) >= 100 })
	b.Kill()
	publishers.Wait()
	close(accepted)
	b.Start()

	var stored sync.Map
	deliver(b, "q", serve(t, func(_ http.ResponseWriter, _ *http.Request, body string) { stored.Store(body, true) }), nil)
	awaitEmpty(t, b, "q")
	for body := range accepted {
		if _, ok := stored.Load(body); !ok {
			t.Errorf("%s was lost", body)
		}
	}
}
