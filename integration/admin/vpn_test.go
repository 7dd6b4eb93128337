package admin_test

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"testing"

	"sluice/integration/harness"
)

// openVPN makes a VPN with a queue "q" for topic "t", and returns its REST address.
func openVPN(t *testing.T, b *harness.Broker, name string) string {
	t.Helper()
	port, vpn := harness.FreePort(t), "/config/msgVpns/"+name
	semp(t, b, put, vpn, fmt.Sprintf(`{"enabled": true, "maxMsgSpoolUsage": 10,
		"serviceRestIncomingPlainTextEnabled": true, "serviceRestIncomingPlainTextListenPort": %d}`, port))
	expectPublish(t, http.StatusUnauthorized, harness.Address(port), "/t")
	semp(t, b, patch, vpn+"/clientUsernames/default", `{"enabled": true}`)
	semp(t, b, patch, vpn+"/clientProfiles/default", `{"allowGuaranteedMsgSendEnabled": true}`)
	semp(t, b, put, vpn+"/queues/q", `{"ingressEnabled": true}`)
	semp(t, b, post, vpn+"/queues/q/subscriptions", `{"subscriptionTopic": "t"}`)
	return harness.Address(port)
}

func expectDepth(t *testing.T, b *harness.Broker, vpn string, want int) {
	t.Helper()
	expectJSON(t, semp(t, b, get, "/monitor/msgVpns/"+vpn+"/queues/q", "").at("collections", "msgs", "count"), strconv.Itoa(want))
}

func expectClosed(t *testing.T, address string) {
	t.Helper()
	if conn, err := net.Dial("tcp", address); err == nil {
		_ = conn.Close()
		t.Errorf("%s is open", address)
	}
}

func TestVPNIsOpenedMovedDisabledAndDeletedWhileRunning(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const vpn, state = "/config/msgVpns/v", "/monitor/msgVpns/v?select=state,serviceRestIncomingPlainTextUp,serviceMqttPlainTextUp"
	first := openVPN(t, b, "v")
	expectPublish(t, http.StatusOK, first, "/t")
	expectJSON(t, semp(t, b, get, state, "").at("data"), `{"state": "up", "serviceRestIncomingPlainTextUp": true, "serviceMqttPlainTextUp": false}`)

	port := harness.FreePort(t)
	second := harness.Address(port)
	semp(t, b, patch, vpn, fmt.Sprintf(`{"serviceRestIncomingPlainTextListenPort": %d}`, port))
	expectClosed(t, first)
	expectPublish(t, http.StatusOK, second, "/t")

	semp(t, b, patch, vpn, `{"enabled": false}`)
	expectClosed(t, second)
	expectJSON(t, semp(t, b, get, state, "").at("data"), `{"state": "down", "serviceRestIncomingPlainTextUp": false, "serviceMqttPlainTextUp": false}`)

	semp(t, b, patch, vpn, `{"enabled": true}`)
	expectPublish(t, http.StatusOK, second, "/t")
	b.Crash()
	expectPublish(t, http.StatusOK, second, "/t")
	expectDepth(t, b, "v", 4)

	semp(t, b, remove, vpn+"/queues/q", "")
	semp(t, b, remove, vpn, "")
	expectClosed(t, second)
	expectPublish(t, http.StatusOK, b.REST, "/t")

	openVPN(t, b, "v")
	expectDepth(t, b, "v", 0)
}

func TestTakenPortRefusesTheWholeChange(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	port := harness.FreePort(t)
	other, err := net.Listen("tcp", harness.Address(port))
	harness.Check(t, err)
	defer other.Close()
	_, mqttPort, _ := net.SplitHostPort(b.MQTT)

	const change = `{"maxEndpointCount": 7, "serviceRestIncomingPlainTextListenPort": %v}`
	expectRefusal(t, b, patch, defaultVPN, fmt.Sprintf(change, port), "NOT_ALLOWED", "cannot listen for REST on "+harness.Address(port))
	expectRefusal(t, b, patch, defaultVPN, fmt.Sprintf(change, mqttPort), "NOT_ALLOWED", "is already the")
	if semp(t, b, get, defaultVPN, "").at("data", "maxEndpointCount") == 7.0 {
		t.Error("part of the change was stored")
	}
	expectPublish(t, http.StatusOK, b.REST, "/t")
}

