package amqp

import (
	"slices"
	"strings"
	"time"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate"
	"sluice/translate/amqptype"
)

// stage is how far a connection has come, which decides how it can be ended.
type stage uint8

const (
	awaitingHeader stage = iota
	authenticating
	awaitingOpen
	opened
)

const (
	mechanismPlain     = "PLAIN"
	mechanismExternal  = "EXTERNAL"
	mechanismAnonymous = "ANONYMOUS"
	// maxLoggedIDBytes is how much of a container id goes into the log.
	maxLoggedIDBytes = 256
)

// login takes a connection from its first byte to the answer to its open.
func (c *conn) login() error {
	header, err := c.exchangeHeaders(true)
	if err != nil {
		return err
	}
	var refusal error
	if header == frame.SASLHeader {
		// SASL has no code for a full VPN or a redirect, so that client hears why in a close.
		refusal = c.authenticate()
		if why := core.ReasonOf(refusal); why != core.OK && why != core.TooManyConnections && why != core.MemoryFull && !isNotLeader(refusal) {
			return refusal
		}
		c.reply(0, &frame.SASLOutcome{Code: frame.SASLOK})
		c.stage = awaitingHeader
		if _, err := c.exchangeHeaders(false); err != nil {
			return err
		}
	} else {
		refusal = c.connect(router.Login{})
	}

	c.stage = awaitingOpen
	open, err := expect[*frame.Open](c, frame.AMQP, "open")
	if err != nil {
		return err
	}
	if c.containerID = open.ContainerID; refusal != nil {
		return refusal
	}
	return c.open(open)
}

// exchangeHeaders answers the client's protocol header with the same one, or
// else with the nearest that the broker speaks and an error (§2.2).
func (c *conn) exchangeHeaders(offerSASL bool) (string, error) {
	b, err := c.peek(frame.HeaderBytes)
	if err != nil {
		return "", err
	}
	c.wire.Discard(len(b))
	const throughProtocolID = len("AMQP") + 1
	theirs, ours := string(b), frame.AMQPHeader
	if offerSASL && theirs[:throughProtocolID] != ours[:throughProtocolID] {
		ours = frame.SASLHeader
	}
	c.replyBytes([]byte(ours))
	if theirs != ours {
		return "", frame.Errorf(frame.FramingError, "the protocol header is %q, not that of AMQP 1.0", theirs)
	}
	return ours, nil
}

// expect reads the one frame that may come next.
func expect[T frame.Body](c *conn, layer frame.Type, name string) (T, error) {
	_, body, err := c.read(layer, maxLoginFrameBytes)
	wanted, ok := body.(T)
	if err == nil && !ok {
		err = frame.Errorf(frame.IllegalState, "found another frame where %s should be", name)
	}
	return wanted, err
}

// authenticate runs the SASL exchange up to its outcome (§5.3.2).
func (c *conn) authenticate() error {
	c.stage = authenticating
	offered := []string{mechanismPlain, mechanismAnonymous}
	if len(c.wire.Certificates()) > 0 && (c.server.Standby != nil || c.server.Router.AcceptsCertificates(c.vpn)) {
		offered = slices.Insert(offered, 0, mechanismExternal)
	}
	c.reply(0, &frame.SASLMechanisms{Mechanisms: offered})
	choice, err := expect[*frame.SASLInit](c, frame.SASL, "sasl-init")
	switch {
	case err != nil:
		return err
	case choice.Mechanism == mechanismAnonymous:
		return c.connect(router.Login{})
	case !slices.Contains(offered, choice.Mechanism):
		return core.BadCredentials.With("SASL mechanism %.32q was not offered", choice.Mechanism)
	case choice.Mechanism == mechanismExternal: // the certificate says who it is, whomever it asks to act as
		return c.connect(router.Login{ByCertificate: true})
	}
	message := choice.InitialResponse
	if message == nil { // RFC 4422 §5, item 2a
		c.reply(0, &frame.SASLChallenge{})
		answer, err := expect[*frame.SASLResponse](c, frame.SASL, "sasl-response")
		if err != nil {
			return err
		}
		message = answer.Response
	}
	// RFC 4616 §2: whom to act as, the username and the password.
	parts := strings.Split(string(message), "\x00")
	switch {
	case len(parts) != 3:
		return core.BadCredentials.With("the PLAIN message is malformed")
	case parts[0] != "" && parts[0] != parts[1]:
		return core.NotAuthorized.With("a client cannot act as another")
	}
	return c.connect(router.Login{Username: parts[1], Password: parts[2]})
}

