package security_test

import (
	"net"
	"net/http"
	"testing"
)

// door is a request that a web page can have a browser send.
type door struct {
	name, method, scheme, address, path string
	subprotocol                         string
}

func (b *broker) doors() (all []door) {
	for scheme, at := range map[string][5]string{
		"http":  {b.REST, b.Admin, b.WebSocket, b.AMQPWebSocket, b.SMFWebSocket},
		"https": {b.tls.REST, b.tls.Admin, b.tls.WebSocket, b.tls.AMQPWebSocket, b.tls.SMFWebSocket},
	} {
		all = append(all,
			door{"REST", "POST", scheme, at[0], "/TOPIC/a", ""}, door{"management", "PUT", scheme, at[1], "/SEMP/v2/config" + vpn + "/queues/q", ""},
			door{"MQTT", "GET", scheme, at[2], "/", "mqtt"}, door{"AMQP", "GET", scheme, at[3], "/", "amqp"}, door{"SMF", "GET", scheme, at[4], "/", "smf"})
	}
	return all
}

// knock has headers as names and values in turn, and gives no credentials but the administrator's.
func (s *scene) knock(d door, headers ...string) (int, http.Header) {
	s.Helper()
	response, _ := s.exchange(s.tls.Authority.Trusted(), d.method, d.scheme+"://"+d.address+d.path, "", as(admin), func(r *http.Request) { //nolint:bodyclose // It is closed.
		if d.subprotocol != "" {
			headers = append(headers, "Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13",
				"Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Protocol", d.subprotocol)
		}
		for i := 0; i < len(headers); i += 2 {
			r.Header.Set(headers[i], headers[i+1])
		}
		r.Host = r.Header.Get("Host")
	})
	return response.StatusCode, response.Header
}

func (s *scene) admits(d door, want bool, headers ...string) {
	s.Helper()
	if status, _ := s.knock(d, headers...); want && status > http.StatusOK || !want && status != http.StatusForbidden {
		s.Errorf("%s %s over %s with %q: status %d", d.method, d.name, d.scheme, headers, status)
	}
}

func TestOnlyAllowedWebPagesGetIn(t *testing.T) {
	b := start(t, "--allow-origin", "HTTPS://App.example:443/, http://proxy.example:81")
	s := b.scene(t, port{})
	for _, d := range b.doors() {
		s.admits(d, true)
		s.admits(d, true, "Origin", d.scheme+"://"+d.address)
		s.admits(d, true, "Origin", "https://app.example", "Sec-Fetch-Site", "cross-site")
		for _, foreign := range []string{"https://other.example", "null", "http://app.example", "https://app.example.other.example", "https://app.example:444", "http://127.0.0.1:1"} {
			s.admits(d, false, "Origin", foreign)
		}
		s.admits(d, false, "Sec-Fetch-Site", "cross-site")
		if d.subprotocol != "" {
			continue
		}
		wanted := d.method
		d.method = http.MethodOptions
		for origin, want := range map[string]string{"https://app.example": "https://app.example", "https://other.example": ""} {
			_, header := s.knock(d, "Origin", origin, "Access-Control-Request-Method", wanted)
			equal(t, "the origin allowed by a preflight", header.Get("Access-Control-Allow-Origin"), want)
			equal(t, "whether the browser may add its own credentials", header.Get("Access-Control-Allow-Credentials"), "")
		}
	}

	t.Run("ARebindingName", func(t *testing.T) {
		s := b.scene(t, port{})
		for _, d := range b.doors() {
			_, number, _ := net.SplitHostPort(d.address)
			for host, own := range map[string]bool{"rebound.example": false, "127.0.0.1.rebound.example": false, "localhost": true, "[::1]": true} {
				host += ":" + number
				s.admits(d, own || d.scheme == "https", "Host", host, "Origin", d.scheme+"://"+host) // over TLS, the browser checks the name
				if d.name == "management" {
					read := d
					read.method, read.path = http.MethodGet, "/SEMP/v2/config"+vpn
					s.admits(read, own || d.scheme == "https", "Host", host) // a page's GET has no Origin
					s.admits(read, true, "Host", "proxy.example")
				}
			}
		}
	})

	t.Run("ALink", func(t *testing.T) {
		s := b.scene(t, port{})
		follow := func(path, destination string) int {
			status, _ := s.knock(door{method: "GET", scheme: "http", address: b.Admin, path: path},
				"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", destination)
			return status
		}
		equal(t, "a link to the front page is refused", follow("/", "document") == http.StatusForbidden, false)
		equal(t, "a frame", follow("/", "iframe"), http.StatusForbidden)
		equal(t, "a link into the API", follow("/SEMP/v2/config"+vpn, "document"), http.StatusForbidden)
	})
}
