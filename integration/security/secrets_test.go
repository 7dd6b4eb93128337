package security_test

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/core/config"
	"sluice/integration/harness"
)

// writeOnly calls visit for each secret attribute below a kind, with the path of an object named x.
func writeOnly(kind *config.Kind, path string, visit func(path string, attribute *config.Attribute)) {
	for _, a := range kind.Attributes {
		if a.WriteOnly {
			visit(path, a)
		}
	}
	for _, child := range kind.Children {
		writeOnly(child, path+"/"+child.Collection+"/x", visit)
	}
}

func TestSecretsAreNeverReturnedOrLogged(t *testing.T) {
	b := start(t, "--log-level", "debug")
	s, identity := b.scene(t, port{}), harness.Issue(t, "webhook", nil)
	const secret = "hunter2hunter2"
	var said strings.Builder
	ask := func(method, path, body string) int {
		status, response := s.manage(admin, method, path, body)
		said.WriteString(response)
		return status
	}
	attributes := 0
	writeOnly(config.Broker, "", func(path string, a *config.Attribute) {
		attributes++
		for parts, n := strings.Split(path, "/"), 3; n <= len(parts); n += 2 {
			ask("PUT", "/config"+strings.Join(parts[:n], "/"), "")
		}
		accepted := false
		for _, value := range []any{secret, secret + "\n", strings.Repeat(secret, 3000), []string{secret}, identity.KeyPEM, identity.CertificatePEM + identity.KeyPEM, ""} {
			body, err := json.Marshal(object{a.Name: value})
			check(t, err)
			ask("PATCH", "/config"+path, string(body[:len(body)-1]))
			if ask("PATCH", "/config"+path, string(body)) != http.StatusOK {
				continue
			}
			accepted = true
			equal(t, "the export", ask("GET", "/config/declaration", ""), http.StatusOK)
			for _, api := range []string{"/config", "/monitor"} {
				equal(t, "GET "+path, ask("GET", api+path, ""), http.StatusOK)
				ask("GET", api+path+"?select="+a.Name, "")
				if _, list := s.manage(admin, "GET", api+filepath.Dir(path)+"?where="+a.Name+"==*", ""); strings.Contains(list, `"x"`) {
					t.Errorf("%s can be searched by %s", path, a.Name)
				}
			}
		}
		equal(t, a.Name+" took a value", accepted, true)
	})
	equal(t, "there are secret attributes", attributes > 5, true)

	b.put(vpn+"/clientUsernames/ann", object{"enabled": true, "password": secret})
	token := b.acceptTokens(t).sign(t, "ann", nil).token
	for _, s.port = range b.plain() {
		s.connect(login{username: "ann", password: secret})
		s.connect(login{token: token})
		for _, wrong := range []login{{username: "ann", password: secret + "!"}, {token: token + "A"}} {
			_, err := s.dial(wrong)
			said.WriteString(err.Error())
		}
	}
	s.manage(login{username: secret, password: secret}, "GET", "/config"+vpn, "")
	ask("GET", "/monitor"+vpn+"/clients", "")
	b.Stop()

	said.WriteString(b.Output())
	for _, hidden := range []string{
		secret, base64.StdEncoding.EncodeToString([]byte("ann:" + secret))[:20], "argon2", harness.AdminPassword,
		strings.Split(identity.KeyPEM, "\n")[2], token[strings.LastIndex(token, "."):],
	} {
		if at := strings.Index(said.String(), hidden); at >= 0 {
			t.Errorf("a secret is shown: %s", said.String()[max(0, at-200):at+len(hidden)])
		}
	}
}

func TestTheDataFolderIsPrivateAndHoldsNoPassword(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	check(t, os.Chmod(b.DataDir, 0o777)) //nolint:gosec // as a careless mkdir leaves it
	b.Start()
	const secret = "hunter2hunter2"
	b.Configure(http.MethodPut, vpn+"/clientUsernames/ann", object{"password": secret})
	b.Configure(http.MethodPut, "/managementUsers/ann", object{"password": secret})
	b.Stop()
	hashes := 0
	check(t, filepath.Walk(b.DataDir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		} else if info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		content, _ := os.ReadFile(path) // a folder has none
		hashes += strings.Count(string(content), "argon2id")
		if strings.Contains(string(content), secret) || strings.Contains(string(content), harness.AdminPassword) {
			t.Errorf("%s holds a password", path)
		}
		return nil
	}))
	equal(t, "the hashes are there", hashes >= 2, true)
}

func TestOffLoopbackEveryProtocolIsClosedUntilThereIsAWayToLogIn(t *testing.T) {
	b := start(t)
	b.Stop()
	b.Args = append(b.Args, "--listen", "0.0.0.0")
	b.Start()
	const warning = "no client can connect"
	b.logs(t, warning)
	b.onEach(t, "Closed", append(b.plain(), b.secure()...), func(s *scene) {
		for _, who := range []login{{}, {username: "default"}, admin, s.addUser()} {
			s.refusesLogin(who, badCredentials)
		}
	})
	authority := b.acceptCertificates(t)
	b.Stop()
	b.Start()
	b.onEach(t, "Open", b.secure(), func(s *scene) { s.connect(login{certificate: harness.Issue(s, "ann", authority)}) })
	b.Stop()
	equal(t, "warnings", strings.Count(b.Output(), warning), 1)
}
