package client

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"sluice/translate/smfbody"
)

// A request waits for its reply.
type request struct {
	replyTopic, correlationID string
	// directTo is its topic if it is a direct message, whose refusal names only that.
	directTo string

	reply    *arrival
	err      error
	finished signal
}

func (r *request) done() bool { return r.reply != nil || r.err != nil }

func (r *request) finish(reply *arrival, err error) {
	if !r.done() {
		r.reply, r.err = reply, err
		r.finished.broadcast()
	}
}

// Request publishes m and waits for the first reply, for as long as ctx lets it.
// If the connection breaks in between it returns [ErrDisconnected].
//
// The message goes out with a ReplyTo of its own below the inbox, and with a
// CorrelationID if it had none. The reply is whatever comes to that topic, or to
// the inbox with that id.
func (c *Client) Request(ctx context.Context, m *Message) (*Delivery, error) {
	r, err := c.newRequest(ctx, m)
	if err != nil {
		return nil, err
	}
	sent := *m
	sent.ReplyTo, sent.CorrelationID = Topic(r.replyTopic), r.correlationID
	err = c.Publish(ctx, &sent)

	c.mu.Lock()
	if err == nil {
		err = c.until(ctx, &r.finished, r.done)
	}
	delete(c.requests, r.replyTopic)
	c.mu.Unlock()
	if r.reply == nil {
		return nil, cmp.Or(err, r.err)
	}
	return r.reply.open(nil), nil
}

// newRequest takes the lock.
func (c *Client) newRequest(ctx context.Context, m *Message) (*request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ready(ctx, nil); err != nil {
		return nil, err
	}
	c.requestCount++
	// The prefix tells it from the requests of an earlier client with the same inbox.
	id := c.requestPrefix + "-" + strconv.FormatUint(c.requestCount, 10)
	r := &request{replyTopic: c.welcome.P2PTopic + "/" + id, correlationID: cmp.Or(m.CorrelationID, id)}
	if m.Mode == Direct {
		r.directTo = m.Destination.Topic()
	}
	c.requests[r.replyTopic] = r
	return r, nil
}

// answerRequest reports whether the message that was just read is a reply that is awaited.
func (c *Client) answerRequest(topic string, raw []byte) bool {
	r, inbox := c.requests[topic], c.welcome.P2PTopic
	// A late reply to an earlier request may have the same id, and never has this topic.
	if r == nil && strings.HasPrefix(topic, inbox) && !strings.HasPrefix(topic[len(inbox):], "/"+c.requestPrefix) {
		r = c.correlate()
	}
	if r == nil || r.done() {
		return false
	}
	r.finish(&arrival{topic: topic, raw: keep(raw)}, nil)
	return true
}

func (c *Client) correlate() *request {
	f := &c.conn.frame
	sections, _ := smfbody.Split(f.Message.ContentSummary, f.Body)
	meta, _ := smfbody.ParseMetadata(sections.Metadata) // what cannot be read has no id
	for _, r := range c.requests {
		// A message with a ReplyTo that is the request's own is that request, sent to the inbox.
		if r.correlationID == meta.CorrelationID && meta.ReplyTo.Name != r.replyTopic && !r.done() {
			return r
		}
	}
	return nil
}

// failRequests ends the direct requests to a topic, and reports whether there were any.
func (c *Client) failRequests(topic string, err error) (found bool) {
	for _, r := range c.requests {
		if r.directTo == topic && !r.done() {
			r.finish(nil, err)
			found = true
		}
	}
	return found
}

// Reply publishes reply to the request's ReplyTo, marked as a reply and with the
// request's CorrelationID or, failing that, its MessageID.
func (c *Client) Reply(ctx context.Context, request *Delivery, reply *Message) error {
	if request.ReplyTo.Name == "" {
		return invalid("the request has no ReplyTo")
	}
	sent := *reply
	sent.Destination, sent.IsReply, sent.CorrelationID = request.ReplyTo, true, cmp.Or(request.CorrelationID, request.MessageID)
	return c.Publish(ctx, &sent)
}
