package bench

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	for _, unit := range []time.Duration{1, 37, time.Microsecond, time.Hour} {
		var odd, all histogram
		for i := time.Duration(1); i <= 1000; i += 2 {
			odd.record(i * unit)
			all.record((i + 1) * unit)
		}
		all.add(&odd)
		for _, q := range []uint64{1, 100, 500, 990, 999, 1000} {
			got, want := all.quantile(q), time.Duration(q)*unit
			if math.Abs(float64(got-want)) > float64(want)/100 {
				t.Errorf("quantile %d is %v, want %v", q, got, want)
			}
		}
	}
}

func TestAnyChangeToAPayloadIsDetected(t *testing.T) {
	p, want := newPattern(100, 0), stamp{3, 1 << 40, time.Second}
	payload, following := make([]byte, 100), make([]byte, 100)
	p.write(payload, want)
	if got, ok := p.read(payload); !ok || got != want {
		t.Fatalf("read %v, %v", got, ok)
	}
	for bit := range len(payload) * 8 {
		payload[bit/8] ^= 1 << (bit % 8)
		if _, ok := p.read(payload); ok {
			t.Errorf("bit %d can be flipped", bit)
		}
		payload[bit/8] ^= 1 << (bit % 8)
	}
	if _, ok := newPattern(100, 0).read(payload); ok {
		t.Error("another run's payload passes")
	}
	p.write(following, stamp{3, want.sequence + 1, time.Second})
	copy(payload[50:], following[50:])
	if _, ok := p.read(payload); ok {
		t.Error("the next message's tail passes")
	}
}

func TestDefaultsAreTheStandardWorkloads(t *testing.T) {
	for given, want := range map[Workload]Workload{
		{}:                            {PayloadBytes: 100, Publishers: 1, Subscribers: 1, Undelivered: 4096},
		{Subscribers: 50}:             {PayloadBytes: 100, Publishers: 1, Subscribers: 50, Undelivered: 1024},
		{QoS: 1}:                      {QoS: 1, PayloadBytes: 1024, Publishers: 16, Subscribers: 1, Window: 16, Undelivered: 4096},
		Workload{QoS: 1}.OneAtATime(): {QoS: 1, PayloadBytes: 1024, Publishers: 1, Subscribers: 1, Window: 1, Undelivered: 1},
	} {
		want.Duration, want.Timeout = DefaultDuration, DefaultTimeout
		if got := given.withDefaults(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestImpossibleWorkloadIsRefusedBeforeConnecting(t *testing.T) {
	for w, want := range map[Workload]string{
		{QoS: 2}:                              "QoS",
		{PayloadBytes: 23}:                    "payload size",
		{Publishers: -1}:                      "publishers",
		{QoS: 1, Window: 1 << 16}:             "window",
		{Publishers: 4, Undelivered: 3}:       "undelivered",
		{Rate: -1}:                            "rate",
		{Only: "both"}:                        "publish or consume",
		{Only: OnlyPublish}:                   "QoS 1",
		{Only: OnlyConsume, QoS: 1, Count: 1}: "seed",
		{Duration: -1}:                        "duration",
	} {
		if _, err := Run(t.Context(), nil, w, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want a complaint about %s", w, err, want)
		}
	}
}

func TestUnorderedStreamStillFindsLossAndDuplicates(t *testing.T) {
	var s stream
	for _, sequence := range []uint64{2, 0, 1, 5, 3} {
		if err := s.accept(stamp{sequence: sequence}, true); err != nil {
			t.Fatal(err)
		}
	}
	for _, sequence := range []uint64{2, 5} {
		if err := s.accept(stamp{sequence: sequence}, true); !errors.Is(err, ErrDuplicated) {
			t.Errorf("%d again: %v", sequence, err)
		}
	}
	if err := s.loss(0); !errors.Is(err, ErrLost) || s.next != 4 {
		t.Errorf("%d is due, with %v", s.next, err)
	}
}
