package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/core"
	"sluice/core/budget"
	"sluice/router"
	"sluice/translate"
)

// writeBytes is how much of a reply a client must take within stallTimeout.
const writeBytes = 64 << 10

var errCallerLeft = errors.New("the caller hung up")

// inbox takes the reply to one request, from any publisher's goroutine. No other
// request has its address, so a reply needs no id to find it.
type inbox struct {
	address core.Destination
	arrived chan struct{}
	// account is charged for the reply, until release.
	account *budget.Account

	mu sync.Mutex
	// ids are the correlation ids that a reply may have. There are none before the
	// request is published, or once the wait is over.
	ids   []string
	reply *core.Message
}

func (in *inbox) open(client *router.Client) {
	in.arrived = make(chan struct{})
	_, in.account = client.Buffers()
	in.address = core.Topic(client.NewSubscriber(in).Inbox())
}

func (in *inbox) expectAnswerTo(request *core.Message) {
	c := translate.Content(request)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ids = []string{string(c.CorrelationID), c.MessageID, ""}
}

// Deliver implements router.Sink.
func (in *inbox) Deliver(m *core.Message, _ bool, _ []uint32) core.Reason {
	id := string(translate.Content(m).CorrelationID)
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.ids == nil:
		return core.ConsumerGone
	case !slices.Contains(in.ids, id):
		return core.Undeliverable
	case !in.account.Take(m.Size()):
		return core.MemoryFull
	}
	in.ids, in.reply = nil, m.Clone()
	close(in.arrived)
	return core.OK
}

// release comes once the request has been answered.
func (in *inbox) release() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ids = nil; in.reply != nil {
		in.account.Give(in.reply.Size())
	}
}

// await returns the reply, or else why the wait has ended.
func (in *inbox) await(admitted context.Context, callerLeft <-chan struct{}, wait time.Duration) (_ *core.Message, err error) {
	select {
	case <-in.arrived:
	case <-callerLeft:
		err = errCallerLeft
	case <-time.After(wait):
		err = httpError{http.StatusGatewayTimeout, core.Expired.With("the request was published, and no reply came within %d ms", wait.Milliseconds())}
	case <-admitted.Done(): // never a 4xx, which would say that nothing was published
		err = httpError{http.StatusServiceUnavailable, fmt.Errorf("the request was published, and the wait for its reply cut short: %w", context.Cause(admitted))}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ids = nil; in.reply != nil {
		return in.reply, nil
	}
	return nil, err
}

// writeReply ends a request with m as its 200.
func writeReply(w http.ResponseWriter, m *core.Message, now core.Millis) {
	fields, body := translate.ToHTTP(m, now)
	header, control := w.Header(), http.NewResponseController(w)
	for _, f := range fields {
		header[f.Name] = append(header[f.Name], f.Value) // not Add, which would change the name's case
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	for more := true; more; more = len(body) > 0 {
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout)) // fails only on a closed socket
		n, err := w.Write(body[:min(len(body), writeBytes)])
		if err != nil {
			return
		}
		body = body[n:]
	}
}
