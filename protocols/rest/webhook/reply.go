package webhook

import (
	"errors"
	"fmt"
	"sync"

	"sluice/core"
	"sluice/router"
	"sluice/translate"
)

// reply is a response that is to be published.
type reply struct {
	fields []translate.HeaderField
	body   []byte
	// err says that it is too large.
	err error
}

// replier publishes a delivery point's replies, for any number of goroutines.
type replier struct {
	// mu makes them one goroutine at a time, as the client needs.
	mu     sync.Mutex
	client *router.Client
}

type confirmation chan router.Result

func (c confirmation) Confirm(_ uint64, result router.Result) { c <- result }

// publish returns once the reply has its verdict, with what that means for the
// request. A refusal does not send the request again: the endpoint has done its
// work, and most refusals would recur.
func (r *replier) publish(from *endpoint, request *core.Message, response *reply, now core.Millis) result {
	m, err := translate.ReplyFromHTTP(request, response.fields, response.body, now)
	if err = errors.Join(response.err, err); err != nil {
		r.client.CountDiscard(core.ReasonOf(err))
	} else {
		err = r.publishAndWait(m)
	}
	switch core.ReasonOf(err) {
	case core.OK:
		from.replies.Add(1)
		return result{outcome: router.Accepted}
	case core.SpoolUnavailable: // it may not be stored
		return result{outcome: router.Released}
	}
	from.lostReplies.Add(1)
	return result{outcome: router.Accepted, remark: fmt.Errorf("a reply was discarded: %w", err)}
}

// publishAndWait waits outside the lock, so that replies share a sync.
func (r *replier) publishAndWait(m *core.Message) error {
	confirmed := make(confirmation, 1)
	r.mu.Lock()
	r.client.PublishConfirmed(m, confirmed, 0)
	r.client.Flush()
	r.mu.Unlock()
	verdict := <-confirmed
	if verdict.Err == nil && verdict.Unmatched {
		return core.NoSubscriptionMatch
	}
	return verdict.Err
}
