//go:build browser

package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"sluice/core/config"
	"sluice/integration/harness"
)

func TestSavingChangesOnlyWhatWasEdited(t *testing.T) {
	broker, b := start(t)
	broker.CreateQueue("orders", nil)
	path := harness.QueuePath("orders")
	b.open(path + "?tab=settings")
	b.fill("maxTtl", "60")
	b.focus("input", `e.name === 'respectTtlEnabled'`)
	b.keys(" ")
	b.choose("accessType", "non")
	broker.Configure("PATCH", path, harness.JSON{"maxBindCount": 7})
	b.press("Save")
	b.see("Saved")
	for name, want := range (harness.JSON{"maxTtl": 60.0, "respectTtlEnabled": true, "accessType": "non-exclusive", "maxBindCount": 7.0}) {
		if got := attribute(broker, path, name); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}

	b.press("Delete")
	b.see("orders and its 0 messages")
	b.press("Delete")
	b.see("There is no queue yet.")
}

// TestEveryKindHasAnEditor is what notices a kind or a type of setting that the console cannot show.
func TestEveryKindHasAnEditor(t *testing.T) {
	broker, b := start(t)
	var visit func(parent *config.Kind, path string)
	visit = func(parent *config.Kind, path string) {
		for _, kind := range parent.Children {
			if len(kind.Attributes) == 0 {
				continue
			}
			name := "a-" + kind.Collection[:6]
			object := path + "/" + kind.Collection + "/" + name
			broker.Configure("PUT", object, nil)
			b.open(path + "/" + kind.Collection)
			b.focus("td a", script(`e.textContent === %s`, name))
			b.keys(kb.Enter)
			switch kind {
			case config.VPN:
				b.see("Message flow")
				b.press("VPN settings")
			case config.Queue, config.TopicEndpoint:
				b.press("Settings")
			}
			b.see("Save")
			for _, a := range kind.Attributes {
				b.until(script(`!document.getElementsByName(%s).length === `+strconv.FormatBool(a.Fixed || a.Label), a.Name))
			}
			b.press("Save")
			b.see("Nothing has been changed.")
			b.until(`!document.querySelector('.toasts p').remove()`)
			visit(kind, object)
		}
	}
	visit(config.Broker, "")
}

func TestNewTenantIsReadyForUse(t *testing.T) {
	_, b := start(t)
	port := strconv.Itoa(harness.FreePort(t))
	post := func(password, topic string, want int) {
		t.Helper()
		request, err := http.NewRequest(http.MethodPost, "http://127.0.0.1:"+port+"/TOPIC/"+topic, strings.NewReader("sale"))
		harness.Check(t, err)
		request.SetBasicAuth("till", password)
		response, err := http.DefaultClient.Do(request)
		harness.Check(t, err)
		defer response.Body.Close()
		if response.StatusCode != want {
			t.Fatalf("publishing to %s with %q: %s, want %d", topic, password, response.Status, want)
		}
	}
	b.press("Message VPNs")
	b.press("New message VPN")
	b.fill("name", "shop")
	b.fill("serviceRestIncomingPlainText", port)
	b.fill("username", "till")
	b.fill("password", "first")
	b.press("Create")
	b.closed()
	b.see("REST :" + port)
	post("first", "sales", http.StatusOK)

	b.press("ACL profiles")
	b.press("New ACL profile")
	b.fill("aclProfileName", "tills")
	b.press("Create")
	b.press("New publish exception")
	b.choose("publishTopicExceptionSyntax", "mqtt")
	b.fill("publishTopicException", "sales/#")
	b.press("Create")
	b.closed()
	b.see("sales/# mqtt")

	b.press("Usernames")
	b.press("till")
	b.fill("aclProfileName", "missing")
	b.press("Save")
	b.see("does not exist")
	b.fill("aclProfileName", "tills")
	b.keys(kb.Enter)
	b.see("Saved: ACL profile name.")
	post("first", "sales/eu", http.StatusOK) // the password that was left empty has stayed
	post("first", "other", http.StatusForbidden)
	b.fill("password", "second")
	b.press("Save")
	b.see("Saved: Password.")
	post("second", "sales/eu", http.StatusOK)

	b.open("/msgVpns/shop/aclProfiles/tills")
	b.press("Delete sales/#")
	b.press("Delete")
	b.see("There is no publish exception yet.")
	post("second", "sales/eu", http.StatusForbidden)
}

func TestNewWebhookDelivers(t *testing.T) {
	broker, b := start(t)
	posted := make(chan string, 1)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- r.RequestURI + " " + string(body)
	}))
	defer service.Close()
	broker.CreateQueue("orders", nil, "orders/>")
	publish(t, broker, harness.JSON{"topic": "orders/eu", "payload": "one order"})

	b.press("Webhooks")
	b.press("New webhook")
	b.fill("name", "billing")
	b.fill("queue", "order")
	b.fill("url", service.URL+"/in?from=sluice")
	b.press("Create")
	b.see("does not exist")
	b.fill("queue", "orders")
	b.press("Create")
	b.see("Up.", "main up")
	if got := harness.Receive(t, "the request", posted); got != "/in?from=sluice one order" {
		t.Errorf("the service got %q", got)
	}
}

func TestADotNameReachesNoOtherObject(t *testing.T) {
	_, b := start(t)
	b.open(vpn + "/queues/..")
	b.see("A browser cannot address")
}
