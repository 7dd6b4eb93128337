package rest_test

import (
	"bufio"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/integration/harness"
)

func TestWebhookRequestCarriesTheMessageAsPublished(t *testing.T) {
	t.Parallel()
	b := startWithBacklog(t, nil)
	b.CreateQueue("replies", nil)
	port := harness.FreePort(t)
	ln := listen(t, port).(*net.TCPListener)
	b.Configure(http.MethodPut, point, object{"enabled": true})
	b.Configure(http.MethodPut, point+"/queueBindings/q", object{"postRequestTarget": "//a/../b%2Fc?d=e"})
	b.Configure(http.MethodPut, consumer, consumerAt(port, object{"httpMethod": "put"}))
	headers := []string{
		"Content-Type: application/json", "Solace-Message-ID: m1", "Solace-Correlation-ID: c1", "Solace-Delivery-Mode: Non-Persistent",
		"Solace-Reply-To-Destination: /QUEUE/replies", "Solace-User-Property-JMSXGroupID: a%0D%0Ab",
		"Solace-User-Property-key: 1; type=int32", "Solace-User-Property-KEY: 2",
	}
	dial(t, b).publish("/QUEUE/q", `{"n":1}`, append(headers, basic("someone:secret"), "Cookie: secret")...)

	harness.Check(t, ln.SetDeadline(time.Now().Add(harness.Patience)))
	conn, err := ln.Accept()
	harness.Check(t, err)
	defer conn.Close()
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	var raw bytes.Buffer
	r, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &raw)))
	harness.Check(t, err)
	_, err = io.Copy(io.Discard, r.Body)
	harness.Check(t, err)
	for _, line := range append(headers, "PUT //a/../b%2Fc?d=e HTTP/1.1", "Host: "+harness.Address(port), "\r\n"+`{"n":1}`) {
		if !strings.Contains(raw.String()+"\r\n", line+"\r\n") {
			t.Errorf("%q is not in\n%s", line, &raw)
		}
	}
	if r.Header.Get("Authorization") != "" || r.Header.Get("Cookie") != "" {
		t.Errorf("the publisher's credentials are in\n%s", &raw)
	}
	expectState(t, b, harness.QueuePath("q"), object{"txUnackedMsgCount": 1.0})
	_, err = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	harness.Check(t, err)
	awaitEmpty(t, b, "q")
	expectState(t, b, point, object{"up": true, "lastFailureReason": ""})
}

func TestOnly2xxRemovesAMessageAndRetriesKeepOrderAndID(t *testing.T) {
	t.Parallel()
	b, endpoint, elsewhere := startWithBacklog(t, nil, "1", "2", "3", "4"), newScript(t), newScript(t)
	deliver(b, "q", endpoint.port, nil)
	ids := map[string]bool{}
	for i, statuses := range [][]int{{500, 404, 200}, {307, 302, 202}, {101, 204}, {429, 299}} {
		for _, status := range statuses {
			c := endpoint.expect(fmt.Sprint(i + 1))
			ids[c.Header.Get("Solace-Message-ID")] = true
			expectDepth(t, b, "q", 4-i)
			expectState(t, b, harness.QueuePath("q"), object{"txUnackedMsgCount": 1.0})
			c.answers <- func(w http.ResponseWriter) {
				w.Header().Set("Location", "http://"+harness.Address(elsewhere.port))
				w.Header().Set("Connection", "Upgrade")
				w.Header().Set("Upgrade", "other")
				w.WriteHeader(status)
			}
		}
		if len(ids) != i+1 || ids[""] {
			t.Errorf("%d messages had the ids %v", i+1, ids)
		}
	}
	awaitEmpty(t, b, "q")
	expectState(t, b, consumer, object{
		"up": true, "lastFailureReason": "the response had status 429",
		"httpRequestTxMsgCount": 10.0, "httpResponseSuccessRxMsgCount": 4.0, "httpResponseErrorRxMsgCount": 6.0,
	})
	if len(elsewhere.calls) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestSlowEndpointTimesOutAndHoldsUpNoPublisher(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil, "1"), newScript(t)
	deliver(b, "q", endpoint.port, nil)
	slow := endpoint.expect("1")
	dial(t, b).publish("/QUEUE/q", "2")
	slow.answer(http.StatusOK)
	endpoint.expect("2").answer(http.StatusOK)
	awaitEmpty(t, b, "q")

	b.Configure(http.MethodPatch, consumer, object{"maxPostWaitTime": 1})
	dial(t, b).publish("/QUEUE/q", "3")
	unanswered := endpoint.expect("3")
	harness.Receive(t, "the broker to hang up", unanswered.Context().Done())
	endpoint.expect("3")
	harness.Eventually(t, "the timeout shows", func() bool { return monitor(b, consumer)["lastFailureReason"] == "no response within 1s" })
	expectDepth(t, b, "q", 1)
}

