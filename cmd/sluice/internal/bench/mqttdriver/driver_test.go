package mqttdriver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"go.uber.org/goleak"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is the timeout of runs that are meant to reach it.
const patience = 2 * time.Second

func run(ctx context.Context, options link.Options, w bench.Workload) (bench.Result, error) {
	options.Topic = "bench/test"
	driver, err := New(options)
	if err != nil {
		return bench.Result{}, err
	}
	return bench.Run(ctx, driver, w, nil)
}

func TestSoundBrokerPassesAndKeepsNoSession(t *testing.T) {
	for name, w := range map[string]bench.Workload{
		"QoS 0":              {Count: 5000},
		"fan-out":            {Count: 300, Publishers: 2, Subscribers: 3, Undelivered: 16},
		"QoS 1":              {QoS: 1, Count: 50},
		"one at a time":      bench.Workload{QoS: 1, Count: 50}.OneAtATime(),
		"larger than a read": {QoS: 1, Count: 3, Publishers: 1, PayloadBytes: 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &relay{password: "secret"}
			w.Duration, w.Timeout = time.Minute, time.Minute
			got, err := run(t.Context(), link.Options{Address: r.start(t), Username: "u", Password: "secret"}, w)
			if err != nil {
				t.Fatal(err)
			}
			published, opened, left := r.counts()
			if got.Sent != w.Count*uint64(got.Workload.Publishers) || got.Sent != uint64(published) ||
				got.Delivered != got.Sent*uint64(got.Workload.Subscribers) {
				t.Errorf("the relay saw %d messages, but the result is %+v", published, got)
			}
			if got.SendToDelivery.Max <= 0 || (got.SendToAck != nil) != (w.QoS == 1) {
				t.Errorf("latencies are %+v and %+v", got.SendToDelivery, got.SendToAck)
			}
			if opened != w.QoS || left != 0 {
				t.Errorf("%d persistent sessions opened, %d left", opened, left)
			}
		})
	}
}

func TestRunEndsAfterItsDuration(t *testing.T) {
	w := bench.Workload{Duration: 50 * time.Millisecond, Undelivered: 8, Timeout: time.Minute}
	got, err := run(t.Context(), link.Options{Address: new(relay).start(t)}, w)
	if err != nil || got.Sent == 0 || got.Delivered != got.Sent || got.Seconds < w.Duration.Seconds() {
		t.Errorf("got %+v, %v", got, err)
	}
}

type deliveries = []*packets.PublishPacket

// at applies a fault to the nth message only.
func at(target int, fault func(*packets.PublishPacket) deliveries) func(int, *packets.PublishPacket) deliveries {
	return func(n int, p *packets.PublishPacket) deliveries {
		if n == target {
			return fault(p)
		}
		return deliveries{p}
	}
}

func altered(change func(*packets.PublishPacket)) func(int, *packets.PublishPacket) deliveries {
	return at(7, func(p *packets.PublishPacket) deliveries {
		change(p)
		return deliveries{p}
	})
}

func TestEachInjectedFaultFailsTheRun(t *testing.T) {
	const count = 100
	drop := func(*packets.PublishPacket) deliveries { return nil }
	twice := func(p *packets.PublishPacket) deliveries { return deliveries{p, p} }
	for qos := range 2 {
		var held *packets.PublishPacket
		for name, c := range map[string]struct {
			deliver func(int, *packets.PublishPacket) deliveries
			want    error
		}{
			"loss":                  {at(7, drop), bench.ErrLost},
			"loss of the last":      {at(count, drop), bench.ErrStalled},
			"duplicate":             {at(7, twice), bench.ErrDuplicated},
			"duplicate of the last": {at(count, twice), bench.ErrDuplicated},
			"flipped bit":           {altered(func(p *packets.PublishPacket) { p.Payload[60] ^= 1 }), bench.ErrCorrupted},
			"truncation":            {altered(func(p *packets.PublishPacket) { p.Payload = p.Payload[:5] }), bench.ErrCorrupted},
			"wrong topic":           {altered(func(p *packets.PublishPacket) { p.TopicName += "x" }), bench.ErrCorrupted},
			"swap": {func(n int, p *packets.PublishPacket) deliveries {
				switch n {
				case 7:
					held = p
					return nil
				case 8:
					return deliveries{p, held}
				}
				return deliveries{p}
			}, bench.ErrReordered},
		} {
			t.Run(fmt.Sprintf("%s at QoS %d", name, qos), func(t *testing.T) {
				t.Parallel()
				r := &relay{deliver: c.deliver}
				w := bench.Workload{QoS: qos, Count: count, Publishers: 1, Subscribers: 2, Timeout: patience}
				if _, err := run(t.Context(), link.Options{Address: r.start(t)}, w); !errors.Is(err, c.want) {
					t.Errorf("got %v, want %v", err, c.want)
				}
				if _, _, left := r.counts(); left != 0 {
					t.Errorf("%d sessions left", left)
				}
			})
		}
	}
}

