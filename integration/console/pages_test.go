//go:build browser

package console_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sluice/integration/harness"
)

func TestEveryPageOfTheDemoFitsAPhone(t *testing.T) {
	d := startDemo(t)
	b := openBrowser(t, d.url)
	b.do(chromedp.EmulateViewport(360, 740))
	b.logIn("admin", d.password)
	b.see("sensors/berlin/climate", "orders/eu/created", "payments/settled", "telemetry", "no consumer")
	b.until(`[...document.querySelectorAll('.flow .attention bdi')].every((e) => e.scrollWidth <= e.clientWidth)`) // a warning hides no name
	b.press("Menu")
	b.press("Clients")
	b.see("wallboard")

	harness.Eventually(t, "audit has two pages of messages", func() bool { return d.monitor(t, "/queues/audit")["depth"].(float64) > 25 })
	for _, page := range [][2]string{
		{"", "shipments/ready"}, {"/queues", "telemetry"}, {"/queues/orders", "active"}, {"/queues/audit?tab=messages", "Page 1"},
		{"/queues/orders?tab=settings", "Save"}, {"/topicEndpoints", "There is no"}, {"/clients", "archiver"}, {"/clients/archiver", "telemetry"},
		{"/mqttSessions", "wallboard"}, {"/mqttSessions/wallboard", "sensors/"},
		{"/restDeliveryPoints", "carrier"}, {"/restDeliveryPoints/carrier", "main"}, {"/restDeliveryPoints/carrier/restConsumers/main", "Save"},
		{"/explain?topic=orders/eu/" + strings.Repeat("x", 200), "Accepted."}, {"/discards", "Recent"}, {"/try", "Subscribe"},
		{"/clientUsernames", "enabled"}, {"/clientProfiles/default", "Save"}, {"/aclProfiles/default", "There is no"}, {"/settings", "Save"},
	} {
		b.open(vpn + page[0])
		b.see(page[1])
		b.until(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector('.notice.bad')`)
		b.until(`[...document.querySelectorAll('input, select, textarea')].every((e) => e.labels.length || e.ariaLabel)`)
	}
	b.until(`performance.getEntriesByType('resource').every((entry) => entry.name.startsWith(location.origin))`)
}

func TestFocusOutlivesARefresh(t *testing.T) {
	broker, b := start(t)
	broker.CreateQueue("m", nil)
	b.press("Queues")
	b.focus("a", `e.textContent === 'm'`)
	broker.CreateQueue("a", nil)
	b.rows("a", "m")
	b.keys(kb.Enter)
	b.until(`document.querySelector('h1').textContent === 'm'`)
}

func TestTenThousandQueues(t *testing.T) {
	broker, b := start(t)
	var creating sync.WaitGroup
	for worker := range 4 {
		creating.Go(func() {
			for i := worker; i < 10_000; i += 4 {
				broker.CreateQueue(fmt.Sprintf("q%04d", i), nil)
			}
		})
	}
	creating.Wait()
	for _, queue := range []string{"q0007", "q9998", "q9998"} {
		publish(t, broker, harness.JSON{"topic": "#P2P/QUE/" + queue})
	}
	b.see("10,000 queues")

	b.press("Queues")
	b.see("q0049", "Page 1 · 10,000 in all")
	b.until(`document.querySelectorAll('tbody tr').length === 50`)
	b.press("Next")
	b.see("q0050")
	b.keys(kb.Enter) // the focus has stayed on Next
	b.see("q0100", "Page 3")
	b.press("Previous")
	b.see("q0050")

	b.choose("show", "With messages,")
	b.rows("q9998", "q0007")
	b.fill("search", "999")
	b.rows("q9998")
	b.do(chromedp.Reload())
	b.rows("q9998")
}
