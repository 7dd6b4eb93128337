//go:build browser

package console_test

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sluice/integration/harness"
)

// browser uses the console by keyboard alone. An exception in the page, or anything
// that its policy blocks, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func openBrowser(t *testing.T, url string) browser {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or name it in CHROMIUM: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.StartTimeout(2*harness.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*.*.*"), chromedp.Flag("force-prefers-reduced-motion", true))
	allocator, endProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, logged := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(logged)
		for m, err := range messages {
			if err != nil {
				return
			} else if m.IsException() || m.Type == "error" && m.Source != "network" { // some tests ask for refusals
				t.Errorf("in the page: %v", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		endProcess()
		<-logged
	})
	b := browser{t, ctx, url}
	b.do(chromedp.Navigate(url))
	return b
}

// start returns a new broker, and a browser that has logged in to it.
func start(t *testing.T) (*harness.Broker, browser) {
	t.Helper()
	broker := harness.Start(t)
	b := openBrowser(t, "http://"+broker.Admin+"/")
	b.logIn("admin", harness.AdminPassword)
	b.see("Message flow")
	return broker, b
}

func (b browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*harness.Patience)
	defer cancel()
	harness.Check(b.t, chromedp.Do(ctx, action))
}

// scope is what the user can reach: the dialog if one is open, and otherwise the page.
const scope = `(document.querySelector('dialog[open]') ?? document.body)`

// script puts text, as a string literal, in place of an expression's %s.
func script(expression, text string) string {
	literal, _ := json.Marshal(text)
	return strings.Replace(expression, "%s", string(literal), 1)
}

// until waits for an expression to be truthy.
func (b browser) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(25 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+expression+")")) // it fails while the page loads
		if holds {
			return
		} else if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.hash + '\\n' + document.body.innerText"))
			b.t.Fatalf("never true: %s (%v)\n%.3000s", expression, err, text)
		}
	}
}

// see waits for each text to be visible. Any white space counts as one space.
func (b browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(script(scope+`.innerText.replace(/\s+/g, ' ').includes(%s)`, text))
	}
}

// focus waits for a visible element that the Tab key can reach, and that meets a condition on e.
func (b browser) focus(selector, condition string) {
	b.t.Helper()
	b.until(script(`[...`+scope+`.querySelectorAll(%s)]`, selector) +
		`.some((e) => e.tabIndex >= 0 && (` + condition + `) && (e.focus(), document.activeElement === e))`)
}

func (b browser) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// press activates the first link or button with that name.
func (b browser) press(name string) {
	b.t.Helper()
	b.focus("a, button", script(`(e.ariaLabel ?? e.textContent) === %s`, name))
	b.keys(kb.Enter)
}

// fill replaces the text of a field.
func (b browser) fill(name, text string) {
	b.t.Helper()
	b.focus("input, textarea", script(`e.name === %s && !e.select()`, name))
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	harness.Check(b.t, err)
}

// choose picks an option by typing the start of its label.
func (b browser) choose(name, label string) {
	b.t.Helper()
	b.focus("select", script(`e.name === %s`, name))
	b.keys(label)
}

// open goes to a path of the management API, and waits until the page before it has gone.
func (b browser) open(path string) {
	b.t.Helper()
	b.until(script(`(window.before = document.querySelector('main > div')) && (location.hash = %s)`, "#"+path))
	b.until(`document.querySelector('main > div') !== window.before`)
}

func (b browser) logIn(username, password string) {
	b.t.Helper()
	b.fill("username", username)
	b.fill("password", password)
	b.keys(kb.Enter)
}

// closed waits until no dialog is open.
func (b browser) closed() {
	b.t.Helper()
	b.until(`!document.querySelector('dialog')`)
}

// rows waits until the first cells of the page's table are those given.
func (b browser) rows(first ...string) {
	b.t.Helper()
	b.until(script(`[...document.querySelectorAll('main td:first-child')].map((e) => e.textContent).join('|') === %s`, strings.Join(first, "|")))
}

const vpn = harness.DefaultVPN

// publish sends a persistent message that may become a dead one.
func publish(t *testing.T, broker *harness.Broker, message harness.JSON) {
	t.Helper()
	if status, answer := broker.SEMP("PUT", "/action"+vpn+"/publish", message); status != 200 {
		t.Fatalf("publishing: %v", answer)
	}
}

func attribute(broker *harness.Broker, path, name string) any {
	return broker.Monitor(path)["data"].(harness.JSON)[name]
}
