package rest_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
)

const waitHeader = "Solace-Reply-Wait-Time-In-ms: "

// expectReply reads a 200 with that body, whose head has those lines as they are spelt.
func (c *connection) expectReply(body string, lines ...string) http.Header {
	c.t.Helper()
	_, err := c.reader.Peek(1)
	harness.Check(c.t, err)
	raw, _ := c.reader.Peek(c.reader.Buffered())
	head, _, _ := bytes.Cut(raw, []byte("\r\n\r\n"))
	for _, line := range append(lines, "HTTP/1.1 200 OK") {
		if !strings.Contains(string(head)+"\r\n", line+"\r\n") {
			c.t.Errorf("%q is not in\n%s", line, head)
		}
	}
	response, err := http.ReadResponse(c.reader, nil)
	harness.Check(c.t, err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil || string(got) != body {
		c.t.Fatalf("got %.200q (%v), want %.200q", got, err, body)
	}
	return response.Header
}

// inboxOf returns the path that answers the next request.
func inboxOf(t *testing.T, requests <-chan *paho.Publish) string {
	t.Helper()
	return "/TOPIC/%23" + harness.Receive(t, "the request", requests).Properties.ResponseTopic[len("_"):]
}

func discards(b *harness.Broker, reason string) any {
	return monitor(b, harness.DefaultVPN)["discardedMsgCountByReason"].(object)[reason]
}

func TestReplyIsTheResponse(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	requests, caller, responder := subscribe(t, b), dial(t, b), dial(t, b)

	caller.send(request("/t", "?", waitHeader+"forever", "Solace-Correlation-ID: mine"))
	inbox := inboxOf(t, requests)
	responder.publish(inbox, "wrong", "Solace-Correlation-ID: somebody else's")
	headers := []string{"Solace-Correlation-ID: mine", "Solace-Message-ID: r1", "Content-Type: text/csv", "Solace-User-Property-rowCount: 2; type=int8"}
	responder.publish(inbox, "right", headers...)
	caller.expectReply("right", headers...)
	if n := discards(b, "undeliverable to consumer"); n != 1.0 {
		t.Errorf("the wrong reply was counted %v times", n)
	}

	// The next request on the connection has an inbox of its own.
	caller.send(request("/t", "", waitHeader+"99999999999999999999"))
	large := strings.Repeat("0123456789", 100_000)
	responder.publish(inbox, "late")
	responder.publish(inboxOf(t, requests), large, "Solace-Delivery-Mode: Direct")
	caller.expectReply(large, "Solace-Delivery-Mode: Direct")

	caller.send(request("/t", "?", waitHeader+"20")).expectError(http.StatusGatewayTimeout, "Gateway Timeout", "no reply came within 20 ms")
	caller.publish("/t", "no wait")
}

func TestWaitForAReplyEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const user = harness.DefaultVPN + "/clientUsernames/ann"
	b.Configure(http.MethodPut, user, object{"enabled": true})
	requests := subscribe(t, b)
	wait := func(body string, headers ...string) *connection {
		c := dial(t, b).send(request("/t", body, append(headers, waitHeader+"FOREVER")...))
		inboxOf(t, requests)
		return c
	}

	for _, body := range []string{"", "?"} {
		harness.Check(t, wait(body).Close())
	}
	half := wait("?")
	harness.Check(t, half.CloseWrite())
	if got, err := io.ReadAll(half.reader); len(got) > 0 || err != nil {
		t.Errorf("a caller that left was sent %q (%v)", got, err)
	}
	harness.Eventually(t, "only the subscriber is left", func() bool {
		return b.Monitor(harness.DefaultVPN)["collections"].(object)["clients"].(object)["count"] == 1.0
	})

	c := wait("?", basic("ann:"))
	b.Configure(http.MethodPatch, user, object{"enabled": false})
	c.expectError(http.StatusServiceUnavailable, "Service Unavailable", "username was disabled")

	c = wait("?")
	b.Configure(http.MethodPatch, harness.DefaultVPN, object{"serviceRestIncomingPlainTextEnabled": false})
	c.expectError(http.StatusServiceUnavailable, "Service Unavailable", "the request was published")
	b.Configure(http.MethodPatch, harness.DefaultVPN, object{"serviceRestIncomingPlainTextEnabled": true})

	c = wait("?")
	b.Stop()
	c.expectError(http.StatusServiceUnavailable, "Service Unavailable", "shutting down")
}
