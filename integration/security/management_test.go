package security_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sluice/integration/harness"
)

var admin = login{username: "admin", password: harness.AdminPassword}

func as(who login) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(who.username, who.password) }
}

func (s *scene) exchange(settings *tls.Config, method, url, body string, changes ...func(*http.Request)) (*http.Response, string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.patient(), method, url, strings.NewReader(body))
	check(s, err)
	for _, change := range changes {
		change(request)
	}
	response, err := s.httpClient(settings).Do(request)
	check(s, err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response, ""
	}
	content, err := io.ReadAll(response.Body)
	check(s, err)
	return response, string(content)
}

func (s *scene) request(settings *tls.Config, method, url, body string, changes ...func(*http.Request)) (int, string) {
	s.Helper()
	response, content := s.exchange(settings, method, url, body, changes...) //nolint:bodyclose // It is closed.
	return response.StatusCode, content
}

// manage sends a request to a path below /SEMP/v2, or to one of a single segment beside it.
func (s *scene) manage(who login, method, path, body string) (int, string) {
	s.Helper()
	if strings.Count(path, "/") > 1 {
		path = "/SEMP/v2" + path
	}
	return s.request(nil, method, "http://"+s.Admin+path, body, as(who))
}

// addManager gives a level globally, and one in the default VPN.
func (b *broker) addManager(name, global, inVPN string) login {
	b.put("/managementUsers/"+name, object{"password": "password of " + name, "globalAccessLevel": global})
	b.put("/managementUsers/"+name+"/msgVpnAccessLevels/default", object{"accessLevel": inVPN})
	return login{username: name, password: "password of " + name}
}

func TestEachManagementLevelCanDoItsPartAndNoMore(t *testing.T) {
	b := start(t)
	s := b.scene(t, port{})
	b.put("/msgVpns/other", nil)
	b.CreateQueue("q", nil)
	// In capitals, the level is global.
	levels := map[rune]login{
		'-': b.addManager("nobody", "none", "none"), 'r': b.addManager("reader", "none", "read-only"),
		'w': b.addManager("writer", "none", "read-write"), 'a': b.addManager("tenant", "none", "admin"),
		'R': b.addManager("auditor", "read-only", "none"), 'W': b.addManager("operator", "read-write", "none"), 'A': b.addManager("chief", "admin", "none"),
	}
	for _, c := range []struct{ allowed, method, path, body string }{
		{"rwaRWA", "GET", "/config" + vpn, ""},
		{"rwaRWA", "GET", "/monitor" + vpn + "/queues/q/msgs", ""},
		{"rwaRWA", "GET", "/monitor" + vpn + "/clients", ""},
		{"waWA", "GET", "/monitor" + vpn + "/queues/q/msgContents", ""},
		{"waWA", "PUT", "/config" + vpn + "/queues/new", ""},
		{"waWA", "PUT", "/config" + vpn + "/clientUsernames/new", ""},
		{"waWA", "PUT", "/config" + vpn + "/aclProfiles/new", ""},
		{"waWA", "PUT", "/action" + vpn + "/queues/q/deleteMsgs", ""},
		{"waWA", "PUT", "/action" + vpn + "/publish", `{"topic": "a"}`},
		{"aWA", "PUT", "/config" + vpn + "/clientProfiles/new", ""},
		{"aWA", "PUT", "/config" + vpn + "/authenticationOauthProfiles/new", ""},
		{"aWA", "PATCH", "/config" + vpn, `{"authenticationBasicType": "none"}`},
		{"WA", "PATCH", "/config" + vpn, `{"maxMsgSpoolUsage": LEVEL}`},
		{"WA", "POST", "/config/msgVpns", `{"msgVpnName": "vLEVEL"}`},
		{"WA", "PUT", "/config/msgVpns/wLEVEL", ""},
		{"WA", "DELETE", "/config/msgVpns/wLEVEL", ""},
		{"RWA", "GET", "/monitor/msgVpns/other/queues", ""},
		{"WA", "PUT", "/config/msgVpns/other/queues/new", ""},
		{"rwaRWA", "GET", "/config/declaration?msgVpnName=default", ""},
		{"RWA", "GET", "/config/declaration?msgVpnName=other", ""},
		{"A", "GET", "/config/declaration?msgVpnName=default&secrets=true", ""},
		{"RWA", "GET", "/metrics", ""},
		{"A", "POST", "/backup", ""},
		{"A", "GET", "/config/managementUsers", ""},
		{"A", "GET", "/monitor/managementUsers/chief", ""},
		{"A", "PUT", "/config/managementUsers/writer/msgVpnAccessLevels/third", `{"accessLevel": "admin"}`},
	} {
		for level, who := range levels {
			unique := strings.NewReplacer("LEVEL", fmt.Sprint(int(level))).Replace
			status, body := s.manage(who, c.method, unique(c.path), unique(c.body))
			want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[strings.ContainsRune(c.allowed, level)]
			if status != want {
				t.Errorf("%s %s by %s: got %d, want %d: %s", c.method, c.path, who.username, status, want, body)
			}
		}
	}
	for _, path := range []string{"/config/msgVpns/missing", "/monitor" + vpn + "/tap?topic=a"} {
		status, _ := s.manage(levels['r'], "GET", path, "")
		equal(t, path, status, http.StatusForbidden)
	}
	if _, list := s.manage(levels['a'], "GET", "/monitor/msgVpns", ""); strings.Contains(list, `"other"`) || !strings.Contains(list, `"default"`) {
		t.Errorf("a tenant's list of VPNs: %s", list)
	}

	chief := levels['A']
	for _, step := range []struct {
		change object
		want   int
	}{{object{"globalAccessLevel": "none"}, http.StatusForbidden}, {object{"password": "new"}, http.StatusUnauthorized}, {object{"password": ""}, http.StatusUnauthorized}} {
		b.patch("/managementUsers/chief", step.change)
		status, _ := s.manage(chief, "GET", "/config"+vpn, "")
		equal(t, fmt.Sprint("after ", step.change), status, step.want)
	}
	status, _ := s.manage(login{username: "chief"}, "GET", "/config/about/user", "")
	equal(t, "without a password", status, http.StatusUnauthorized)
}

