package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var (
	vpnPath      = At(VPN, "v")
	queuePath    = At(Queue, "v", "q")
	userPath     = At(ClientUsername, "v", "u")
	pointPath    = At(DeliveryPoint, "v", "p")
	bindingPath  = At(QueueBinding, "v", "p", "q")
	consumerPath = At(RESTConsumer, "v", "p", "c")
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// sample returns an edit that has made an object of every kind.
func sample(t *testing.T) *Edit {
	t.Helper()
	e := NewEdit(Empty())
	must(t,
		e.Create(vpnPath, Values{"serviceMqttPlainTextListenPort": 1883, "maxEndpointCount": 2}),
		e.Create(At(ClientProfile, "v", "strict"), nil),
		e.Create(userPath, Values{"clientProfileName": "strict"}),
		e.Create(queuePath, Values{"maxTtl": 1<<32 - 1, "owner": "Zoë <&>"}),
		e.Create(queuePath.Child(QueueSubscription, "a/*/>"), nil),
		e.Create(pointPath, nil), e.Create(bindingPath, nil), e.Create(consumerPath, nil))
	return e
}

func problemOf(err error) Problem {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Problem
	}
	return 0
}

func TestEveryDefaultIsValidAndEverySettingDocumented(t *testing.T) {
	for _, k := range allKinds(Broker) {
		for _, a := range k.Attributes {
			if stored, err := a.parse(a.Default); err != nil || stored != a.Default {
				t.Errorf("%s %s: its default gives %v, %v", k.Noun, a.Name, stored, err)
			}
			if k.Attribute(a.Name) != a || !a.Fixed && a.Doc == "" {
				t.Errorf("%s %s is declared twice or not documented", k.Noun, a.Name)
			}
		}
	}
}

func TestNumbersAreHeldToTheirRanges(t *testing.T) {
	for _, k := range allKinds(Broker) {
		for _, a := range k.Attributes {
			if _, isNumber := a.Default.(int64); !isNumber || a.Fixed {
				continue
			}
			for n, want := range map[int64]Problem{a.Min - 1: Invalid, a.Min: 0, a.Max: 0, a.Max + 1: Invalid} {
				if _, err := a.parse(n); problemOf(err) != want {
					t.Errorf("%s %s = %d: %v", k.Noun, a.Name, n, err)
				}
			}
		}
	}
}

