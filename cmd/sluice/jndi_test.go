package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice"
)

func TestJNDIFileKeepsNamesAsText(t *testing.T) {
	for name, want := range map[string]string{
		"orders/eu":  `queue.orders/eu = orders/eu`,
		"a b=c:d#e!": `queue.a\ b\=c\:d#e! = a b=c:d#e!`,
		" a ":        `queue.\ a\u0020 = \ a\u0020`,
		`a\u0041\`:   `queue.a\\u0041\\ = a\\u0041\\`,
		"a\r\nb\x1b": `queue.a\u000d\u000ab\u001b = a\u000d\u000ab\u001b`,
		"é😀":         `queue.\u00e9\ud83d\ude00 = \u00e9\ud83d\ude00`,
		"${HOME}$$":  `queue.${HOME}$$ = $${HOME}$$$$`,
	} {
		if got := (&jndiFile{queues: []string{name}}).String(); !strings.HasSuffix(got, "\n"+want+"\n") {
			t.Errorf("%q: want the line %s in:\n%s", name, want, got)
		}
	}
}

func TestJNDINameThatIsTakenGetsItsKind(t *testing.T) {
	file := jndiFile{factory: "cf", queues: []string{"a", "cf", "dynamicQueues"}, topics: []string{"b", "a", "topic/a", "b"}}
	var got []string
	for line := range strings.Lines(file.String()) {
		if strings.HasPrefix(line, "queue.") || strings.HasPrefix(line, "topic.") {
			got = append(got, line)
		}
	}
	want := `queue.a = a
queue.queue/cf = cf
queue.queue/dynamicQueues = dynamicQueues
topic.topic/topic/a = a
topic.b = b
topic.topic/a = topic/a
`
	if strings.Join(got, "") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// jndiBroker is a broker whose password is in its data folder.
type jndiBroker struct {
	*sluice.Broker
	t                  *testing.T
	dataDir, adminPort string
	password           string
}

func startJNDIBroker(t *testing.T) *jndiBroker {
	t.Setenv("SLUICE_ADMIN_PASSWORD", "")
	b := &jndiBroker{t: t, dataDir: t.TempDir(), password: "from the file"}
	b.check(os.WriteFile(filepath.Join(b.dataDir, "admin-password"), []byte("\ufeff"+b.password+"\r\n"), 0o600))
	ports := map[sluice.Service]sluice.Port{sluice.AMQP: sluice.AnyPort, sluice.Management: sluice.AnyPort}
	var err error
	b.Broker, err = sluice.Start(sluice.Options{DataDir: b.dataDir, Ports: ports, OnlyListedPorts: true})
	b.check(err)
	t.Cleanup(func() { b.check(b.Shutdown(context.Background())) })
	_, b.adminPort, _ = net.SplitHostPort(fmt.Sprint(b.Address(sluice.Management)))
	return b
}

func (b *jndiBroker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *jndiBroker) put(path string, attributes map[string]any) {
	body, _ := json.Marshal(attributes)
	request := httptest.NewRequest(http.MethodPut, "http://127.0.0.1:"+b.adminPort+"/SEMP/v2/config/msgVpns/"+path, bytes.NewReader(body))
	request.RequestURI = ""
	request.SetBasicAuth("admin", b.password)
	if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		b.t.Errorf("PUT %s: %v, %v", path, response, err)
	}
}

func (b *jndiBroker) jndi(args ...string) (string, error) {
	var out strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs(append([]string{"jndi", "--data", b.dataDir, "--admin-port", b.adminPort}, args...))
	err := root.Execute()
	return out.String(), err
}

func TestJNDIListsEveryDurableEndpoint(t *testing.T) {
	b := startJNDIBroker(t)
	want := fmt.Sprintf(`java.naming.factory.initial = org.apache.qpid.jms.jndi.JmsInitialContextFactory

connectionfactory.ConnectionFactory = amqp://%v
property.connectionfactory.ConnectionFactory.username = till
property.connectionfactory.ConnectionFactory.password = ${SLUICE_PASSWORD}

`, b.Address(sluice.AMQP))
	var creating sync.WaitGroup
	slots := make(chan struct{}, 32)
	for i := range 501 { // more than a page
		want += fmt.Sprintf("queue.q%03d = q%03[1]d\n", i)
		slots <- struct{}{}
		creating.Go(func() {
			b.put(fmt.Sprintf("default/queues/q%03d", i), map[string]any{})
			<-slots
		})
	}
	creating.Wait()
	want += "\ntopic.a,b = a,b\ntopic.orders/> = orders/>\n"

	b.put("default/topicEndpoints/unused", map[string]any{})
	conn, err := amqp.Dial(t.Context(), fmt.Sprint("amqp://", b.Address(sluice.AMQP)), nil)
	b.check(err)
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), nil)
	b.check(err)
	for address, options := range map[string]*amqp.ReceiverOptions{
		"dsub://orders/>": {Name: "audit"}, "topic://passing": nil, "": {DynamicAddress: true},
	} {
		_, err = session.NewReceiver(t.Context(), address, options)
		b.check(err)
	}

	if got, err := b.jndi("--topic", "a,b", "--username", "till"); got != want || err != nil {
		t.Errorf("got %v and:\n%s\nwant:\n%s", err, got, want)
	}
}

func TestJNDISaysWhatIsWrong(t *testing.T) {
	b := startJNDIBroker(t)
	b.put("quiet", map[string]any{"enabled": true})
	b.put("closed", map[string]any{"serviceAmqpPlainTextEnabled": true, "serviceAmqpPlainTextListenPort": 1})
	other := httptest.NewServer(http.NotFoundHandler())
	_, otherPort, _ := net.SplitHostPort(other.Listener.Addr().String())

	fails := func(want string, args ...string) {
		t.Helper()
		if out, err := b.jndi(args...); out != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q and %v, want an error with %q", args, out, err, want)
		}
	}
	fails(`no message VPN "a/b?"`, "--vpn", "a/b?")
	fails(`AMQP is off in message VPN "quiet"`, "--vpn", "quiet")
	fails(`"closed" is disabled`, "--vpn", "closed")
	fails("each need a name", "--topic", "")
	fails("no admin password", "--data", t.TempDir())
	fails("no scheme or port", "--host", "http://127.0.0.1")
	fails("not a broker's management port (HTTP 404)", "--admin-port", otherPort)
	other.Close()
	fails("no broker answers at 127.0.0.1:"+otherPort, "--admin-port", otherPort)
	t.Setenv("SLUICE_ADMIN_PASSWORD", "wrong")
	fails("refused the admin password from SLUICE_ADMIN_PASSWORD")
}
