package smf_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
)

func (p *peer) update(request frame.ClientCtrl) frame.Response {
	p.s.Helper()
	request.Type = frame.Update
	return p.Request(func(e frame.Envelope) ([]byte, error) { return request.Append(nil, e), nil }).Response
}

func TestRefusedLoginIsToldWhyAndClosed(t *testing.T) {
	s := begin(t)
	s.broker.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/guarded", harness.JSON{"enabled": true, "password": "secret"})
	first := s.tcp().as(frame.ClientCtrl{ClientName: "taken"}, "")
	for name, c := range map[string]struct {
		login    frame.ClientCtrl
		username string
		want     frame.Response
	}{
		"no password":   {username: "guarded", want: frame.Unauthorized},
		"no token":      {login: frame.ClientCtrl{AuthScheme: frame.AuthOAuth}, want: frame.Unauthorized},
		"a missing VPN": {login: frame.ClientCtrl{VPN: "missing"}, want: frame.VPNNotAllowed},
		"a name in use": {login: frame.ClientCtrl{ClientName: "taken"}, want: frame.ClientNameInUse},
		"a long name":   {login: frame.ClientCtrl{ClientName: strings.Repeat("n", 161)}, want: frame.BadRequest},
		"a certificate": {login: frame.ClientCtrl{AuthScheme: frame.AuthCertificate}, want: frame.CertificateAuthShutdown},
		"Kerberos":      {login: frame.ClientCtrl{AuthScheme: frame.AuthKerberos}, want: frame.NotImplemented},
		"XA":            {login: frame.ClientCtrl{XA: true}, want: frame.NotImplemented},
	} {
		s.run(name, func(s scene) {
			p := s.tcp()
			response := p.Login(c.login, c.username)
			expect(s, "the response", response.Response, c.want)
			expect(s, "it has a detail", response.Detail != "", c.want != frame.Unauthorized)
			p.isClosed()
		})
	}
	expect(s, "an update to a name in use", s.connect().update(frame.ClientCtrl{ClientName: "taken"}), frame.ClientNameInUse)
	first.hearsOnly()
}

func TestOperatorSeesWhatAClientSaysOfItself(t *testing.T) {
	s := begin(t)
	s.client(client.Options{Name: "billing", Description: "sends invoices"}, s.broker.SMF)
	expect[any](s, "the description", s.broker.Monitor(harness.DefaultVPN + "/clients/billing")["data"].(harness.JSON)["description"], "sends invoices")
}

func TestCapabilitiesAreWhatTheProfileAllows(t *testing.T) {
	s := begin(t)
	features := func(bits ...int) (all frame.Feature) {
		for _, bit := range bits {
			all |= 1 << bit
		}
		return all
	}
	expect(s, "the capabilities", s.connect().welcome.Router, frame.RouterCapabilities{
		Features:           features(1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 14, 15, 17, 22, 23, 25, 26),
		MaxGuaranteedBytes: 30_000_000, MaxDirectBytes: 64 << 20, AssuredCtrl: frame.Versions{Lowest: 3, Highest: 3},
	})

	s.broker.CreateQueue("q", nil)
	s.broker.Configure(http.MethodPatch, profilePath, harness.JSON{
		"allowGuaranteedMsgSendEnabled": false, "allowGuaranteedMsgReceiveEnabled": false, "allowGuaranteedEndpointCreateEnabled": false,
		"allowTransactedSessionsEnabled": false, "allowSharedSubscriptionsEnabled": false, "compressionEnabled": false,
	})
	p := s.connect()
	expect(s, "the features left", p.welcome.Router.Features, features(8, 9, 14, 17, 26))
	for _, request := range []frame.AssuredCtrl{
		{Type: frame.OpenFlow}, {Type: frame.Bind, QueueName: "q"}, {Type: frame.Create, QueueName: "new"}, transactionCtrl(frame.TxnOpen),
	} {
		p.refused(request, frame.PermissionNotAllowed)
	}
	expect(s, "sharing", p.smp(frame.SMP{Subscription: "#share/g/t"}), frame.PermissionNotAllowed)
	expect(s, "a compressed login", s.compressed().Login(frame.ClientCtrl{}, "").Response, frame.Forbidden)
}

func TestSilentClientIsClosedAndFreesItsName(t *testing.T) {
	s := begin(t)
	for name, dial := range transports {
		s.run(name, func(s scene) {
			dial(s).as(frame.ClientCtrl{ClientName: "silent", KeepAliveMillis: 1}, "").isClosed()
		})
	}
}

func TestBrokerSaysWhyItEndsAConnection(t *testing.T) {
	s := begin(t)
	web, rest := s.webSocket().loggedIn(), []*peer{s.connect(), s.compressed().loggedIn()}
	s.broker.Configure(http.MethodPatch, harness.DefaultVPN, harness.JSON{"serviceWebPlainTextEnabled": false})
	web.hears("goodbye: Message VPN Not Allowed")
	web.isClosed()
	s.broker.Stop()
	for _, p := range rest {
		last := p.Next()
		expect(s, "the last frame", describe(last), "goodbye: Service Unavailable")
		expect(s, "it has a tag", last.Tag.Set, false)
		p.isClosed()
	}
}

func TestEveryTransportIsOneStreamOfBytes(t *testing.T) {
	s := begin(t)
	for name, dial := range transports {
		s.run(name, func(s scene) {
			p := dial(s).loggedIn().subscribe(name)
			for _, b := range direct(name, "trickled") {
				p.Send([]byte{b})
			}
			bulky := strings.Repeat("0123456789", 30_000)
			p.Send(append(direct(name, bulky), direct(name, "joined")...))
			p.hearsOnly("trickled", bulky, "joined")
		})
	}
	ws := s.dialWebSocket("first", "second")
	defer ws.CloseNow() //nolint:errcheck // The broker closes it.
	expect(s, "the subprotocol", ws.Subprotocol(), "first")
	s.ok(ws.Write(s.ctx, websocket.MessageText, []byte("hello")))
	_, _, err := ws.Read(s.ctx)
	expect(s, "the answer to text", websocket.CloseStatus(err), websocket.StatusUnsupportedData)
}
