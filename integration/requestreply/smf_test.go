package requestreply_test

import (
	"cmp"
	"context"
	"errors"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

func dialSMF(r *route) *smf.Client {
	client, err := smf.Dial(r.ctx, smf.Options{ReconnectFor: -1}, "smf://"+r.SMF)
	harness.Check(r.t, err)
	r.t.Cleanup(func() { _ = client.Close(r.ctx) })
	return client
}

func (r *route) smfMode() smf.DeliveryMode {
	if r.guaranteed {
		return smf.Persistent
	}
	return smf.Direct
}

func (r *route) smfRequest(q question) *smf.Message {
	m := &smf.Message{Destination: smf.Topic(r.name), Mode: r.smfMode(), Body: q.body, CorrelationID: q.correlation, MessageID: q.messageID}
	if r.toQueue {
		m.Destination = smf.Queue(r.name)
	}
	return m
}

func smfAnswer(d *smf.Delivery) answer {
	by, _ := d.Properties.Get(answeredBy)
	return answer{string(d.Bytes()), d.CorrelationID, textOf(by)}
}

type smfSource interface {
	Receive(context.Context) (*smf.Delivery, error)
}

func receiveSMF(r *route, from smfSource, handle func(*smf.Delivery)) {
	for {
		d, err := from.Receive(r.ctx)
		if err != nil {
			return
		}
		handle(d)
		_ = d.Ack() // if this fails, so does the next Receive
	}
}

func askOverSMF(r *route) func(question) (answer, error) {
	client := dialSMF(r)
	return func(q question) (answer, error) {
		q.correlation = cmp.Or(q.correlation, q.messageID) // or Request would make one up
		d, err := client.Request(r.ctx, r.smfRequest(q))
		if err != nil {
			return answer{}, err
		} else if !d.IsReply {
			err = errors.New("it is not marked as a reply")
		}
		return smfAnswer(d), err
	}
}

func askOverSMFWithAQueue(r *route) func(question) (answer, error) {
	var replies pending
	client := dialSMF(r)
	queue, err := client.Consume(r.ctx, "", smf.ConsumeOptions{Temporary: true})
	harness.Check(r.t, err)
	go receiveSMF(r, queue, func(d *smf.Delivery) { replies.deliver(smfAnswer(d)) })
	return func(q question) (answer, error) {
		m := r.smfRequest(q)
		m.ReplyTo = smf.Queue(queue.Name())
		return replies.ask(r.ctx, q, func() error { return client.Publish(r.ctx, m) })
	}
}

func answerOverSMF(r *route) {
	var (
		client   = dialSMF(r)
		requests smfSource
		err      error
	)
	if r.guaranteed {
		r.CreateQueue(r.name, nil, r.name)
		requests, err = client.Consume(r.ctx, r.name, smf.ConsumeOptions{})
	} else {
		requests, err = client.Subscribe(r.ctx, smf.SubscribeOptions{}, r.name)
	}
	harness.Check(r.t, err)
	go receiveSMF(r, requests, func(d *smf.Delivery) {
		if d.ReplyTo.Name == "" {
			d.ReplyTo = smf.Topic(inboxIn(string(d.Bytes())))
		}
		// A failure shows as a missing reply.
		_ = client.Reply(r.ctx, d, &smf.Message{Mode: r.smfMode(), Body: "re: " + string(d.Bytes()), Properties: smf.Map{{Key: answeredBy, Value: "SMF"}}})
	})
}