func TestMisbehavingBrokerIsNamedAndNotOverrun(t *testing.T) {
	for name, c := range map[string]struct {
		relay *relay
		want  string
		// published is the most messages that may reach the broker.
		published int
	}{
		"no deliveries": {&relay{deliver: func(int, *packets.PublishPacket) deliveries { return nil }}, "40 deliveries and 0 acknowledgements missing", 40},
		"no acks":       {&relay{acknowledge: func(int, uint16) []uint16 { return nil }}, "0 deliveries and 4 acknowledgements missing", 4},
		"repeated acks": {&relay{acknowledge: func(_ int, id uint16) []uint16 { return []uint16{id, id} }}, "out of turn", 5},
		"lowered QoS":   {&relay{deliver: altered(func(p *packets.PublishPacket) { p.Qos = 0 })}, "delivered at QoS 0", 46},
		"hang-up":       {&relay{hangUpAt: 7}, "publisher 0: ", 7},
		"bad password":  {&relay{password: "secret"}, "bad user name or password", 0},
		"no permission": {&relay{refuseSubs: true}, "refused the subscription", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := bench.Workload{QoS: 1, Publishers: 1, Window: 4, Undelivered: 40, Timeout: patience}
			if _, err := run(t.Context(), link.Options{Address: c.relay.start(t)}, w); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if published, _, left := c.relay.counts(); published > c.published || left != 0 {
				t.Errorf("%d messages published, %d sessions left", published, left)
			}
		})
	}
}

func TestBrokerThatNeverAnswersTimesOut(t *testing.T) {
	address := listen(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
	_, err := run(t.Context(), link.Options{Address: address}, bench.Workload{Timeout: patience})
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestBrokerThatStopsReadingDoesNotHangThePublisher(t *testing.T) {
	r := &relay{deliver: func(int, *packets.PublishPacket) deliveries {
		<-t.Context().Done()
		return nil
	}}
	_, err := run(t.Context(), link.Options{Address: r.start(t)}, bench.Workload{PayloadBytes: 1 << 20, Timeout: patience})
	if !errors.Is(err, bench.ErrStalled) {
		t.Errorf("got %v", err)
	}
}

func TestInterruptedRunRemovesItsSession(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r := &relay{deliver: altered(func(*packets.PublishPacket) { interrupt() })}
	_, err := run(ctx, link.Options{Address: r.start(t)}, bench.Workload{QoS: 1, Publishers: 1, Duration: time.Minute})
	if _, opened, left := r.counts(); !errors.Is(err, context.Canceled) || opened != 1 || left != 0 {
		t.Errorf("got %v, with %d sessions opened and %d left", err, opened, left)
	}
}

func TestOptionsThatMQTTForbidsAreRefused(t *testing.T) {
	for _, options := range []link.Options{{Topic: "a/#"}, {Topic: "\xff"}, {Password: "p"}} {
		if _, err := New(options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}

func TestPauseAtAFixedRateCountsForEveryMessageThatWasDue(t *testing.T) {
	// With one in flight, only a single message is sent during the pause.
	const pause = 400 * time.Millisecond
	r := &relay{deliver: altered(func(*packets.PublishPacket) { time.Sleep(pause) })}
	w := bench.Workload{QoS: 1, Rate: 500, Duration: pause / 2, Timeout: time.Minute}.OneAtATime()
	got, err := run(t.Context(), link.Options{Address: r.start(t)}, w)
	if least := float64(pause.Microseconds() / 2); err != nil || got.Sent != 100 || got.SendToDelivery.P50 < least || got.SendToAck.P50 < least {
		t.Errorf("got %+v and %+v, %v", got, got.SendToAck, err)
	}
}
