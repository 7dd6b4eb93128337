package mqtt

import (
	"errors"
	"slices"

	"sluice/core"
	"sluice/protocols/mqtt/packet"
	"sluice/router"
)

// prepareAnswer returns a SUBACK or UNSUBACK for that many filters. It comes
// first, so that a request that cannot be answered changes nothing.
func (c *conn) prepareAnswer(t packet.Type, packetID uint16, filters int) (*packet.Suback, error) {
	if filters > maxFilters {
		return nil, violation(packet.QuotaExceeded, "one packet may name at most 10,000 filters")
	}
	ack := &packet.Suback{Type: t, PacketID: packetID, Codes: make([]packet.Code, filters)}
	if !c.peer.Accepts(len(ack.Append(nil, c.peer))) { // [MQTT-3.1.2-24]
		return nil, violation(packet.PacketTooLarge, "the answer would exceed the client's Maximum Packet Size")
	}
	return ack, nil
}

// parseFilter tells a filter that breaks the standard, which ends the
// connection, from one that is merely past the broker's limits.
func parseFilter(text string) (f core.Filter, refusal, fatal error) {
	f, err := core.ParseFilter(core.MQTT, text)
	if err != nil && (text == "" || core.CheckTopic(text) == nil) {
		return f, nil, violation(packet.MalformedPacket, err.Error())
	}
	return f, err, nil
}

func (c *conn) subscribe(body []byte) error {
	var s packet.Subscribe
	if err := s.Decode(body, c.peer.Version); err != nil {
		return err
	}
	suback, err := c.prepareAnswer(packet.SUBACK, s.PacketID, s.Count)
	if err != nil {
		return err
	}
	requests := make([]router.SubscribeRequest, 0, s.Count)
	for sub := range s.All() {
		filter, refusal, fatal := parseFilter(sub.Filter)
		if fatal != nil {
			return fatal
		}
		if questions[sub.Filter] != nil {
			refusal = errQuestion
		}
		requests = append(requests, router.SubscribeRequest{
			Subscription: router.Subscription{
				Filter: filter, QoS: core.QoS(sub.QoS), NoLocal: sub.NoLocal, RetainAsPublished: sub.RetainAsPublished, ID: s.SubscriptionID,
			},
			Retained: router.Retained(sub.RetainHandling), Err: refusal,
		})
	}

	c.flush()
	// The standard lets retained messages come before the SUBACK, but clients
	// that register their handler on it would miss them.
	c.wire.WithoutProducer(func() {
		c.session.Subscribe(requests)
		for i, request := range requests {
			if errors.Is(request.Err, core.SpoolUnavailable) {
				err = request.Err
				return
			}
			if suback.Codes[i] = packet.Code(request.QoS); request.Err != nil && !errors.Is(request.Err, errQuestion) {
				code, _ := codesFor(request.Err)
				suback.Codes[i], suback.Reason = code.suback, request.Err.Error()
			}
		}
		c.reply(func(b []byte) []byte { return suback.Append(b, c.peer) })
		for _, request := range requests {
			if errors.Is(request.Err, errQuestion) {
				c.answerQuestion(&request.Subscription)
			}
		}
	})
	return err
}

func (c *conn) unsubscribe(body []byte) error {
	var u packet.Unsubscribe
	if err := u.Decode(body, c.peer.Version); err != nil {
		return err
	}
	unsuback, err := c.prepareAnswer(packet.UNSUBACK, u.PacketID, u.Count)
	if err != nil {
		return err
	}
	filters := slices.Collect(u.All())
	for _, filter := range filters {
		if _, _, fatal := parseFilter(filter); fatal != nil {
			return fatal
		}
	}
	c.flush()
	existed, err := c.session.Unsubscribe(filters)
	if err != nil {
		return err
	}
	for i := range filters {
		if !existed[i] {
			unsuback.Codes[i] = packet.NoSubscriptionExisted
		}
	}
	c.reply(func(b []byte) []byte { return unsuback.Append(b, c.peer) })
	return nil
}