func TestDroppedKeptAliveConnectionLosesNothing(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil, "1", "2"), newScript(t)
	deliver(b, "q", endpoint.port, nil)
	first := endpoint.expect("1")
	expectDepth(t, b, "q", 2)
	first.answer(http.StatusOK)
	second := endpoint.expect("2")
	if second.RemoteAddr != first.RemoteAddr {
		t.Error("the connection was not kept alive")
	}
	second.hangUp()

	// This time it is dropped after the answer, with no warning.
	endpoint.expect("2").answers <- func(w http.ResponseWriter) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			_ = conn.Close()
		}
	}
	dial(t, b).publish("/QUEUE/q", "3")
	endpoint.expect("3").answer(http.StatusOK)
	awaitEmpty(t, b, "q")
}

func TestEndpointThatIsDownUsesUpNoRedeliveries(t *testing.T) {
	t.Parallel()
	b, port := startWithBacklog(t, object{"redeliveryEnabled": false}, "1", "2"), harness.FreePort(t)
	deliver(b, "q", port, nil)
	awaitDown(t, b, consumer, "refused")
	awaitDown(t, b, point, `REST consumer "c"`)
	expectState(t, b, harness.QueuePath("q"), object{"txUnackedMsgCount": 0.0})
	expectDepth(t, b, "q", 2)

	bodies := make(chan string, 10)
	serveOn(t, port, func(_ http.ResponseWriter, _ *http.Request, body string) { bodies <- body })
	if got := harness.Receive(t, "a request", bodies) + harness.Receive(t, "another", bodies); got != "12" {
		t.Errorf("got %s", got)
	}
	expectState(t, b, point, object{"up": true})
}

func TestConsumersThatFailLeaveMessagesToAHealthyOne(t *testing.T) {
	t.Parallel()
	b := startWithBacklog(t, nil, strings.Split("abcdefghijklmnopqrst", "")...)
	var delivered atomic.Int64
	busy := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	b.Configure(http.MethodPut, point, nil)
	b.Configure(http.MethodPut, point+"/restConsumers/absent", consumerAt(harness.FreePort(t), object{"outgoingConnectionCount": 5, "retryDelay": 300}))
	b.Configure(http.MethodPut, point+"/restConsumers/busy", consumerAt(busy, nil))
	deliver(b, "q", serve(t, func(http.ResponseWriter, *http.Request, string) { delivered.Add(1) }), nil)
	awaitEmpty(t, b, "q")
	if delivered.Load() != 20 {
		t.Errorf("%d messages were delivered", delivered.Load())
	}
	expectState(t, b, point+"/restConsumers/busy", object{"httpRequestTxMsgCount": 1.0})
	expectState(t, b, point+"/restConsumers/absent", object{"up": false})
	expectState(t, b, point, object{"up": true})
}

func TestBusyDeliveryPointSetsNothingAsideFromAnother(t *testing.T) {
	t.Parallel()
	b, stuck := startWithBacklog(t, object{"accessType": "non-exclusive"}), newScript(t)
	b.CreateQueue("other", nil)
	deliver(b, "q", stuck.port, nil)
	b.Configure(http.MethodPut, point+"/queueBindings/other", nil)
	c := dial(t, b)
	c.publish("/QUEUE/other", "held")
	stuck.expect("held")
	for range 5 {
		c.publish("/QUEUE/q", "x")
	}
	const second = point + "2"
	b.Configure(http.MethodPut, second, object{"enabled": true})
	b.Configure(http.MethodPut, second+"/queueBindings/q", nil)
	b.Configure(http.MethodPut, second+"/restConsumers/c", consumerAt(serve(t, func(http.ResponseWriter, *http.Request, string) {}), nil))
	awaitEmpty(t, b, "q")
	expectState(t, b, consumer, object{"httpRequestTimedOutTxMsgCount": 0.0})
}

