//go:build browser

package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"sluice/integration/harness"
)

func TestLoginLastsUntilLogout(t *testing.T) {
	broker := harness.Start(t)
	broker.CreateQueue("orders", nil)
	b := openBrowser(t, "http://"+broker.Admin+"/#"+vpn+"/queues")
	b.logIn("admin", "wrong")
	b.see("The username or password is wrong.")
	b.logIn("admin", harness.AdminPassword)
	b.rows("orders")

	b.do(chromedp.Reload())
	b.rows("orders")

	b.press("Log out")
	b.see("Log in")
	b.until(`sessionStorage.length + localStorage.length === 0 && !document.cookie`)
}

func TestReadOnlyUserSeesOneVPNAndNoPayloads(t *testing.T) {
	broker := harness.Start(t)
	broker.CreateQueue("orders", nil, "orders/>")
	publish(t, broker, harness.JSON{"topic": "orders/eu", "payload": "private"})
	broker.Configure("PUT", "/msgVpns/other", nil)
	broker.Configure("PUT", "/managementUsers/zoë", harness.JSON{"password": "pässwörd ✓"})
	broker.Configure("PUT", "/managementUsers/zoë/msgVpnAccessLevels/default", harness.JSON{"accessLevel": "read-only"})

	b := openBrowser(t, "http://"+broker.Admin+"/")
	b.logIn("zoë", "pässwörd ✓")
	b.see("Message flow")
	b.until(`document.querySelector('aside select').length === 1 && !document.body.innerText.includes('Management users')`)
	b.open(harness.QueuePath("orders") + "?tab=messages")
	b.press("Open message 1")
	b.see("orders/eu", "need the read-write level")
	b.until(`!document.body.textContent.includes('private')`)
	b.press("Delete")
	b.see("Delete message 1?")
	b.press("Delete")
	b.see("needs the read-write level")

	broker.Configure("DELETE", "/managementUsers/zoë", nil)
	b.see("Log in")
}

func TestPagesOutliveARestart(t *testing.T) {
	broker, b := start(t)
	broker.CreateQueue("orders", nil)
	broker.Kill()
	b.see("The broker does not answer.")
	b.open(harness.QueuePath("orders"))
	b.see("The broker does not answer.")
	broker.Start()
	b.see("Nobody consumes from it.")
	b.until(`!document.querySelector('.notice')`)
}
