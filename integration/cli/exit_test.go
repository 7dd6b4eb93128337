package cli_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestMistakesAreNamedBeforeConnecting(t *testing.T) {
	t.Parallel()
	nobody := harness.Address(harness.FreePort(t))
	for line, cause := range map[string]string{
		"smf pub":                         "name a topic",
		"smf pub t --bogus":               "unknown flag",
		"smf pub t x -f y":                "not both",
		"smf pub t x -p n:int8=300":       `"300" is not a valid int8`,
		"smf pub t x -p n:long=3":         "the types are bool, double",
		"smf pub t x -p n":                "name=value",
		"smf pub t x --ttl -1":            "number of seconds",
		"smf pub t x --priority 256":      "0 to 255",
		"smf pub t x --retain":            "SMF cannot express --retain",
		"smf sub t --browse":              "is for queues",
		"smf sub t --json --raw":          "json raw",
		"smf sub t --ca ca.pem":           "no TLS",
		"smf request t two words":         "one payload",
		"ftp pub t x":                     "amqp://, amqps://",
		"mqtt pub t x --priority 1":       "MQTT cannot express --priority",
		"mqtt pub t x -p n:int32=1":       "type of property n",
		"mqtt pub t x --ttl 1500ms":       "whole seconds",
		"mqtt pub t/# x":                  "+ or #",
		"mqtt sub -q q":                   "cannot receive from a queue",
		"mqtt sub t --selector a=1":       "MQTT cannot express --selector",
		"amqp pub t x -p a=1 -p a=2":      "repeated property",
		"amqp pub t x --vpn shop":         "the port chooses the VPN",
		"amqps pub t x --ca /nonexistent": "no such file",
		"http request t x --priority 1":   "REST cannot express --priority",
		"http sub t":                      "webhooks",
	} {
		words := strings.Fields(line)
		run(t, append(words[1:], "--url", words[0]+"://"+nobody)).ends(2, cause)
	}
}

func TestABrokerThatIsAbsentOrSilent(t *testing.T) {
	t.Parallel()
	nobody := harness.Address(harness.FreePort(t))
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	forEach(t, []string{"smf", "mqtt", "ws", "amqp", "http"}, func(t *testing.T, scheme string) {
		absent := run(t, []string{"pub", "t", "x", "--url", scheme + "://ann:secret@" + nobody})
		absent.ends(3, "cannot connect to "+scheme+"://"+nobody, "connection refused")
		equal(t, "the password is shown", strings.Contains(absent.stderr.String(), "secret"), false)

		code := 3
		if scheme == "http" { // which has no login to wait for
			code = 5
		}
		run(t, []string{"pub", "t", "x", "--timeout", "50ms", "--url", scheme + "://" + silent.Addr().String()}).ends(code, "within 50ms")
	})
}

func TestRefusalsNameTheirCause(t *testing.T) {
	b := start(t)
	b.Configure("PUT", harness.DefaultVPN+"/clientUsernames/ann", harness.JSON{"enabled": true, "password": "pass word"})
	forEach(t, publishers, func(t *testing.T, scheme string) {
		run(t, b.over(scheme, "pub", "-q", "odrers", "x")).ends(4, "message 1: ", "not found")
		run(t, b.over(scheme, "request", "-q", "odrers", "x")).ends(4, "not found")
		run(t, b.over(scheme, "pub", "t", "x", "--username", "ann", "--password", "wrong")).ends(4)
		right := prepare(t, b.over(scheme, "pub", "t", "x", "--username", "ann"))
		right.cmd.Env = append(right.cmd.Env, "SLUICE_PASSWORD=pass word\r")
		right.start().ends(0)

		b.CreateQueue(scheme, harness.JSON{"maxMsgSize": 1000})
		run(t, b.over(scheme, "pub", "-q", scheme, "fits", strings.Repeat("x", 2000))).ends(4, "message 2: ", "2 sent, 1 of them published")
	})
	for _, scheme := range consumers {
		run(t, b.over(scheme, "sub", "-q", "odrers")).ends(4, "cannot subscribe to queue odrers")
		run(t, b.over(scheme, "sub", "t", "--selector", "a = ")).ends(4, "selector")
		run(t, b.over(scheme, "pub", "-q", "odrers", "x", "--mode", "direct")).ends(4, "not found")
	}
	run(t, b.over("amqp", "request", "-q", "odrers", "x", "--mode", "direct", "--timeout", "2")).ends(4, "not found")
	run(t, []string{"pub", "t", "x", "--url", "mqtt://" + b.SMF}).ends(3, "does that port serve this protocol?")
	run(t, []string{"pub", "t", "x", "--url", "smfz://" + b.SMF}).ends(3, "does that port serve this protocol?")
	run(t, b.over("smf", "pub", "t", "x", "--vpn", "default")).ends(0)
	run(t, b.over("smf", "pub", "t", "x", "--vpn", "other")).ends(4, "VPN")
}

func TestWaitsEndWithATimeoutOrAnInterrupt(t *testing.T) {
	b := start(t)
	forEach(t, publishers, func(t *testing.T, scheme string) {
		b.CreateQueue(scheme, nil)
		run(t, b.over(scheme, "request", "nobody", "x", "--timeout", "50ms")).ends(5, "no reply within 50ms")
		request := run(t, b.over(scheme, "request", "-q", scheme, "x", "--timeout", "0"))
		harness.Eventually(t, "the request is sent", func() bool { return b.Depth(scheme) == 1 })
		request.interrupt().ends(130, "interrupted")
		if scheme != "http" {
			run(t, b.over(scheme, "sub", "+/>", "--timeout", "20ms")).ends(5, "no message within 20ms", "wildcards are")
			run(t, b.over(scheme, "sub", "quiet", "-n", "2")).subscribed().interrupt().ends(130, "after 0 of 2")
		}
	})
}

func TestALostBrokerEndsASubscriber(t *testing.T) {
	b := start(t)
	var subs []*process
	for _, scheme := range []string{"mqtt", "amqp"} {
		subs = append(subs, run(t, b.over(scheme, "sub", "t")).subscribed())
	}
	b.Stop()
	for _, sub := range subs {
		sub.ends(3)
	}
}

func TestSMFPassesOverAbsentHostsAndOutlivesACrash(t *testing.T) {
	b := start(t)
	b.CreateQueue("q", nil)
	hosts := "smf://" + harness.Address(harness.FreePort(t)) + "," + b.SMF + "/default"
	r, w := pipe(t)
	pub := feed(t, r, []string{"pub", "-q", "q", "--url", hosts})
	_, err := w.WriteString("before\n")
	harness.Check(t, err)
	harness.Eventually(t, "the first line is published", func() bool { return b.Depth("q") == 1 })
	b.Crash()
	_, err = w.WriteString("after\n")
	harness.Check(t, errors.Join(err, w.Close()))
	pub.ends(0, "reconnecting")
	equal(t, "payloads", run(t, []string{"sub", "-q", "q", "--raw", "-n", "2", "--url", hosts}).ends(0), "before\nafter\n")
	equal(t, "depth", b.Depth("q"), 0)
}