func TestWritesAreCheckedAndRefusalsNameTheCause(t *testing.T) {
	root := sample(t).Root()
	evaluated := func(target string) Values {
		return Values{"postRequestTarget": target, "requestTargetEvaluation": "substitution-expressions"}
	}
	enabledWith := func(scheme string) Values {
		return Values{"enabled": true, "remoteHost": "localhost", "authenticationScheme": scheme}
	}
	for _, c := range []struct {
		path   Path
		values Values
		want   Problem
		text   string
	}{
		{At(Queue, "missing", "q"), nil, NotFound, `"missing"`},
		{At(VPN, strings.Repeat("é", 32)), nil, 0, ""},
		{At(VPN, strings.Repeat("é", 33)), nil, Invalid, "1 to 32"},
		{At(VPN, "a\nb"), nil, Invalid, "control"},
		{At(VPN, "\xff"), nil, Invalid, "UTF-8"},
		{At(Queue, "v", DefaultDeadMessageQueue), nil, 0, ""},
		{At(Queue, "v", "#mine"), nil, Invalid, "reserved"},
		{At(Queue, "v", "a//b"), nil, Invalid, "empty level"},
		{At(Queue, "v", "a*"), nil, Invalid, "none of"},
		{At(ClientProfile, "v", "a b"), nil, Invalid, "letters"},
		{At(ClientUsername, "v", "a?"), nil, Invalid, "printable"},
		{queuePath.Child(QueueSubscription, "#share/g/a"), nil, Invalid, "shared"},
		{queuePath.Child(QueueSubscription, "!a"), nil, 0, ""},
		{queuePath.Child(QueueSubscription, "!"), nil, Invalid, "empty"},
		{queuePath.Child(QueueSubscription, "#noexport/a"), nil, Invalid, "not supported"},
		{queuePath, Values{"queueName": "q", "msgVpnName": "v"}, 0, ""},
		{queuePath, Values{"queueName": "other"}, Invalid, "cannot be changed"},
		{queuePath, Values{"maxTTL": 1}, Invalid, `"maxTTL"`},
		{queuePath, Values{"maxTtl": 1.5}, Invalid, "whole number"},
		{queuePath, Values{"maxTtl": nil}, Invalid, "whole number"},
		{queuePath, Values{"ingressEnabled": "true"}, Invalid, "true or false"},
		{queuePath, Values{"accessType": "shared"}, Invalid, "non-exclusive"},
		{queuePath, Values{"partitionCount": 0, "eventBindCountThreshold": Threshold{60, 80}}, 0, ""},
		{queuePath, Values{"deliveryCountEnabled": true}, NotSupported, "deliveryCountEnabled"},
		{queuePath, Values{"rejectLowPriorityMsgEnabled": true, "rejectMsgToSenderOnDiscardBehavior": "never"}, NotAllowed, "never"},
		{vpnPath, Values{"authenticationBasicType": "ldap"}, NotSupported, "internal"},
		{vpnPath, Values{"serviceAmqpPlainTextEnabled": true}, Invalid, "needs a port"},
		{At(VPN, "w"), Values{"serviceAmqpPlainTextListenPort": 1883}, NotAllowed, `MQTT port of message VPN "v"`},
		{userPath, Values{"clientProfileName": "missing"}, NotFound, `"missing"`},
		{consumerPath, Values{"enabled": true}, Invalid, "remoteHost"},
		{consumerPath, Values{"remoteHost": "::1"}, 0, ""},
		{consumerPath, Values{"remoteHost": "::1%a\r\nb"}, Invalid, "host name"},
		{consumerPath, Values{"remoteHost": "http://localhost"}, Invalid, "without scheme"},
		{bindingPath, Values{"postRequestTarget": "//a/../b%2Fc?d=e&f"}, 0, ""},
		{bindingPath, Values{"postRequestTarget": "/${topic()}"}, Invalid, "requestTargetEvaluation"},
		{bindingPath, evaluated("/${topic()}?id=${msgId()}"), 0, ""},
		{bindingPath, evaluated("/${topik()}"), Invalid, `no function "topik"`},
		{bindingPath, evaluated("${topic()}"), Invalid, "starts with '/'"},
		{bindingPath, evaluated("/%4${topic()}"), Invalid, "percent-encoded"},
		{bindingPath, evaluated("/?a=%4${topic()}"), Invalid, "percent-encoded"},
		{bindingPath, evaluated(`/${"a b"}`), Invalid, "percent-encoded"},
		{bindingPath.Child(RequestHeader, "X-A"), Values{"headerValue": "${topic(}"}, Invalid, "character 9"},
		{bindingPath.Child(RequestHeader, "X-A"), Values{"headerValue": `${"\r\n"}`}, Invalid, "line break"},
		{bindingPath.Child(RequestHeader, "X A"), nil, Invalid, "header name"},
		{bindingPath.Child(RequestHeader, "hoST"), nil, Invalid, "connection"},
		{bindingPath.Child(ProtectedHeader, "X-A"), Values{"headerValue": "${topic(}"}, 0, ""},
		{bindingPath.Child(ProtectedHeader, "X-A"), Values{"headerValue": "key\n"}, Invalid, "line break"},
		{consumerPath, Values{"authenticationScheme": "aws"}, NotSupported, "oauth-client"},
		{consumerPath, Values{"authenticationHttpBasicUsername": "a:b"}, Invalid, "':'"},
		{consumerPath, Values{"authenticationHttpHeaderName": "Content-Length"}, Invalid, "connection"},
		{consumerPath, Values{"authenticationOauthClientTokenEndpoint": "https://id:secret@localhost/token"}, Invalid, "without credentials"},
		{consumerPath, Values{"authenticationOauthClientTokenEndpoint": "localhost/token"}, Invalid, "https"},
		{consumerPath, Values{"authenticationScheme": "http-basic"}, 0, ""},
		{consumerPath, enabledWith("http-basic"), Invalid, "authenticationHttpBasicUsername"},
		{consumerPath, enabledWith("http-header"), Invalid, "authenticationHttpHeaderName"},
		{consumerPath, enabledWith("oauth-client"), Invalid, "authenticationOauthClientId"},
		{consumerPath, enabledWith("client-certificate"), Invalid, "tlsEnabled"},
		{bindingPath, Values{"postRequestTarget": "hook"}, Invalid, "starts with '/'"},
		{bindingPath, Values{"postRequestTarget": "/a HTTP/1.1"}, Invalid, "percent-encoded"},
		{bindingPath, Values{"postRequestTarget": "/a%2Fb|c"}, Invalid, "percent-encoded"},
	} {
		err := NewEdit(root).Replace(c.path, c.values)
		if problemOf(err) != c.want || !strings.Contains(fmt.Sprint(err), c.text) {
			t.Errorf("%q %v: got %v, want problem %d with %q", c.path.Last().Name, c.values, err, c.want, c.text)
		}
	}
}

