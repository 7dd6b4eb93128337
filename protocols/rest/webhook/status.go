package webhook

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
)

// health is what an operator is told about a delivery point or one of its parts.
type health struct {
	log zerolog.Logger

	mu sync.Mutex
	up bool
	// failing says that the last failure has not been followed by a success.
	failing  bool
	reason   string
	failedAt int64 // Unix seconds
}

// fail marks the part as down, and logs the cause unless it is the same as before.
func (h *health) fail(cause error, message string) {
	h.mu.Lock()
	news := !h.failing || h.reason != describe(cause)
	h.mu.Unlock()
	h.record(cause, false, news, message)
}

func (h *health) record(cause error, up, news bool, message string) {
	h.mu.Lock()
	h.up, h.failing, h.reason, h.failedAt = up, true, describe(cause), time.Now().Unix()
	h.mu.Unlock()
	if news {
		h.log.Warn().Str("cause", describe(cause)).Msg(message)
	}
}

// remark shows and logs a problem that says nothing about whether the part works.
func (h *health) remark(cause error, message string) {
	h.mu.Lock()
	h.reason, h.failedAt = describe(cause), time.Now().Unix()
	h.mu.Unlock()
	h.log.Warn().Str("cause", describe(cause)).Msg(message)
}

// describe cuts an error short, as it may quote what an endpoint sent.
func describe(cause error) string { return fmt.Sprintf("%.400s", cause) }

// succeed marks the part as up, and logs that if it was failing.
func (h *health) succeed(message string) {
	h.mu.Lock()
	news := h.failing
	h.up, h.failing = true, false
	h.mu.Unlock()
	if news {
		h.log.Info().Msg(message)
	}
}

func (h *health) setUp(up bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.up = up
}

// report is a health at one moment.
type report struct {
	up       bool
	reason   string
	failedAt int64
}

func (h *health) report() report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return report{h.up, h.reason, h.failedAt}
}

// Status is the state of a delivery point, a queue binding or a REST consumer,
// by SEMP monitor attribute name; nil for any other path. Counters start when
// the delivery point does.
func (d *DeliveryPoints) Status(path config.Path) map[string]any {
	if len(path) < 2 || len(path) > 3 || path[1].Kind != config.DeliveryPoint {
		return nil
	}
	d.mu.Lock()
	p := d.points[pointID{path[0].Name, path[1].Name}]
	_, idle := settingsOf(d.followed.Child(config.VPN, path[0].Name), path[1].Name)
	d.mu.Unlock()

	r, e := report{reason: idle}, &endpoint{}
	switch part := path.Last(); {
	case p == nil || idle != "":
	case part.Kind == config.DeliveryPoint:
		r = p.report()
	case part.Kind == config.QueueBinding:
		if i := slices.IndexFunc(p.bindings, func(b *binding) bool { return b.queue == part.Name }); i >= 0 {
			r = p.bindings[i].health.report()
		}
	case part.Kind == config.RESTConsumer:
		r.reason = "the REST consumer is disabled"
		if i := slices.IndexFunc(p.consumers, func(c *consumer) bool { return c.name == part.Name }); i >= 0 {
			r, e = p.consumers[i].health.report(), p.consumers[i].endpoint
		}
	}
	status := map[string]any{"up": r.up, "lastFailureReason": r.reason, "lastFailureTime": r.failedAt}
	if path.Last().Kind == config.RESTConsumer {
		status["remoteOutgoingConnectionUpCount"] = e.open.Load()
		status["httpRequestTxMsgCount"] = e.requests.Load()
		status["httpResponseSuccessRxMsgCount"] = e.successes.Load()
		status["httpResponseErrorRxMsgCount"] = e.refusals.Load()
		status["httpRequestTimedOutTxMsgCount"] = e.timeouts.Load()
		status["httpRequestInvalidMsgCount"] = e.invalid.Load()
		status["replyPublishedMsgCount"] = e.replies.Load()
		status["replyDiscardedMsgCount"] = e.lostReplies.Load()
	}
	return status
}

// report has a delivery point up if messages can pass: it has a binding and a
// consumer that are up. Its last failure is the latest of any part.
func (p *point) report() report {
	whole := p.health.report()
	include := func(h *health, noun, name string) bool {
		part := h.report()
		if part.reason != "" && part.failedAt >= whole.failedAt {
			whole.reason, whole.failedAt = fmt.Sprintf("%s %q: %s", noun, name, part.reason), part.failedAt
		}
		return part.up
	}
	var bound, reachable bool
	for _, b := range p.bindings {
		bound = include(&b.health, config.QueueBinding.Noun, b.queue) || bound
	}
	for _, c := range p.consumers {
		reachable = include(&c.health, config.RESTConsumer.Noun, c.name) || reachable
	}
	if len(p.bindings) == 0 {
		whole.reason = "there is no queue binding"
	}
	whole.up = bound && reachable
	return whole
}
