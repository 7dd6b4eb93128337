package security_test

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// awkward would start a header or a log line, colour a terminal, or end a
// string or an element, if it were written as it is.
const awkward = "a\r\nForged: 1\n\x1b[31m\"]]><script>&b=?%41"

func TestUsersTextStaysTextInAWebhooksRequest(t *testing.T) {
	b := start(t)
	s, hook := b.scene(t, port{}), newMock(t, accept)
	s.addWebhook(hook, "/", nil)
	binding := s.pointPath() + "/queueBindings/" + s.name
	s.patch(binding, object{"requestTargetEvaluation": "substitution-expressions", "postRequestTarget": "/in/${topic(2)}?id=${correlationId()}"})
	s.put(binding+"/requestHeaders/Own", object{"headerValue": "${correlationId()}"})
	c := s.stranger()
	check(t, c.Publish(c.ctx, &client.Message{
		Destination: client.Topic(s.topic(awkward)), Mode: client.Persistent, CorrelationID: awkward, MessageID: awkward,
		ContentType: awkward, ContentEncoding: awkward, ReplyTo: client.Topic(awkward), Properties: client.Map{{Key: awkward, Value: awkward}},
	}))
	r := harness.Receive(t, "the request", hook.requests)
	equal(t, "the forged header", r.Header.Get("Forged"), "")
	equal(t, "path", r.URL.Path, "/in/"+awkward)
	equal(t, "query", r.URL.Query().Encode(), url.Values{"id": {awkward}}.Encode())
	for _, name := range []string{"Own", "Solace-Correlation-ID"} {
		value, _ := url.PathUnescape(r.Header.Get(name))
		equal(t, name, value, awkward)
	}
}

func TestUsersTextStaysTextInErrorsAndTheLog(t *testing.T) {
	b := start(t, "--log-level", "debug")
	s := b.scene(t, b.plain()[0])
	who := s.addUser()
	s.allowOnly(publishing, "a")

	for _, path := range []string{"/TOPIC/", "/QUEUE/"} {
		response, body := s.exchange(nil, "POST", "http://"+b.REST+path+url.PathEscape(awkward), "", as(who)) //nolint:bodyclose // It is closed.
		var refusal struct {
			Detail string `xml:"detail"`
		}
		check(t, xml.Unmarshal([]byte(body), &refusal))
		equal(t, "the detail quotes it", strings.Contains(refusal.Detail, "]]><script>"), true)
		equal(t, "sniffing", response.Header.Get("X-Content-Type-Options"), "nosniff")
	}
	asJSON, err := json.Marshal(object{awkward: awkward, "queueName": awkward})
	check(t, err)
	for _, path := range []string{"/queues", "/queues/" + url.PathEscape(awkward), "/" + url.PathEscape(awkward), "/queues?" + url.QueryEscape(awkward)} {
		for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost} {
			response, body := s.exchange(nil, method, "http://"+b.Admin+"/SEMP/v2/config"+vpn+path, string(asJSON), as(admin)) //nolint:bodyclose // It is closed.
			if !json.Valid([]byte(body)) || response.Header.Get("Content-Type") != "application/json" || response.Header.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("%s %s: %v: %s", method, path, response.Header, body)
			}
		}
	}

	for _, s.port = range b.plain() {
		_ = s.connect(login{username: awkward}).publish(queuePrefix+"missing", guaranteed)
		_ = s.connect(who).publish(awkward, guaranteed)
	}
	s.connectMQTT(who, paho.Connect{ClientID: awkward})
	for _, options := range []client.Options{{Name: awkward, Description: awkward}, {VPN: awkward}} {
		if c, err := client.Dial(s.patient(), options, "smf://"+b.SMF); err == nil {
			check(t, c.Close(s.patient()))
		}
	}
	b.Stop()
	log := b.Output()
	equal(t, "the log has it, escaped", strings.Contains(log, `\r\nForged`), true)
	equal(t, "the log has it as it is", strings.Contains(log, "\nForged") || strings.ContainsAny(log, "\x1b\r"), false)
}
