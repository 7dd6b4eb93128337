package rest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// reply answers with a body, and with header lines as they are spelt.
func (c *call) reply(status int, body string, headers ...string) {
	c.answers <- func(w http.ResponseWriter) {
		w.WriteHeader(http.StatusEarlyHints)
		for _, line := range headers {
			name, value, _ := strings.Cut(line, ": ")
			w.Header()[name] = []string{value}
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestWebhookResponseIsTheReply(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil), newScript(t)
	deliver(b, "q", endpoint.port, nil)

	caller := dial(t, b).send(request("/QUEUE/q", "?", waitHeader+"FOREVER", "Solace-Message-ID: m1", "Solace-Delivery-Mode: Non-Persistent"))
	first := endpoint.expect("?")
	if wait := first.Header.Get("Solace-Reply-Wait-Time-In-ms"); wait != "FOREVER" {
		t.Errorf("the endpoint was told to wait %q", wait)
	}
	first.reply(http.StatusInternalServerError, "not a reply")
	headers := []string{"Content-Type: application/json", "Solace-User-Property-orderID: 7; type=int32", "Solace-User-Property-ORDERid: x"}
	endpoint.expect("?").reply(http.StatusCreated, "{}", append(headers, "Set-Cookie: a=b", "Solace-Reply-To-Destination: /QUEUE/q")...)
	got := caller.expectReply("{}", append(headers, "Solace-Correlation-ID: m1", "Solace-Message-ID: m1", "Solace-Delivery-Mode: Non-Persistent")...)
	if got.Get("Set-Cookie") != "" || got.Get("Solace-Reply-To-Destination") != "" {
		t.Errorf("the reply has %v", got)
	}

	caller.send(request("/QUEUE/q", "empty", waitHeader+"FOREVER"))
	endpoint.expect("empty").answer(http.StatusNoContent)
	caller.expectReply("")

	caller.send(request("/QUEUE/q", "later", waitHeader+"FOREVER"))
	later := endpoint.expect("later")
	later.answer(http.StatusAccepted)
	awaitEmpty(t, b, "q")
	dial(t, b).publish(later.Header.Get("Solace-Reply-To-Destination"), "done")
	caller.expectReply("done")
	expectState(t, b, consumer, object{"replyPublishedMsgCount": 2.0, "replyDiscardedMsgCount": 0.0})
}

func TestReplyIsStoredBeforeItsRequestIsRemoved(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil), newScript(t)
	b.CreateQueue("replies", nil)
	deliver(b, "q", endpoint.port, nil)
	dial(t, b).publish("/QUEUE/q", "?", "Solace-Reply-To-Destination: /QUEUE/replies")
	endpoint.expect("?").reply(http.StatusOK, "cut off", "Content-Length: 100")
	endpoint.expect("?").reply(http.StatusOK, "whole")
	awaitEmpty(t, b, "q")
	b.Crash()
	expectDepth(t, b, "q", 0)
	expectDepth(t, b, "replies", 1)
	b.Configure(http.MethodPut, point+"/queueBindings/replies", nil)
	if c := endpoint.expect("whole"); c.Header.Get("Solace-Reply-Wait-Time-In-ms") != "" {
		t.Errorf("the reply asks for one: %v", c.Header)
	}
}

func TestReplyThatCannotBeDeliveredIsCountedAndEndsItsRequest(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil), newScript(t)
	b.CreateQueue("replies", nil)
	b.CreateQueue("closed", object{"ingressEnabled": false})
	deliver(b, "q", endpoint.port, nil)
	for i, c := range []struct{ to, header, cause string }{
		{"/QUEUE/missing", "X: y", "queue not found"},
		{"/QUEUE/closed", "X: y", "queue disabled"},
		{"/TOPIC/nobody", "X: y", "no subscription match"},
		{"/QUEUE/replies", "Solace-Timestamp: noon", "malformed message"},
		{"/QUEUE/replies", "Content-Length: 30000001", "message too large"},
	} {
		dial(t, b).publish("/QUEUE/q", c.cause, "Solace-Reply-To-Destination: "+c.to)
		endpoint.expect(c.cause).reply(http.StatusOK, "!", c.header)
		awaitEmpty(t, b, "q")
		awaitFailure(t, b, "a reply was discarded: "+c.cause)
		expectState(t, b, consumer, object{"up": true, "replyDiscardedMsgCount": float64(i + 1)})
		if n := discards(b, c.cause); n != 1.0 {
			t.Errorf("%s was counted %v times", c.cause, n)
		}
	}

	// A binding that removes the header only listens.
	b.Configure(http.MethodPut, point+"/queueBindings/q/requestHeaders/solace-reply-wait-time-in-ms", nil)
	dial(t, b).publish("/QUEUE/q", "?", "Solace-Reply-To-Destination: /QUEUE/replies")
	c := endpoint.expect("?")
	c.reply(http.StatusOK, "!")
	awaitEmpty(t, b, "q")
	if expectDepth(t, b, "replies", 0); c.Header["Solace-Reply-Wait-Time-In-Ms"] != nil {
		t.Errorf("the endpoint got %v", c.Header)
	}
}

// awaitFailure waits until the consumer's last failure has that text in it.
func awaitFailure(t *testing.T, b *harness.Broker, text string) {
	t.Helper()
	harness.Eventually(t, "the last failure has "+text, func() bool {
		return strings.Contains(monitor(b, consumer)["lastFailureReason"].(string), text)
	})
}
