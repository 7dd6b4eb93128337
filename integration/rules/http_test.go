package rules_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/integration/harness"
	"sluice/router"
)

var (
	fromREST = &publisherDriver{name: "rest", connect: connectREST, says: vocabulary{
		core.QueueFull: "503", core.DiskFull: "503", core.LowPriority: "503", core.QueueDisabled: "503",
		core.MessageTooLarge: "413", core.NoSubscriptionMatch: "404", core.QueueNotFound: "400",
	}}
	toWebhook = &consumerDriver{name: "webhook", bind: bindWebhook}
)

const (
	propertyHeader = "Solace-User-Property-"
	lifetimeHeader = "Solace-Time-To-Live-In-ms"
)

func httpHeaders(m message) map[string]string {
	headers := map[string]string{"Solace-DMQ-Eligible": strconv.FormatBool(!m.ineligible)}
	if m.direct {
		headers["Solace-Delivery-Mode"] = "Direct"
	}
	if m.lifetime > 0 {
		headers[lifetimeHeader] = fmt.Sprint(m.lifetime.Milliseconds())
	}
	for name, value := range m.properties {
		headers[propertyHeader+name] = value
	}
	return headers
}

func connectREST(b *broker) publisher {
	client := &http.Client{Transport: &http.Transport{}}
	b.onStop(client.CloseIdleConnections)
	return func(m message) error {
		path := "/TOPIC/"
		if m.to.Kind == core.ToQueue {
			path = "/QUEUE/"
		}
		target := "http://" + b.address(config.REST) + path + url.PathEscape(m.to.Name)
		request, err := http.NewRequestWithContext(b.ctx, http.MethodPost, target, strings.NewReader(m.body))
		b.check(err)
		for name, value := range httpHeaders(m) {
			request.Header[name] = []string{value}
		}
		response, err := client.Do(request)
		b.check(err)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%w: %s", refusal(strconv.Itoa(response.StatusCode)), body)
		}
		return nil
	}
}

var webhookAnswers = map[router.Outcome]int{
	router.Accepted: http.StatusOK, router.Failed: http.StatusInternalServerError, router.Rejected: http.StatusUnprocessableEntity,
}

// serveWebhook leaves each request unanswered until its delivery is settled, or hangUp is closed.
func serveWebhook(arrivals chan<- delivery, hangUp <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the broker has hung up
		}
		d, outcomes := describeRequest(r.Header), make(chan router.Outcome, 1)
		d.body, d.settle = string(body), func(outcome router.Outcome) { outcomes <- outcome }
		arrivals <- d
		select {
		case outcome := <-outcomes:
			w.WriteHeader(webhookAnswers[outcome])
		case <-hangUp:
			panic(http.ErrAbortHandler)
		}
	}
}

func describeRequest(header http.Header) delivery {
	ms, _ := strconv.Atoi(header.Get(lifetimeHeader))
	d := delivery{message: message{lifetime: time.Duration(ms) * time.Millisecond, properties: map[string]string{}}}
	d.deadReason = header.Get("Sluice-Dead-Reason")
	d.deadFrom, _ = url.PathUnescape(header.Get("Sluice-Dead-Endpoint"))
	for name := range header {
		if property, ok := strings.CutPrefix(name, propertyHeader); ok {
			d.properties[strings.ToLower(property)] = header.Get(name) // package http has changed its case
		}
	}
	return d
}

// bindWebhook makes a delivery point with a connection for each place in the window.
func bindWebhook(b *broker, to binding) (*consumer, error) {
	c, hangUp := newConsumer(b, to), make(chan struct{})
	server := httptest.NewServer(serveWebhook(c.arrivals, hangUp))
	point, before := vpnPath.Child(config.DeliveryPoint, b.uniqueName()), b.status(to.from)
	b.check(b.router.Configure(func(e *config.Edit) error {
		return errors.Join(
			e.Create(point, settings{"enabled": true}),
			e.Create(point.Child(config.QueueBinding, to.from.name), settings{"postRequestTarget": "/hook"}),
			e.Create(point.Child(config.RESTConsumer, "c"), settings{
				"enabled": true, "remoteHost": "127.0.0.1", "remotePort": server.Listener.Addr().(*net.TCPAddr).Port,
				"outgoingConnectionCount": to.window, "rejectedStatusCodeList": strconv.Itoa(webhookAnswers[router.Rejected]),
			}),
		)
	}))
	c.cut = sync.OnceFunc(func() {
		b.remove(point) // first, or it would try again
		close(hangUp)
		server.Close()
	})
	b.onStop(c.cut)

	var err error
	harness.Eventually(b, "the delivery point has tried to bind", func() bool {
		after := b.status(to.from)
		for reason, count := range after.BindFailures {
			if count > before.BindFailures[reason] {
				err = refusal(reason.Error())
			}
		}
		return err != nil || after.Binds > before.Binds
	})
	if err != nil {
		c.cut()
	}
	return c, err
}
