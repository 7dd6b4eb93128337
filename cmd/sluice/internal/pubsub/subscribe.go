package pubsub

import (
	"context"
	"fmt"
	"time"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core"
)

// Subscriber says what to receive, and what to do with it.
type Subscriber struct {
	driver.Source
	// Idle, unless zero, ends the subscription when no message came for so long.
	Idle   time.Duration
	Output *Output
	// Answer, unless nil, returns the content of the reply to a request.
	Answer func(request *driver.Message) core.Content
}

// Subscribe writes out messages until the limit, a silence or an interrupt. A
// message is acknowledged only after it was written, and answered if it is to be.
func (s *Session) Subscribe(ctx context.Context, sub *Subscriber) error {
	if sub.Answer == nil {
		return s.consume(ctx, sub, nil)
	}
	// On one connection, a reply's confirmation could wait behind unread requests.
	return s.connected(ctx, func(replies driver.Conn) error { return s.consume(ctx, sub, replies) })
}

func (s *Session) consume(ctx context.Context, sub *Subscriber, replies driver.Conn) error {
	return s.connected(ctx, func(conn driver.Conn) error {
		var messages driver.Subscription
		err := s.step(ctx, func(ctx context.Context) (err error) {
			messages, err = conn.Subscribe(ctx, sub.Source)
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot subscribe to %s: %w", describe(sub.From), err)
		}
		if advice := s.Broker.WildcardAdvice(sub.From.Name); advice != "" && sub.From.Kind == core.ToTopic {
			s.Notice("%s", advice)
		}
		s.Notice("subscribed to %s on %s", describe(sub.From), s.Broker)

		for count := 0; sub.Limit == 0 || count < sub.Limit; count++ {
			m, err := receive(ctx, messages, sub.Idle)
			if err != nil {
				return sub.ending(err, count)
			}
			if m.AfterDiscard {
				s.Notice("the broker discarded messages that were not read in time; --guaranteed would keep them")
			}
			if err := sub.Output.write(ctx, m); err != nil {
				return sub.ending(err, count)
			}
			// What was written is finished with, interrupt or not.
			finishing := context.WithoutCancel(ctx)
			if replies != nil && m.ReplyTo.Name != "" {
				if err := s.reply(finishing, replies, m, sub.Answer(m)); err != nil {
					return err
				}
			}
			if err := s.step(finishing, messages.Acknowledge); err != nil {
				return err
			}
		}
		return nil
	})
}

func receive(ctx context.Context, messages driver.Subscription, idle time.Duration) (*driver.Message, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := within(ctx, idle, "message")
	defer cancel()
	return messages.Receive(ctx)
}

// ending returns nil if err is a proper end after count messages.
func (sub *Subscriber) ending(err error, count int) error {
	silence, interrupt := failedAs(err, driver.TimedOut), failedAs(err, driver.Interrupted)
	switch {
	case silence && sub.Browse, sub.Limit == 0 && (interrupt || silence && count > 0):
		return nil
	case sub.Limit > 0 && (silence || interrupt):
		return fmt.Errorf("%w, after %d of %d", err, count, sub.Limit)
	}
	return err
}

// reply goes on after a refusal, which is usually a requester that has given up.
func (s *Session) reply(ctx context.Context, conn driver.Conn, request *driver.Message, content core.Content) error {
	reply := &driver.Message{Content: content, Destination: request.ReplyTo, Mode: core.Persistent, IsReply: true}
	if reply.CorrelationID = request.CorrelationID; len(reply.CorrelationID) == 0 {
		reply.CorrelationID = []byte(request.MessageID)
	}
	return s.step(ctx, func(ctx context.Context) error {
		confirm, err := conn.Publish(ctx, reply)
		if err != nil {
			return fmt.Errorf("cannot reply: %w", err)
		}
		if err = confirm(ctx); failedAs(err, driver.Refused) {
			s.Notice("the reply to %s was refused: %v", describe(request.ReplyTo), err)
			return nil
		}
		return err
	})
}

// Echo is an Answer that returns the request's payload.
func Echo(request *driver.Message) core.Content {
	content := core.Content{Body: request.Body, ContentType: request.ContentType, ContentEncoding: request.ContentEncoding}
	if kind := kindOf(request); kind != core.BodyBytes && kind != core.BodyObject {
		content.Kind = core.BodyText
	}
	return content
}

func describe(d core.Destination) string {
	if d.Kind == core.ToQueue {
		return "queue " + d.Name
	}
	return "topic " + d.Name
}