func TestWhatIsInUseCannotBeDeleted(t *testing.T) {
	e := sample(t)
	profile := At(ClientProfile, "v", "strict")
	for _, path := range []Path{vpnPath, profile, At(ClientProfile, "v", DefaultName), At(ClientUsername, "v", DefaultName)} {
		if err := e.Delete(path); problemOf(err) != NotAllowed {
			t.Errorf("deleting %s %q: %v", path.Last().Kind.Noun, path.Last().Name, err)
		}
	}
	must(t, e.Delete(userPath), e.Delete(profile), e.Delete(queuePath), e.Delete(pointPath), e.Delete(vpnPath))
	if left := e.Root().Encode(); !bytes.Equal(left, Empty().Encode()) {
		t.Errorf("left: %s", left)
	}
}

func TestQueuesAreLimitedPerVPN(t *testing.T) {
	e := sample(t)
	must(t, e.Create(At(Queue, "v", "second"), nil), e.Update(queuePath, Values{"maxTtl": 1}))
	if err := e.Create(At(Queue, "v", "third"), nil); problemOf(err) != TooMany {
		t.Errorf("a third queue: %v", err)
	}
}

func TestABindingsHeadersAreDistinctAndLimited(t *testing.T) {
	e := sample(t)
	for i := range maxHeaders - 1 {
		must(t, e.Create(bindingPath.Child(RequestHeader, fmt.Sprint("X-", i)), nil))
	}
	for _, path := range []Path{bindingPath.Child(RequestHeader, "x-1"), bindingPath.Child(ProtectedHeader, "X-1")} {
		if err := NewEdit(e.Root()).Create(path, nil); problemOf(err) != NotAllowed {
			t.Errorf("a second X-1: %v", err)
		}
	}
	must(t, e.Create(bindingPath.Child(ProtectedHeader, "Last"), nil))
	if err := e.Create(bindingPath.Child(RequestHeader, "More"), nil); problemOf(err) != TooMany {
		t.Errorf("one header too many: %v", err)
	}
}

func TestReplaceResetsAllButThePassword(t *testing.T) {
	e := sample(t)
	must(t, e.Update(userPath, Values{"password": "open sesame", "enabled": true}), e.Replace(userPath, nil))
	user, err := e.Root().Find(userPath)
	must(t, err)
	if UsernameEnabled.Of(user) || UsernameProfile.Of(user) != DefaultName {
		t.Error("attributes were not reset")
	}
	if stored := UsernamePassword.Of(user); !PasswordMatches(stored, "open sesame") || PasswordMatches(stored, "open") || PasswordMatches("", "") {
		t.Errorf("the stored password %q matches the wrong ones", stored)
	}
	if bytes.Contains(e.Encode(), []byte("sesame")) {
		t.Error("the password is stored as given")
	}
}

