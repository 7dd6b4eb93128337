//go:build linux

package main

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func recordOf(m metric, runs map[string][]float64) *record {
	r := &record{Flags: "-runs 3", Versions: map[string]string{"NATS": "2.1"}, Figures: map[string]map[metric][]float64{}, Failures: map[string]string{}}
	for series, values := range runs {
		for _, value := range values {
			r.add(series, figures{m: value}, nil)
		}
	}
	return r
}

func TestTargetsAreJudgedByMedians(t *testing.T) {
	failed := recordOf(rate, map[string][]float64{viaAMQP: {5000}, "RabbitMQ": {1}})
	failed.add("RabbitMQ", nil, errors.New("lost one"))
	got := results{
		"direct":  recordOf(rate, map[string][]float64{viaMQTT: {90_000, 1000, 6000}, viaSMF: {5900}, "NATS": {2000, 8000, 4000, 1000}}),
		"latency": recordOf(deliveryP50, map[string][]float64{viaMQTT: {26}, viaSMF: {25}, "Mosquitto": {20}}),
		"cross":   recordOf(rate, map[string][]float64{viaMQTT: {300}, viaAMQP: {200}, "Sluice, MQTT to AMQP": {180}}),
		"amqp":    failed,
	}.tables(true)
	for _, want := range []string{
		"1 to 1, MQTT | 6,000/s | NATS: 3,000/s | 2.00x | at least 2x | yes |",
		"1 to 1, SMF | 5,900/s | NATS: 3,000/s | 1.97x | at least 2x | **no** |",
		"| 26.0 µs | Mosquitto: 20.0 µs | 1.30x | at most 1.25x | **no** |",
		"| 25.0 µs | Mosquitto: 20.0 µs | 1.25x | at most 1.25x | yes |",
		"| 180/s | AMQP: 200/s | 0.90x | at least 0.8x | yes |",
		"| 5,000/s | RabbitMQ: failed |  | at least 5x |  |",
		"peak memory | not measured |  |  | at most 768 MiB |  |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestPublishingReplacesOnlyTheRowsThatWereMeasured(t *testing.T) {
	doc := filepath.Join(t.TempDir(), "speed.md")
	if err := os.WriteFile(doc, []byte("above\n"+startMarker+"stale\n"+endMarker+"below\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	at := func(value float64) *record { return recordOf(rate, map[string][]float64{viaMQTT: {value}}) }
	for _, measured := range []results{{"direct": at(1111), "fanout": at(2222)}, {"direct": at(3333)}} {
		if err := publish(doc, measured); err != nil {
			t.Fatal(err)
		}
	}
	text, _ := os.ReadFile(doc)
	chart, _ := os.ReadFile(strings.TrimSuffix(doc, "md") + "svg")
	if err := xml.Unmarshal(chart, new(struct{})); err != nil {
		t.Error(err)
	}
	for part, want := range map[string]bool{"1,111": false, "2,222": true, "3,333": true, "stale": false} {
		if strings.Contains(string(text), part) != want || strings.Contains(string(chart), part) != want {
			t.Errorf("want %q %v in:\n%s%s", part, want, text, chart)
		}
	}
	if got := string(text); !strings.HasPrefix(got, "above\n") || !strings.HasSuffix(got, "below\n") || !strings.Contains(got, "-runs 3 -rows direct,fanout") || !strings.Contains(got, "- NATS 2.1:") {
		t.Errorf("got:\n%s", got)
	}
}

func TestEveryLineNamesItsRowsSeries(t *testing.T) {
	for _, r := range rows {
		for _, l := range r.lines {
			for _, f := range append([]figure{l.of}, l.beside...) {
				if !slices.ContainsFunc(r.series, func(s series) bool { return s.name == f.series }) {
					t.Errorf("row %s has no series %q", r.name, f.series)
				}
			}
		}
	}
}