func TestEachConnectionOfEachConsumerCarriesOneRequest(t *testing.T) {
	t.Parallel()
	b, three, two := startWithBacklog(t, nil, "1", "2", "3", "4", "5", "6"), newScript(t), newScript(t)
	b.Configure(http.MethodPut, point, nil)
	b.Configure(http.MethodPut, point+"/restConsumers/two", consumerAt(two.port, object{"outgoingConnectionCount": 2}))
	deliver(b, "q", three.port, object{"outgoingConnectionCount": 3})
	calls := []*call{three.next(), three.next(), three.next(), two.next(), two.next()}
	expectState(t, b, harness.QueuePath("q"), object{"txUnackedMsgCount": 5.0})
	expectState(t, b, consumer, object{"remoteOutgoingConnectionUpCount": 3.0})

	calls[4].answer(http.StatusOK)
	calls[4] = two.expect("6")
	for _, c := range calls {
		c.answer(http.StatusOK)
	}
	awaitEmpty(t, b, "q")
}

func TestBindingsTakeTurnsAndKeepTheirTargets(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil, "q1", "q2", "q3"), newScript(t)
	b.CreateQueue("r", nil)
	dial(t, b).publish("/QUEUE/r", "r1")
	b.Configure(http.MethodPut, point, nil)
	b.Configure(http.MethodPut, point+"/queueBindings/r", nil)
	deliver(b, "q", endpoint.port, nil)
	var got []string
	for range 4 {
		c := endpoint.next()
		got = append(got, c.body+c.RequestURI)
		c.answer(http.StatusOK)
	}
	if all := strings.Join(got, " "); !strings.Contains(all, "r1/ ") || strings.ReplaceAll(all, "r1/ ", "") != "q1/hook q2/hook q3/hook" {
		t.Errorf("got %s", all)
	}
}

func TestRefusedMessageDiesAtTheRedeliveryLimit(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, object{"maxRedeliveryCount": 1, "deadMsgQueue": "dead"}, "bad", "good"), newScript(t)
	b.CreateQueue("dead", nil)
	deliver(b, "q", endpoint.port, nil)
	endpoint.expect("bad").answer(http.StatusBadRequest)
	endpoint.expect("bad").hangUp()
	endpoint.expect("good").answer(http.StatusOK)
	awaitEmpty(t, b, "q")
	expectDepth(t, b, "dead", 1)
	expectState(t, b, harness.QueuePath("q"), object{"maxRedeliveryExceededToDmqMsgCount": 1.0})
}

func TestRefusedMessageDoesNotBlockOtherConnections(t *testing.T) {
	t.Parallel()
	b := startWithBacklog(t, nil, "bad", "1", "2", "3", "4", "5")
	deliver(b, "q", serve(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		if body == "bad" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}), object{"outgoingConnectionCount": 3})
	harness.Eventually(t, "only the refused message is left", func() bool { return b.Depth("q") == 1 })
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil, "1"), newScript(t)
	deliver(b, "q", endpoint.port, object{"outgoingConnectionCount": 3})
	first := endpoint.expect("1")
	first.answers <- func(w http.ResponseWriter) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	if pause := endpoint.expect("1").arrived.Sub(first.arrived); pause < time.Second {
		t.Errorf("tried again after %v", pause)
	}
}

func TestEndlessResponseBodyIsCutOff(t *testing.T) {
	t.Parallel()
	b := startWithBacklog(t, nil, "1", "2")
	deliver(b, "q", serve(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
		for chunk := make([]byte, 32<<10); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}), object{"maxPostWaitTime": 300})
	awaitEmpty(t, b, "q")
}

func TestFailedBindIsShownLoggedOnceAndRetried(t *testing.T) {
	t.Parallel()
	b, endpoint := harness.Start(t), newScript(t)
	const binding, profile = point + "/queueBindings/q", harness.DefaultVPN + "/clientProfiles/default"
	deliver(b, "q", endpoint.port, nil)
	awaitDown(t, b, binding, "queue not found")
	since := monitor(b, binding)["lastFailureTime"].(float64)
	harness.Eventually(t, "it has tried again", func() bool { return monitor(b, binding)["lastFailureTime"].(float64) > since })
	harness.Eventually(t, "the cause is logged once", func() bool { return strings.Count(b.Output(), "queue not found") == 1 })

	b.CreateQueue("q", object{"permission": "no-access"})
	dial(t, b).publish("/QUEUE/q", "1")
	awaitDown(t, b, point, "no-access")
	b.CreateQueue("q", nil)
	endpoint.expect("1").answer(http.StatusOK)
	awaitEmpty(t, b, "q")

	b.Configure(http.MethodPatch, harness.QueuePath("q"), object{"egressEnabled": false})
	awaitDown(t, b, binding, "egressEnabled")
	b.Configure(http.MethodPatch, profile, object{"allowGuaranteedMsgReceiveEnabled": false})
	b.CreateQueue("q", nil)
	awaitDown(t, b, binding, "allowGuaranteedMsgReceiveEnabled")
	b.Configure(http.MethodPatch, profile, object{"allowGuaranteedMsgReceiveEnabled": true})
	dial(t, b).publish("/QUEUE/q", "2")
	endpoint.expect("2").answer(http.StatusOK)
	expectState(t, b, binding, object{"up": true})
}

