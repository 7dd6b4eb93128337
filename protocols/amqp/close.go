package amqp

import (
	"errors"

	"github.com/rs/zerolog"

	"sluice/core"
)

// stopSessions frees what all links hold. With release, their unsettled messages
// do not get the default outcome.
func (c *conn) stopSessions(release bool) {
	c.wire.SetProducer(nil)
	for id := range c.transactions {
		c.endTransaction(id)
	}
	for _, s := range c.sessions {
		s.stopLinks(release)
		s.forgetLinks()
	}
}

// leave returns what the client holds and answers its publishes in progress.
// If that fails, the failure replaces a client's own reason to close.
func (c *conn) leave(cause error) error {
	defer close(c.left)
	defer c.turn.Unlock()
	defer c.server.containers.leave(c)
	c.stopSessions(errors.Is(cause, core.ShuttingDown))
	if c.client == nil {
		return cause
	}
	if err := c.conclude(); !errors.Is(cause, errClosed) {
		c.client.Close() // its temporary queues linger
	} else if err = errors.Join(err, c.client.Leave()); err != nil {
		return err
	}
	return cause
}

// end tells the client why the connection closes.
func (c *conn) end(cause error) {
	cause = c.leave(cause)
	c.heartbeat.stop()

	// Connections that merely come and go stay out of the usual log.
	level, problem := zerolog.DebugLevel, describe(cause)
	if problem != nil && !errors.Is(cause, core.ShuttingDown) {
		level = zerolog.InfoLevel
	}
	c.server.Log.WithLevel(level).Str("vpn", c.vpn).Stringer("remote", c.wire.RemoteAddr()).
		Str("containerId", c.containerID[:min(len(c.containerID), maxLoggedIDBytes)]).AnErr("cause", cause).Msg("AMQP connection closed")

	var last []byte
	if problem != nil || errors.Is(cause, errClosed) {
		last = c.farewell(problem)
	}
	c.wire.Close(last)
}
