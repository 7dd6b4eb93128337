// Package natsdriver connects the benchmark to nats-server over its own protocol,
// for comparison. That has no acknowledgements, and so only QoS 0.
package natsdriver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
)

// Driver is a bench.Driver. A topic's levels become a subject's tokens.
type Driver struct{ link.Options }

// conn is a publisher or a subscriber.
type conn struct {
	*link.Conn
	subjects link.Topics
	// lineEnd follows the subject in a PUB.
	lineEnd  string
	payloads [][]byte
	// lineBytes is the length of the first line of the frame that was measured last.
	lineBytes int
}

const crlf = "\r\n"

func subject(topic string) string { return strings.ReplaceAll(topic, "/", ".") }

// Publish implements bench.Driver.
func (d Driver) Publish(ctx context.Context, w bench.Workload, index int) (bench.Publisher, error) {
	return d.dial(ctx, w, index, "")
}

// Subscribe implements bench.Driver.
func (d Driver) Subscribe(ctx context.Context, w bench.Workload, _ int) (bench.Subscriber, error) {
	return d.dial(ctx, w, 0, "SUB "+subject(d.Filter("*"))+" 1"+crlf)
}

// dial returns once the server has acted on the login and on commands.
func (d Driver) dial(ctx context.Context, w bench.Workload, index int, commands string) (*conn, error) {
	if w.QoS > 0 || d.Queue != "" {
		return nil, errors.New("the NATS protocol has neither QoS 1 nor queues; use the server's MQTT port")
	} else if strings.ContainsAny(d.Topic, " \t\r\n*>") {
		return nil, fmt.Errorf("%.100q has white space or a wildcard, and cannot be a NATS subject", d.Topic)
	}
	login, err := json.Marshal(map[string]any{"verbose": false, "pedantic": false, "user": d.Username, "pass": d.Password})
	if err != nil {
		return nil, err
	}
	c := &conn{subjects: link.NewTopics(d.Options, subject(d.Topic), '.', w, index), lineEnd: " " + strconv.Itoa(w.PayloadBytes) + crlf}
	plain := d.Options
	plain.TLS = nil // The server sends its INFO before the handshake.
	return c, link.Dial(ctx, plain, w, c.measure, func(socket *link.Conn) error {
		c.Conn = socket
		if err := c.await("INFO"); err != nil {
			return err
		}
		if err := c.Secure(d.TLS); err != nil {
			return err
		}
		c.Out = fmt.Appendf(c.Out, "CONNECT %s\r\n%sPING\r\n", login, commands)
		return c.await("PONG")
	})
}

func (c *conn) await(operation string) error {
	err := c.Flush()
	for err == nil {
		var frame []byte
		if frame, err = c.next(true); bytes.HasPrefix(frame, []byte(operation)) {
			return nil
		}
	}
	return fmt.Errorf("waiting for %s: %w", operation, err)
}

func isMessage(frame []byte) bool { return len(frame) > 4 && string(frame[:4]) == "MSG " }

// measure finds a line, and after "MSG subject sid [reply] size" the payload too.
func (c *conn) measure(b []byte) (int, error) {
	if c.lineBytes = bytes.IndexByte(b, '\n') + 1; !isMessage(b[:c.lineBytes]) {
		return c.lineBytes, nil
	}
	line := b[:c.lineBytes-len(crlf)]
	size, err := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	if err != nil || size < 0 || size > math.MaxInt32/2 {
		return 0, fmt.Errorf("the server sent the malformed line %.100q", line)
	}
	return c.lineBytes + size + len(crlf), nil
}

// next is Next, and answers pings.
func (c *conn) next(wait bool) ([]byte, error) {
	frame, err := c.Next(wait)
	switch {
	case isMessage(frame):
	case bytes.HasPrefix(frame, []byte("PING")):
		err = c.Send([]byte("PONG" + crlf))
	case bytes.HasPrefix(frame, []byte("-ERR")):
		err = fmt.Errorf("the server answered %.200s", bytes.TrimSpace(frame))
	}
	return frame, err
}

func (c *conn) Room() int { return math.MaxInt }

func (c *conn) Queue(payload []byte) {
	b := append(append(append(c.Out, "PUB "...), c.subjects.Next()...), c.lineEnd...)
	c.Out = append(append(b, payload...), crlf...)
}

func (c *conn) ReadAcks() (int, error) {
	_, err := c.next(true)
	return 0, err
}

func (c *conn) Receive() ([][]byte, error) {
	c.payloads = c.payloads[:0]
	for wait := true; ; wait = false {
		frame, err := c.next(wait)
		if frame == nil || err != nil {
			return c.payloads, err
		}
		if isMessage(frame) {
			name, _, _ := bytes.Cut(frame[len("MSG "):c.lineBytes], []byte(" "))
			if err := c.subjects.Check(name); err != nil {
				return nil, err
			}
			c.payloads = append(c.payloads, frame[c.lineBytes:len(frame)-len(crlf)])
		}
	}
}

func (c *conn) Acknowledge() error { return nil }

func (c *conn) Close() error { return c.Leave(nil) }