func TestStoredChangesRebuildTheConfiguration(t *testing.T) {
	e := sample(t)
	must(t, e.Delete(consumerPath), e.Update(queuePath, Values{"egressEnabled": true}))
	for _, stored := range [][]byte{e.Encode(), e.Root().Encode()} {
		root, err := Empty().Apply(stored)
		must(t, err)
		if !bytes.Equal(root.Encode(), e.Root().Encode()) {
			t.Errorf("got %s\nwant %s", root.Encode(), e.Root().Encode())
		}
		queue, err := root.Find(queuePath)
		must(t, err)
		if QueueMaxTTL.Of(queue) != 1<<32-1 || QueueOwner.Of(queue) != "Zoë <&>" {
			t.Errorf("the queue came back as %v", queue.values)
		}
	}
}

func TestUnknownStoredChangesAreRefused(t *testing.T) {
	for _, stored := range []string{
		`{`, `[{"path":[]}]`, `[{"path":["msgVpns"]}]`, `[{"path":["gadgets","g"],"values":{}}]`,
		`[{"path":["msgVpns","v","queues","q"],"values":{}}]`,
		`[{"path":["msgVpns","v"],"values":{"novelty":1}}]`, `[{"path":["msgVpns","v"],"values":{"enabled":1}}]`,
	} {
		if _, err := Empty().Apply([]byte(stored)); err == nil {
			t.Errorf("%s was applied", stored)
		}
	}
}

func TestAChangeTouchesOnlyItsOwnPath(t *testing.T) {
	before := sample(t).Root()
	e := NewEdit(before)
	must(t, e.Update(userPath, Values{"clientProfileName": "strict"}))
	if e.Encode() != nil || e.Root() != before {
		t.Error("setting the same value is a change")
	}
	must(t, e.Create(At(Queue, "v", "a"), nil), e.Delete(queuePath))
	var seen []string
	for _, k := range VPN.Children {
		Diff(before.Child(VPN, "v"), e.Root().Child(VPN, "v"), k, func(old, next *Object) {
			if old != nil {
				seen = append(seen, "-"+old.Name)
			}
			if next != nil {
				seen = append(seen, "+"+next.Name)
			}
		})
	}
	if !slices.Equal(seen, []string{"+a", "-q"}) {
		t.Errorf("the difference is %v", seen)
	}
	if _, err := before.Find(queuePath); err != nil {
		t.Errorf("the earlier configuration changed: %v", err)
	}
}

func TestApplyingManyChangesLeavesTheOriginalAlone(t *testing.T) {
	edit := NewEdit(Empty())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(edit.Create(At(VPN, "v"), nil))
	for _, name := range []string{"b", "c", "d"} {
		check(edit.Create(At(Queue, "v", name), nil))
	}
	original, err := Empty().Apply(edit.Encode())
	check(err)
	before := string(original.Encode())

	edit = NewEdit(original)
	check(edit.Update(At(VPN, "v"), Values{"enabled": true}))
	check(edit.Delete(At(Queue, "v", "b")))
	check(edit.Create(At(Queue, "v", "a"), nil))
	check(edit.Create(At(QueueSubscription, "v", "c", "t"), nil))
	check(edit.Update(At(Queue, "v", "c"), Values{"maxTtl": 1}))
	next, err := original.Apply(edit.Encode())
	check(err)
	if string(original.Encode()) != before || string(next.Encode()) != string(edit.Root().Encode()) {
		t.Errorf("the original is now %s, and the result %s", original.Encode(), next.Encode())
	}
	if original.Child(VPN, "v").Child(Queue, "d") != next.Child(VPN, "v").Child(Queue, "d") {
		t.Error("a queue that no change touched was copied")
	}
}