func TestUnrelatedChangesLeaveDeliveriesAlone(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil, "1", "2"), newScript(t)
	deliver(b, "q", endpoint.port, nil)
	first := endpoint.expect("1")
	b.CreateQueue("other", nil, "t")
	b.Configure(http.MethodPut, point+"2", object{"enabled": true})
	b.Configure(http.MethodPut, "/msgVpns/other", nil)
	b.Configure(http.MethodPatch, harness.DefaultVPN, object{"maxEndpointCount": 50})
	b.Configure(http.MethodPatch, harness.QueuePath("q"), object{"maxTtl": 50})
	b.Configure(http.MethodPut, consumer, consumerAt(endpoint.port, nil)) // as it was
	first.answer(http.StatusOK)
	if endpoint.expect("2").RemoteAddr != first.RemoteAddr {
		t.Error("the connection was replaced")
	}
}

func TestDeliveryPointFollowsItsOwnChanges(t *testing.T) {
	t.Parallel()
	b, old, moved := startWithBacklog(t, object{"redeliveryEnabled": false}, "1", "2"), newScript(t), newScript(t)
	deliver(b, "q", old.port, nil)
	old.expect("1") // never answered: giving up on it is not the endpoint's failure
	b.Configure(http.MethodPatch, consumer, object{"remotePort": moved.port})
	moved.expect("1").answer(http.StatusOK)
	moved.expect("2").answer(http.StatusOK)
	awaitEmpty(t, b, "q")

	unbound := func() bool {
		return b.Monitor(harness.QueuePath("q"))["collections"].(object)["txFlows"].(object)["count"] == 0.0
	}
	for _, path := range []string{consumer, point, harness.DefaultVPN} {
		b.Configure(http.MethodPatch, path, object{"enabled": false})
		awaitDown(t, b, point, "abled")
		harness.Eventually(t, "the flow has ended", unbound)
		b.Configure(http.MethodPatch, path, object{"enabled": true})
		dial(t, b).publish("/QUEUE/q", path)
		moved.expect(path).answer(http.StatusOK)
		awaitEmpty(t, b, "q")
	}
	b.Configure(http.MethodDelete, point, nil)
	harness.Eventually(t, "the flow has ended", unbound)
}

func TestRequestCutOffByAKillOrAStopIsSentAgain(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil, "1", "2", "3"), newScript(t)
	deliver(b, "q", endpoint.port, nil)
	endpoint.expect("1").answer(http.StatusOK)
	id := endpoint.expect("2").Header.Get("Solace-Message-ID")
	expectDepth(t, b, "q", 2)
	b.Crash()
	endpoint.expect("2")
	b.Stop()
	b.Start()
	again := endpoint.expect("2")
	if got := again.Header.Get("Solace-Message-ID"); got != id {
		t.Errorf("the id was %q and is now %q", id, got)
	}
	again.answer(http.StatusOK)
	endpoint.expect("3").answer(http.StatusOK)
	awaitEmpty(t, b, "q")
}

func TestHTTPSEndpointMustHaveATrustedCertificate(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	b := startWithBacklog(t, nil, "1")
	deliver(b, "q", server.Listener.Addr().(*net.TCPAddr).Port, object{"tlsEnabled": true})
	awaitDown(t, b, consumer, "certificate")
	expectDepth(t, b, "q", 1)
	if runtime.GOOS != "linux" { // elsewhere, the system's roots do not come from SSL_CERT_FILE
		return
	}

	roots := filepath.Join(t.TempDir(), "roots.pem")
	harness.Check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	b.Env = append(b.Env, "SSL_CERT_FILE="+roots)
	b.Crash()
	awaitEmpty(t, b, "q")
	if requests.Load() == 0 {
		t.Error("no request arrived")
	}
}
