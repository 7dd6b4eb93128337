package mqtt

import (
	"errors"
	"time"

	"github.com/nats-io/nuid"

	"sluice/core"
	"sluice/protocols"
	"sluice/protocols/mqtt/packet"
	"sluice/router"
	"sluice/translate/mqttprop"
)

// connect takes the connection from its first byte to its CONNACK.
func (c *conn) connect() error {
	h, body, err := c.read(maxConnectBytes)
	if err != nil {
		return err
	}
	var hello packet.Connect
	err = hello.Decode(body)
	if c.peer = hello.Peer; err != nil {
		return err
	}
	if err := h.CheckLength(hello.Version); err != nil { // the version was not known before
		return err
	} else if c.server.Standby != nil {
		return c.server.Standby(c.vpn)
	}
	if err := c.identify(&hello); err != nil {
		return err
	}
	keepAliveSeconds, properties := c.negotiate(&hello)
	if !c.fits(properties) {
		return violation(packet.ImplementationSpecificError, "Maximum Packet Size leaves no room for a CONNACK")
	}
	login := router.Login{
		VPN: c.vpn, Username: hello.Username, Password: string(hello.Password), ClientID: c.clientID,
		Protocol: router.MQTT, Address: c.wire.Address(), Certificates: c.wire.Certificates(),
	}
	if c.client, err = c.server.Router.Connect(login, c); err != nil {
		return err
	}
	c.wire.Admit(c.client)
	c.out.directBytes, c.out.maxAliases = c.client.DirectBufferBytes(), min(int(hello.TopicAliasMaximum), maxAliases)
	options := c.sessionOptions(&hello)
	if c.session, err = c.client.OpenSession(options); err != nil {
		defer c.client.Close()
		if elsewhere, ok := errors.AsType[*router.Elsewhere](err); ok {
			return c.relay(elsewhere, append(h.Append(nil), body...))
		}
		return err
	}
	c.expires = options.ExpirySeconds > 0
	c.wire.SetIdleTimeout(time.Duration(keepAliveSeconds) * 1500 * time.Millisecond) // [MQTT-3.1.2-22]
	c.accept(&hello, properties)
	return nil
}

func (c *conn) identify(hello *packet.Connect) error {
	switch {
	case hello.HasAuthMethod: // [MQTT-4.12.0-1]
		return violation(packet.BadAuthenticationMethod, "extended authentication is not supported")
	case len(hello.ClientID) > maxClientIDBytes:
		return violation(packet.ClientIDNotValid, "the client id is longer than 512 bytes")
	case hello.ClientID != "":
		c.clientID = hello.ClientID
	default: // [MQTT-3.1.3-6]
		c.clientID = nuid.Next()
	}
	return nil
}

func (c *conn) sessionOptions(hello *packet.Connect) router.SessionOptions {
	options := router.SessionOptions{
		ClientID: c.clientID, CleanStart: hello.CleanStart, ExpirySeconds: hello.SessionExpirySeconds,
		Window: int(hello.ReceiveMaximum), Sink: c, Relayed: c.relayed,
	}
	if hello.Version != packet.V5 {
		if options.Window = legacyWindow; !hello.CleanStart {
			options.ExpirySeconds = router.NeverExpires
		}
	}
	if w := hello.Will; w != nil {
		options.Will = &router.Will{
			Message:      fillMessage(new(core.Message), destination(w.Topic), w.QoS, w.Retain, w.Properties, w.Payload),
			DelaySeconds: w.DelaySeconds,
		}
		if w.HasExpiry {
			options.Will.LifetimeSeconds = lifetime(w.ExpirySeconds)
		}
	}
	return options
}

// negotiate returns the keep-alive, and the CONNACK's properties but for the inbox.
func (c *conn) negotiate(hello *packet.Connect) (keepAliveSeconds uint16, p []byte) {
	keepAliveSeconds = hello.KeepAliveSeconds
	if hello.Version != packet.V5 {
		return keepAliveSeconds, nil
	}
	p = mqttprop.AppendInt(p, mqttprop.ReceiveMaximum, receiveMaximum)
	p = mqttprop.AppendInt(p, mqttprop.MaximumPacketSize, maxPacketBytes)
	p = mqttprop.AppendInt(p, mqttprop.TopicAliasMaximum, maxAliases)
	if limit := c.server.KeepAliveSeconds; limit > 0 && (keepAliveSeconds == 0 || keepAliveSeconds > limit) {
		keepAliveSeconds, p = limit, mqttprop.AppendInt(p, mqttprop.ServerKeepAlive, uint32(limit))
	}
	if hello.ClientID == "" { // [MQTT-3.1.3-7]
		p, _ = mqttprop.AppendData(p, mqttprop.AssignedClientID, c.clientID)
	}
	return keepAliveSeconds, p
}

// fits reports whether the client accepts a CONNACK with those properties [MQTT-3.1.2-24].
func (c *conn) fits(properties []byte) bool {
	return c.peer.Accepts(len((&packet.Connack{Properties: properties}).Append(nil, c.peer)))
}

func (c *conn) accept(hello *packet.Connect, properties []byte) {
	if hello.RequestResponseInfo {
		if more, _ := mqttprop.AppendData(properties, mqttprop.ResponseInfo, core.TopicToMQTT(c.session.Inbox())); c.fits(more) {
			properties = more
		}
	}
	if c.session.Resumed && hello.Version != packet.V5 {
		c.session.Inbox() // it may have asked on an earlier connection, and has no reason to subscribe again
	}
	connack := packet.Connack{SessionPresent: c.session.Resumed, Properties: properties}
	c.reply(func(b []byte) []byte { return connack.Append(b, c.peer) })
	c.session.Start()
	c.wire.SetProducer(c.produce)
}

// refuse answers a CONNECT that was understood well enough, and closes.
func (c *conn) refuse(cause error) {
	var last []byte
	if code, tell := codesFor(cause); tell && code.connack.Failed() {
		connack := packet.Connack{Code: code.connack, Reason: cause.Error()}
		if to, ok := errors.AsType[*protocols.NotLeader](cause); ok && to.Host != "" { // §4.11
			connack.Code = packet.UseAnotherServer
			if reference, _ := mqttprop.AppendData(nil, mqttprop.ServerReference, to.Address()); c.fits(reference) {
				connack.Properties = reference
			}
		}
		last = connack.Append(nil, c.peer)
	}
	if !c.peer.Accepts(len(last)) { // [MQTT-3.1.2-24]
		last = nil
	}
	c.logEnd(cause).Msg("MQTT connection refused")
	c.wire.Close(last)
}
