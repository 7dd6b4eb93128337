// Package serve_test checks `sluice serve` as an operator meets it.
package serve_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// fails runs a command that must exit with status 1 and say all those things.
func fails(t *testing.T, cmd *exec.Cmd, says ...string) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Errorf("got %v, want exit status 1", err)
	}
	for _, want := range says {
		if !strings.Contains(string(output), want) {
			t.Errorf("the output lacks %q:\n%s", want, output)
		}
	}
}

func connect(address, username, password string) error {
	client := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + address).SetProtocolVersion(4).
		SetUsername(username).SetPassword(password).SetAutoReconnect(false))
	token := client.Connect()
	if token.Wait(); token.Error() == nil {
		client.Disconnect(1000)
	}
	return token.Error()
}

func TestTheSummarySaysWhatListensWhere(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Env = append(b.Env, "SLUICE_LOG_FORMAT=json")
	b.Start()
	b.Stop()
	listening := map[string]string{}
	for line := range strings.Lines(b.Output()) {
		var event struct{ Message, Service, Address string }
		if harness.Check(t, json.Unmarshal([]byte(line), &event)); event.Message == "listening" {
			listening[event.Service] = event.Address
		}
	}
	want := map[string]string{
		"SMF": b.SMF, "compressed SMF": b.SMFCompressed, "SMF over WebSocket": b.SMFWebSocket, "AMQP over WebSocket": b.AMQPWebSocket,
		"MQTT": b.MQTT, "MQTT over WebSocket": b.WebSocket, "AMQP": b.AMQP, "REST": b.REST, "management": b.Admin,
	}
	if fmt.Sprint(listening) != fmt.Sprint(want) || strings.Contains(b.Output(), harness.AdminPassword) {
		t.Errorf("want %v and no password in:\n%s", want, b.Output())
	}
}

func TestATakenPortIsNamedWithTheWayOut(t *testing.T) {
	t.Parallel()
	first, second := harness.Start(t), harness.New(t)
	second.AMQP = first.AMQP
	fails(t, second.Command(), "AMQP on "+first.AMQP, "address already in use", "--amqp-port")
}

func TestASecondBrokerOnTheFolderIsRefused(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	fails(t, b.Command(), b.DataDir, "in use by another broker")
	harness.Check(t, connect(b.MQTT, "", ""))
}

func TestMistakenFlagsAndVariablesNameTheCause(t *testing.T) {
	t.Parallel()
	fails(t, harness.Command("serve", "--mqtt-port", "70000"), "--mqtt-port", `or "off"`)
	fails(t, harness.Command("serve", "--listen", "127.0.0.1:1883"), "--listen", "without a port")
	cmd := harness.Command("serve")
	cmd.Env = append(cmd.Env, "SLUICE_REST_PORT=ninety")
	fails(t, cmd, "SLUICE_REST_PORT")
}

func TestPortsComeFromVariablesThenFlagsAndStay(t *testing.T) {
	t.Parallel()
	b, moved := harness.Start(t), harness.FreePort(t)
	b.Stop()
	run := func(env []string, args ...string) {
		t.Helper()
		_, adminPort, _ := net.SplitHostPort(b.Admin)
		cmd := harness.Command(slices.Concat([]string{"serve", "--admin-port", adminPort, "--smf-port=off", "--smf-compressed-port=off", "--smf-ws-port=off"}, args)...)
		cmd.Env = slices.Concat(cmd.Env, env, []string{"SLUICE_DATA=" + b.DataDir, "SLUICE_ADMIN_PORT=1"})
		harness.Check(t, cmd.Start())
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
		harness.Eventually(t, "MQTT is served on the moved port", func() bool { return connect(harness.Address(moved), "", "") == nil })
		for _, closed := range []string{b.MQTT, b.REST} {
			if socket, err := net.Dial("tcp", closed); err == nil {
				t.Errorf("%s is still open", closed)
				_ = socket.Close()
			}
		}
	}
	run([]string{fmt.Sprintf("SLUICE_MQTT_PORT=%d\r", moved)}, "--rest-port", "off")
	run(nil)
}

func TestTheAdminPasswordIsGeneratedOnceAndKeptPrivate(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.Env, b.DataDir = nil, filepath.Join(b.DataDir, "new")
	b.Start()
	path := filepath.Join(b.DataDir, "admin-password")
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	password := strings.TrimSpace(string(content))
	b.Crash()

	for given, want := range map[string]int{password: http.StatusOK, "": http.StatusUnauthorized, "admin": http.StatusUnauthorized} {
		request, err := http.NewRequest(http.MethodGet, "http://"+b.Admin+"/SEMP/v2/config/msgVpns", nil)
		harness.Check(t, err)
		request.SetBasicAuth("admin", given)
		response, err := http.DefaultClient.Do(request)
		harness.Check(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("password %q: got status %d", given, response.StatusCode)
		}
	}
	if len(password) < 20 || strings.Contains(b.Output(), password) || !strings.Contains(b.Output(), path) {
		t.Errorf("the log must name the file and not the password %q", password)
	}
	files, err := filepath.Glob(filepath.Join(b.DataDir, "*"))
	harness.Check(t, err)
	for _, name := range append(files, b.DataDir) {
		if info, err := os.Stat(name); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestOffLoopbackNobodyIsAdmittedUntilTheOperatorSaysSo(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	harness.Check(t, connect(b.MQTT, "", ""))
	b.Stop()

	b.Args = []string{"--listen", "0.0.0.0"}
	b.Start()
	if err := connect(b.MQTT, "", ""); !errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		t.Errorf("without credentials: got %v", err)
	}
	harness.Eventually(t, "the log says so", func() bool { return strings.Contains(b.Output(), "no client can connect") })
	b.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/ann", harness.JSON{"enabled": true, "password": "secret"})
	harness.Check(t, connect(b.MQTT, "ann", "secret"))
	b.Stop()

	b.Args = append(b.Args, "--allow-anonymous")
	b.Start()
	harness.Check(t, connect(b.MQTT, "", ""))
}

func TestDamagedDataStopsTheBrokerAndSaysWhere(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.Stop()
	path := filepath.Join(b.DataDir, "checkpoint")
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	content[len(content)/2]++
	harness.Check(t, os.WriteFile(path, content, 0o600))
	fails(t, b.Command(), "damaged", "file checkpoint, offset")
}

func TestBenchVerifiesSluice(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for _, qos := range []string{"0", "1"} {
		output, err := harness.Command("bench", "--address", b.MQTT, "--qos", qos, "--publishers", "2", "--count", "500", "--duration", "1m").CombinedOutput()
		if err != nil || !strings.Contains(string(output), "1000 sent, 1000 delivered: none lost") {
			t.Errorf("QoS %s: %v\n%s", qos, err, output)
		}
	}
}