func (c *conn) connect(login router.Login) (err error) {
	if c.server.Standby != nil {
		return c.server.Standby(c.vpn)
	}
	login.VPN, login.Protocol, login.Address, login.Certificates = c.vpn, router.AMQP, c.wire.Address(), c.wire.Certificates()
	if c.client, err = c.server.Router.Connect(login, c); err == nil {
		c.wire.Admit(c.client)
	}
	return err
}

func (c *conn) open(theirs *frame.Open) error {
	peerIdle := time.Duration(theirs.IdleTimeoutMillis) * time.Millisecond
	switch {
	case theirs.MaxFrameSize < frame.MinMaxFrameSize:
		return frame.Errorf(frame.InvalidField, "max-frame-size must be at least %d", frame.MinMaxFrameSize)
	case peerIdle != 0 && peerIdle < minPeerIdleTimeout:
		return frame.Errorf(frame.InvalidField, "idle-time-out must be at least %v", minPeerIdleTimeout)
	}
	if err := c.joinContainer(theirs); err != nil {
		return err
	}
	c.qpidJMS = isQpidJMS(theirs)
	c.frameBytes, c.channelMax = int(min(theirs.MaxFrameSize, maxFrameBytes)), theirs.ChannelMax
	c.reply(0, c.ourOpen())
	c.stage = opened
	c.client.SetSoftware(router.Software{Platform: textProperty(theirs, "product"), Version: textProperty(theirs, "version"), Description: theirs.ContainerID})
	c.wire.SetIdleTimeout(idleTimeout)
	if peerIdle != 0 {
		c.heartbeat.start(c.wire, peerIdle/2)
	}
	return nil
}

func (c *conn) ourOpen() *frame.Open {
	return &frame.Open{
		ContainerID: "sluice/" + c.vpn, MaxFrameSize: maxFrameBytes, ChannelMax: maxSessions - 1,
		IdleTimeoutMillis:   uint32(idleTimeout.Milliseconds() / 2),
		OfferedCapabilities: []string{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", soleConnection},
		Properties: frame.Fields{
			"product":      amqptype.AppendString(nil, "Sluice"),
			"queue-prefix": amqptype.AppendString(nil, translate.QueuePrefix),
			"topic-prefix": amqptype.AppendString(nil, translate.TopicPrefix),
		},
	}
}

// farewell returns the frames that end the connection at its present stage.
// The problem may be nil only once it is open.
func (c *conn) farewell(problem *frame.Error) (b []byte) {
	switch c.stage {
	case awaitingHeader:
		return nil
	case authenticating:
		code := frame.SASLSys
		switch problem.Condition {
		case frame.UnauthorizedAccess:
			code = frame.SASLAuth
		case frame.ConnectionForced:
			code = frame.SASLSysTemp
		}
		return (&frame.SASLOutcome{Code: code}).Append(nil, 0)
	case awaitingOpen:
		// A close needs an open before it (§2.4.1). The property tells a client
		// to wait for that close, and not to report success meanwhile.
		open := c.ourOpen()
		open.Properties["amqp:connection-establishment-failed"] = amqptype.AppendBool(nil, true)
		b = open.Append(b, 0)
	}
	return (&frame.Close{Error: problem}).Append(b, 0)
}