func TestSameNamesInTwoVPNsAreStrangers(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	red, blue := openVPN(t, b, "red"), openVPN(t, b, "blue")
	expectPublish(t, http.StatusOK, red, "/t")
	expectPublish(t, http.StatusOK, red, "/QUEUE/q")
	expectPublish(t, http.StatusOK, blue, "/t")
	expectPublish(t, http.StatusBadRequest, b.REST, "/QUEUE/q")
	expectDepth(t, b, "red", 2)
	expectDepth(t, b, "blue", 1)

	semp(t, b, put, "/config/msgVpns/red/clientUsernames/ann", `{"enabled": false}`)
	semp(t, b, put, "/config/msgVpns/blue/clientUsernames/ann", `{"enabled": true}`)
	semp(t, b, remove, "/config/msgVpns/red/queues/q", "")
	expectPublish(t, http.StatusUnauthorized, red, "/t", as("ann", ""))
	expectPublish(t, http.StatusOK, blue, "/t", as("ann", ""))
	expectDepth(t, b, "blue", 2)
}

func TestMonitorShowsDepthUsageAndEveryDiscard(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil, "t")
	b.CreateQueue("copy", nil, "t")
	b.CreateQueue("small", object{"maxMsgSize": 1})
	b.CreateQueue("shut", object{"ingressEnabled": false})
	b.CreateQueue("brief", object{"respectTtlEnabled": true, "deadMsgQueue": "q"})
	const vpn = "/monitor" + harness.DefaultVPN

	expectPublish(t, http.StatusOK, b.REST, "/t")
	queue, whole := semp(t, b, get, vpn+"/queues/q", ""), semp(t, b, get, vpn, "")
	expectJSON(t, queue.at("collections"), `{"msgs": {"count": 1}, "subscriptions": {"count": 1}, "txFlows": {"count": 0}}`)
	expectJSON(t, whole.at("data", "msgSpoolMsgCount"), `1`)
	if usage := queue.at("data", "msgSpoolUsage").(float64); usage < float64(len("message")) || whole.at("data", "msgSpoolUsage") != usage {
		t.Errorf("the queue uses %v bytes, and the VPN %v", usage, whole.at("data", "msgSpoolUsage"))
	}

	expectPublish(t, http.StatusRequestEntityTooLarge, b.REST, "/QUEUE/small")
	expectPublish(t, http.StatusServiceUnavailable, b.REST, "/QUEUE/shut")
	expectPublish(t, http.StatusOK, b.REST, "/nobody")
	for _, eligible := range []string{"true", "false"} {
		expectPublish(t, http.StatusOK, b.REST, "/QUEUE/brief", header("Solace-Time-To-Live-In-ms", "1"), header("Solace-DMQ-Eligible", eligible))
	}
	harness.Eventually(t, "both messages have expired", func() bool { return b.Depth("brief") == 0 })
	for path, want := range map[string]string{
		"/queues/small?select=maxMsgSizeEx*": `{"maxMsgSizeExceededDiscardedMsgCount": 1}`,
		"/queues/shut?select=disabledDis*":   `{"disabledDiscardedMsgCount": 1}`,
		"/queues/brief?select=maxTtlExpired*,*ByReason,spooledMsgCount": `{"spooledMsgCount": 2,
			"maxTtlExpiredDiscardedMsgCount": 1, "maxTtlExpiredToDmqMsgCount": 1, "maxTtlExpiredToDmqFailedMsgCount": 0,
			"discardedMsgCountByReason": {"expired": 1}, "toDmqMsgCountByReason": {"expired": 1}}`,
		"?select=discarded*": `{"discardedRxMsgCount": 3, "discardedTxMsgCount": 1,
			"discardedMsgCountByReason": {"message too large": 1, "queue disabled": 1, "no subscription match": 1, "expired": 1}}`,
		"/queues?select=queueName&where=msgSpoolUsage>0": `[{"queueName": "copy"}, {"queueName": "q"}]`,
	} {
		expectJSON(t, semp(t, b, get, vpn+path, "").at("data"), want)
	}
}
