package traffic

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"sluice/integration/harness"
)

func (r *Run) post(ctx context.Context, by *http.Client, url string, payload []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Solace-Delivery-Mode", "Persistent")
	response, err := by.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusServiceUnavailable:
		return r.turnedAway(string(body))
	}
	return fmt.Errorf("%w: status %d: %s", errBroken, response.StatusCode, body)
}

func sendREST(p *publisher, to *hosts) func() error {
	by := &http.Client{Transport: &http.Transport{}, Timeout: silence}
	return func() error {
		defer by.CloseIdleConnections()
		url := "http://" + to.next() + "/TOPIC/" + topic
		return p.pipeline(func(m message) (func() error, error) {
			err := p.post(p.ctx, by, url, m.payload)
			to.served = to.served || err == nil
			return func() error { return nil }, err
		})
	}
}

// serveWebhook has the queue of the consumer's name posted to it, in order.
func (c *consumer) serveWebhook(serving *harness.Broker) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		c.saw(body, r.URL.Query().Get("id"), true)
		w.WriteHeader(http.StatusAccepted) // which is no reply
	}))
	c.t.Cleanup(server.Close)
	address, point := netip.MustParseAddrPort(c.through(c.name, server.Listener.Addr().String())), harness.DefaultVPN+"/restDeliveryPoints/"+c.name
	serving.Configure(http.MethodPut, point, harness.JSON{"enabled": true})
	serving.Configure(http.MethodPut, point+"/queueBindings/"+c.name, harness.JSON{
		"requestTargetEvaluation": "substitution-expressions", "postRequestTarget": "/?id=${msgId()}",
	})
	serving.Configure(http.MethodPut, point+"/restConsumers/c", harness.JSON{
		"enabled": true, "remoteHost": address.Addr().String(), "remotePort": address.Port(), "outgoingConnectionCount": 1, "retryDelay": 1,
	})
}
