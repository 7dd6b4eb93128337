package rest_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestTargetAndHeadersAreFilledFromTheMessage(t *testing.T) {
	t.Parallel()
	b, endpoint := harness.Start(t), newScript(t)
	const binding = point + "/queueBindings/q"
	b.CreateQueue("q", nil, "orders/>")
	dead := watchDeadMessages(t, b)
	deliver(b, "q", endpoint.port, nil)
	b.Configure(http.MethodPatch, binding, object{
		"postRequestTarget": `/in/${topic()}?who=${userPropertyAsString("who")}`, "requestTargetEvaluation": "substitution-expressions",
	})
	for name, value := range map[string]string{
		"X-Who": `${userPropertyAsString("who")}`, "X-Count": `${userPropertyAsString("n")}`, "X-Absent": "${correlationId()}", "X-Id": "${msgId()}",
		"content-type": "application/cloudevents+json", "user-agent": "Shop", "Solace-DMQ-Eligible": "",
	} {
		b.Configure(http.MethodPost, binding+"/requestHeaders", object{"headerName": name, "headerValue": value})
	}
	b.Configure(http.MethodPut, binding+"/protectedRequestHeaders/X-Key", object{"headerValue": "${secret}"})
	b.Configure(http.MethodPut, binding+"/protectedRequestHeaders/X-Key", nil) // keeps it
	b.Crash()

	publisher := dial(t, b)
	publisher.publish("/orders/../../admin", "1", "Solace-DMQ-Eligible: true")
	publisher.publish("/orders/a%3Fb%20c", "2", "Solace-User-Property-who: me&admin=1%0D%0AX-Admin: 1", "Solace-User-Property-n: 5; type=int8")
	dead.expectDead("1", "rejected by consumer", "q")
	first := endpoint.expect("2")
	if want := "/in/orders/a%3Fb%20c?who=me%26admin%3D1%0D%0AX-Admin%3A%201"; first.RequestURI != want {
		t.Errorf("the target is %s, want %s", first.RequestURI, want)
	}
	for name, want := range map[string][]string{
		"X-Who": {"me&admin=1%0D%0AX-Admin: 1"}, "X-Count": {"5"}, "X-Key": {"${secret}"}, "X-Id": {first.Header.Get("Solace-Message-ID")},
		"Content-Type": {"application/cloudevents+json"}, "User-Agent": {"Shop"}, "X-Admin": nil, "X-Absent": nil, "Solace-DMQ-Eligible": nil,
	} {
		if got := first.Header.Values(name); !slices.Equal(got, want) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if state := monitor(b, consumer); state["httpRequestInvalidMsgCount"] != 1.0 || !strings.Contains(state["lastFailureReason"].(string), `".."`) {
		t.Errorf("the consumer's state is %v", state)
	}
	first.answer(http.StatusInternalServerError)
	if again := endpoint.expect("2"); again.Header.Get("X-Id") != first.Header.Get("X-Id") {
		t.Errorf("msgId() was %s, and then %s", first.Header.Get("X-Id"), again.Header.Get("X-Id"))
	}
	expectHidden(t, b, "${secret}", binding+"/protectedRequestHeaders")
}
