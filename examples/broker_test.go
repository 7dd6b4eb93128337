package examples_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"sluice"
)

const (
	adminPassword = "for the examples"
	// patience ends an example that waits for something that never happens.
	patience = 30 * time.Second
)

// broker is an embedded broker, as its operator sees it.
type broker struct {
	*sluice.Broker
	ctx      context.Context
	http     *http.Client
	cleanups []func()
}

// start runs a broker on free ports, in a temporary folder.
func start() *broker {
	dir := must(os.MkdirTemp("", "sluice-example-"))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	b := &broker{ctx: ctx, http: &http.Client{Transport: &http.Transport{}, Timeout: patience}}
	b.Broker = must(sluice.Start(sluice.Options{
		DataDir: dir, AdminPassword: adminPassword,
		Ports: map[sluice.Service]sluice.Port{
			sluice.AMQP: sluice.AnyPort, sluice.MQTT: sluice.AnyPort, sluice.REST: sluice.AnyPort,
			sluice.Management: sluice.AnyPort, sluice.SMF: sluice.AnyPort,
		},
		OnlyListedPorts: true,
	}))
	b.atStop(func() {
		b.http.CloseIdleConnections()
		check(b.Shutdown(context.Background()))
		check(os.RemoveAll(dir))
		cancel()
	})
	return b
}

func (b *broker) atStop(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

// stop disconnects the example's clients, and removes the broker.
func (b *broker) stop() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

// queue creates a queue that is enabled and that anyone may consume from, and
// then gives it the attributes and subscriptions.
func (b *broker) queue(name, attributes string, subscriptions ...string) {
	path := "queues/" + url.PathEscape(name)
	b.put(path, `{"ingressEnabled": true, "egressEnabled": true, "permission": "consume"}`)
	b.patch(path, attributes)
	for _, topic := range subscriptions {
		b.manage(http.MethodPost, "config", path+"/subscriptions", fmt.Sprintf(`{"subscriptionTopic": %q}`, topic))
	}
}

// put creates an object in the VPN "default", and patch changes one.
func (b *broker) put(path, body string)   { b.manage(http.MethodPut, "config", path, body) }
func (b *broker) patch(path, body string) { b.manage(http.MethodPatch, "config", path, body) }

// state is the monitor's answer for a queue or topic endpoint.
type state struct {
	Data        map[string]any
	Collections struct{ Msgs struct{ Count int } }
}

func (b *broker) monitor(path string) (s state) {
	check(json.Unmarshal(b.manage(http.MethodGet, "monitor", path, ""), &s))
	return s
}

// stat reads one figure of a queue.
func (b *broker) stat(queue, attribute string) any {
	return b.monitor("queues/" + url.PathEscape(queue)).Data[attribute]
}

// depth counts a queue's messages, including those that are not yet acknowledged.
func (b *broker) depth(queue string) int {
	return b.monitor("queues/" + url.PathEscape(queue)).Collections.Msgs.Count
}

// manage makes a management request, which must succeed.
func (b *broker) manage(method, api, path, body string) []byte {
	target := fmt.Sprintf("http://%s/SEMP/v2/%s/msgVpns/default/%s", b.Address(sluice.Management), api, path)
	request := must(http.NewRequestWithContext(b.ctx, method, target, strings.NewReader(body)))
	request.SetBasicAuth("admin", adminPassword)
	status, answer := b.do(request)
	if status != http.StatusOK {
		panic(fmt.Sprintf("%s %s: %s", method, path, answer))
	}
	return answer
}

func (b *broker) do(request *http.Request) (status int, body []byte) {
	response, err := b.http.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

// check and must stop the example at an error that is not part of its story.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
