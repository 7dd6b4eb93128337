package bench

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// Result is the outcome of a run in which every message was verified.
type Result struct {
	Workload Workload `json:"workload"`
	Sent     uint64   `json:"sent"`
	// Delivered counts a message once for each subscriber.
	Delivered uint64 `json:"delivered"`
	// Seconds runs from the first send to the last delivery or acknowledgement.
	Seconds            float64 `json:"seconds"`
	DeliveredPerSecond float64 `json:"deliveredPerSecond"`
	SentPerSecond      float64 `json:"sentPerSecond"`
	// SendToDelivery is zero in half a run.
	SendToDelivery Latency `json:"sendToDeliveryMicros,omitzero"`
	// SendToAck is nil at QoS 0, and in a run that only consumes.
	SendToAck *Latency `json:"sendToAckMicros,omitempty"`
}

// Progress is how far a run has come.
type Progress struct {
	Elapsed                 time.Duration
	Delivered, Acknowledged uint64
}

// Latency is a distribution, in microseconds. It includes the time spent behind
// the run's other messages in flight and, at a fixed rate, starts when a message was due.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// WriteTable writes r for a person to read.
func (r Result) WriteTable(out io.Writer) error {
	var b strings.Builder
	w := r.Workload
	fmt.Fprintf(&b, "Workload    QoS %d, %d B, %d to %d, at most %d undelivered", w.QoS, w.PayloadBytes, w.Publishers, w.Subscribers, w.Undelivered)
	if w.Window > 0 {
		fmt.Fprintf(&b, ", window %d", w.Window)
	}
	if w.Rate > 0 {
		fmt.Fprintf(&b, ", %d messages/s offered", w.Rate)
	}
	faults := "lost, duplicated, reordered or corrupted"
	if w.Unordered {
		faults = "lost, duplicated or corrupted"
	}
	if w.Only == OnlyPublish {
		fmt.Fprintf(&b, "\nVerified    %d sent and acknowledged\n", r.Sent)
		fmt.Fprintf(&b, "Throughput  %.0f acknowledged messages/s over %.2f s\n", r.SentPerSecond, r.Seconds)
	} else {
		fmt.Fprintf(&b, "\nVerified    %d sent, %d delivered: none %s\n", r.Sent, r.Delivered, faults)
		fmt.Fprintf(&b, "Throughput  %.0f delivered messages/s over %.2f s\n", r.DeliveredPerSecond, r.Seconds)
	}
	if w.Only != OnlyConsume {
		fmt.Fprintf(&b, "\n%-16s %10s %10s %10s %10s %10s\n", "Latency (µs)", "p50", "p90", "p99", "p99.9", "max")
	}
	row := func(name string, l Latency) {
		fmt.Fprintf(&b, "%-16s %10.1f %10.1f %10.1f %10.1f %10.1f\n", name, l.P50, l.P90, l.P99, l.P999, l.Max)
	}
	if w.Only == "" {
		row("send to delivery", r.SendToDelivery)
	}
	if r.SendToAck != nil {
		row("send to ack", *r.SendToAck)
	}
	_, err := io.WriteString(out, b.String())
	return err
}