func TestEachChangeHasAnAuditLineAtAnyLogLevel(t *testing.T) {
	b := start(t, "--log-format", "json", "--log-level", "error")
	s, writer := b.scene(t, port{}), b.addManager("writer", "none", "read-write")
	queue := "/config" + vpn + "/queues/q"
	s.manage(writer, "POST", "/config"+vpn+"/queues", `{"queueName": "q", "permission": "consume"}`)
	s.manage(writer, "GET", queue, "")
	s.manage(writer, "PATCH", queue, `{"permission": "consume", "maxBindCount": 2}`)
	s.manage(writer, "PUT", "/action"+vpn+"/queues/q/deleteMsgs", "")
	s.manage(writer, "PUT", "/config"+vpn+"/clientUsernames/u", `{"password": "secret"}`)
	s.manage(writer, "DELETE", queue, "")
	s.manage(writer, "DELETE", "/config"+vpn, "")
	b.Stop()
	var got []string
	for text := range strings.Lines(b.Output()) {
		var line struct {
			Audit                              bool
			User, Remote, Method, Path, Status string
			Changed                            json.RawMessage
		}
		check(t, json.Unmarshal([]byte(text), &line))
		if line.Audit && line.User == "writer" && strings.HasPrefix(line.Remote, "127.0.0.1:") {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s%s", line.Method, strings.TrimPrefix(line.Path, "/SEMP/v2"), line.Changed, line.Status)))
		}
	}
	if want := []string{
		"POST " + queue + ` {"permission":"consume"}`, "PATCH " + queue + ` {"maxBindCount":2}`, "PUT /action" + vpn + "/queues/q/deleteMsgs",
		"PUT /config" + vpn + `/clientUsernames/u {"password":"(not logged)"}`, "DELETE " + queue, "DELETE /config" + vpn + " UNAUTHORIZED",
	}; !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
