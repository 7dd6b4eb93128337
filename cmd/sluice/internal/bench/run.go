package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// lingerTime is how long subscribers listen for duplicates of the last messages.
	lingerTime = 100 * time.Millisecond
	// watchInterval is how often a run checks that the broker makes progress.
	watchInterval = 50 * time.Millisecond
)

// errComplete ends the context of a run that found no fault.
var errComplete = errors.New("run complete")

// run is the state of one Run. It does not change once its goroutines start.
type run struct {
	workload  Workload
	pattern   *pattern
	start     time.Time
	senders   []*sender
	receivers []*receiver
	report    func(Progress)
}

// Run drives a broker with w, whose zero fields take the standard values for
// its QoS. It returns figures only if every message was verified. Meanwhile it
// calls report, unless that is nil, about once a second.
func Run(ctx context.Context, driver Driver, w Workload, report func(Progress)) (Result, error) {
	w = w.withDefaults()
	if err := w.check(); err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &run{workload: w, pattern: newPattern(w.PayloadBytes, w.Seed), report: report}
	var result Result
	err := r.connect(ctx, driver)
	if err == nil {
		result, err = r.measure(ctx, stop)
	}
	if err = errors.Join(err, r.close()); err != nil {
		return Result{}, err
	}
	return result, nil
}

func (r *run) elapsed() time.Duration { return time.Since(r.start) }

func (r *run) connect(ctx context.Context, driver Driver) error {
	w := r.workload
	for i := range w.Publishers {
		r.senders = append(r.senders, newSender(r, i))
	}
	for i := 0; i < w.Subscribers && w.Only != OnlyPublish; i++ {
		conn, err := driver.Subscribe(ctx, w, i)
		if err != nil {
			return fmt.Errorf("subscriber %d: %w", i, err)
		}
		r.receivers = append(r.receivers, &receiver{
			run: r, conn: conn, streams: make([]stream, w.Publishers), progress: make([]atomic.Uint64, w.Publishers),
		})
	}
	for i := 0; i < w.Publishers && w.Only != OnlyConsume; i++ {
		conn, err := driver.Publish(ctx, w, i)
		if err != nil {
			return fmt.Errorf("publisher %d: %w", i, err)
		}
		r.senders[i].conn = conn
	}
	select {
	case <-ctx.Done():
	case <-time.After(w.Settle):
	}
	return ctx.Err()
}

// measure runs the workload. The first cause passed to stop is its outcome.
func (r *run) measure(ctx context.Context, stop context.CancelCauseFunc) (Result, error) {
	var sending, others sync.WaitGroup
	r.start = time.Now()
	for i, receiver := range r.receivers {
		others.Go(func() { stop(fmt.Errorf("subscriber %d: %w", i, receiver.receive())) })
	}
	for i, sender := range r.senders {
		if sender.conn != nil && !sender.takesTurns() {
			others.Go(func() { stop(fmt.Errorf("publisher %d: %w", i, sender.listen())) })
		}
		sending.Go(func() {
			if err := sender.send(ctx); err != nil {
				stop(fmt.Errorf("publisher %d: %w", i, err))
			}
		})
	}
	watching, stopWatching := context.WithCancel(ctx)
	others.Go(func() {
		if r.stalls(watching) {
			stop(ErrStalled)
		}
	})
	sending.Wait()
	took := r.elapsed()
	stopWatching()
	select {
	case <-ctx.Done():
	case <-time.After(lingerTime):
	}
	stop(errComplete)
	others.Wait()

	switch err := context.Cause(ctx); {
	case errors.Is(err, errComplete):
		return r.result(took), nil
	case errors.Is(err, ErrStalled):
		return Result{}, r.explainStall()
	default:
		return Result{}, err
	}
}

// stalls reports whether, before ctx ends, the timeout passes with no message
// delivered in order or acknowledged.
func (r *run) stalls(ctx context.Context) bool {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var last uint64
	var reported time.Duration
	for lastChange := time.Now(); time.Since(lastChange) < r.workload.Timeout; {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		delivered, acked := r.progress()
		if delivered+acked != last {
			last, lastChange = delivered+acked, time.Now()
		}
		if now := r.elapsed(); r.report != nil && now >= reported+time.Second {
			reported = now.Truncate(time.Second)
			r.report(Progress{now, delivered, acked})
		}
	}
	return true
}

func (r *run) progress() (delivered, acked uint64) {
	for i, s := range r.senders {
		acked += s.acked.Load()
		for _, receiver := range r.receivers {
			delivered += receiver.progress[i].Load()
		}
	}
	return delivered, acked
}

// sent is, like the methods below, for when the goroutines have ended.
func (r *run) sent() (count uint64) {
	for _, s := range r.senders {
		count += s.sent
	}
	return count
}

func (r *run) explainStall() error {
	for i, receiver := range r.receivers {
		for publisher, s := range receiver.streams {
			if err := s.loss(publisher); err != nil {
				return fmt.Errorf("subscriber %d: %w", i, err)
			}
		}
	}
	delivered, acked := r.progress()
	missing := fmt.Sprintf("%d deliveries", r.sent()*uint64(len(r.receivers))-delivered)
	if r.workload.QoS > 0 {
		missing += fmt.Sprintf(" and %d acknowledgements", r.sent()-acked)
	}
	return fmt.Errorf("%w: nothing came for %v, with %s missing of %d messages sent", ErrStalled, r.workload.Timeout, missing, r.sent())
}

func (r *run) result(took time.Duration) Result {
	var deliveries, acks histogram
	for _, receiver := range r.receivers {
		deliveries.add(&receiver.latencies)
	}
	for _, s := range r.senders {
		acks.add(&s.latencies)
	}
	result := Result{
		Workload:           r.workload,
		Sent:               r.sent(),
		Delivered:          deliveries.count,
		Seconds:            took.Seconds(),
		DeliveredPerSecond: float64(deliveries.count) / took.Seconds(),
		SentPerSecond:      float64(r.sent()) / took.Seconds(),
	}
	if r.workload.Only == OnlyConsume {
		result.Sent, result.SentPerSecond = 0, 0
		return result
	}
	result.SendToDelivery = deliveries.latency()
	if r.workload.QoS > 0 {
		result.SendToAck = new(acks.latency())
	}
	return result
}

// close closes all connections at once, so that a stalled broker's timeouts do
// not add up, and returns one of the errors.
func (r *run) close() error {
	var group errgroup.Group
	for _, s := range r.senders {
		if s.conn != nil {
			group.Go(s.conn.Close)
		}
	}
	for _, receiver := range r.receivers {
		group.Go(receiver.conn.Close)
	}
	return group.Wait()
}
