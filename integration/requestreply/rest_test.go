package requestreply_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"sluice/integration/harness"
)

const propertyHeader = "Solace-User-Property-" + answeredBy

func (r *route) post(path, body string, header http.Header) (answer, error) {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, "http://"+r.REST+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	if request.Header, request.Close = header, true; !r.guaranteed {
		header.Set("Solace-Delivery-Mode", "Direct")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	a, err := readAnswer(response.Header, response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %s", response.StatusCode, a.body)
	}
	return a, err
}

func readAnswer(header http.Header, from io.Reader) (answer, error) {
	body, err := io.ReadAll(from)
	if err != nil {
		return answer{}, err
	}
	correlation, err := url.PathUnescape(header.Get("Solace-Correlation-ID"))
	return answer{string(body), correlation, header.Get(propertyHeader)}, err
}

func (r *route) postQuestion(q question, header http.Header) (answer, error) {
	for name, id := range map[string]string{"Solace-Correlation-ID": q.correlation, "Solace-Message-ID": q.messageID} {
		if id != "" {
			header.Set(name, url.PathEscape(id))
		}
	}
	if r.toQueue {
		return r.post("/QUEUE/"+r.name, q.body, header)
	}
	return r.post("/TOPIC/"+r.name, q.body, header)
}

func askOverREST(r *route) func(question) (answer, error) {
	return func(q question) (answer, error) {
		return r.postQuestion(q, http.Header{"Solace-Reply-Wait-Time-In-ms": {"FOREVER"}})
	}
}

// askOverRESTWithAQueue names a queue for the replies, and has them posted back.
func askOverRESTWithAQueue(r *route) func(question) (answer, error) {
	var replies pending
	queue := uniqueName()
	serveWebhook(r, queue, func(_ http.ResponseWriter, in *http.Request) {
		if a, err := readAnswer(in.Header, in.Body); err == nil {
			replies.deliver(a)
		}
	})
	return func(q question) (answer, error) {
		return replies.ask(r.ctx, q, func() error {
			_, err := r.postQuestion(q, http.Header{"Solace-Reply-To-Destination": {"/QUEUE/" + queue}})
			return err
		})
	}
}

// serveWebhook makes a queue that subscribes to its own name, and has its messages posted to handle.
func serveWebhook(r *route, queue string, handle http.HandlerFunc) {
	server := httptest.NewServer(handle)
	r.t.Cleanup(server.Close)
	r.CreateQueue(queue, nil, queue)
	point := harness.DefaultVPN + "/restDeliveryPoints/" + queue
	r.Configure(http.MethodPut, point, harness.JSON{"enabled": true})
	r.Configure(http.MethodPut, point+"/queueBindings/"+queue, nil)
	r.Configure(http.MethodPut, point+"/restConsumers/c", harness.JSON{
		"enabled": true, "remoteHost": "127.0.0.1", "remotePort": server.Listener.Addr().(*net.TCPAddr).Port,
	})
}

func answerOverREST(r *route) {
	serveWebhook(r, r.name, func(w http.ResponseWriter, in *http.Request) {
		// A failure shows as a missing reply.
		body, _ := io.ReadAll(in.Body)
		if in.Header.Get("Solace-Reply-Wait-Time-In-ms") == "" {
			_, _ = r.post("/TOPIC/"+url.PathEscape(inboxIn(string(body))), "re: "+string(body), http.Header{})
			return
		}
		w.Header()[propertyHeader] = []string{"REST"}
		_, _ = io.WriteString(w, "re: "+string(body))
	})
}
