package restdriver

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
)

// Driver is a bench.Driver. Publishers connect to its Address, and the subscriber listens on it.
type Driver struct{ link.Options }

// publisher has one request in flight, as HTTP clients do.
type publisher struct {
	*link.Conn
	targets link.Topics
	// head is all between a request's target and its body.
	head    string
	qos     int
	waiting atomic.Bool
}

// Publish implements bench.Driver.
func (d Driver) Publish(ctx context.Context, w bench.Workload, index int) (bench.Publisher, error) {
	target := url.URL{Path: "/TOPIC/" + d.Topic}
	if d.Topic == "" {
		target.Path = "/QUEUE/" + d.Queue
	}
	head := fmt.Sprintf(" HTTP/1.1\r\nHost: %s\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\nSolace-Delivery-Mode: %s\r\n",
		d.Address, w.PayloadBytes, []string{"Direct", "Persistent"}[w.QoS])
	if d.Username != "" {
		head += "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(d.Username+":"+d.Password)) + "\r\n"
	}
	p := &publisher{targets: link.NewTopics(d.Options, target.EscapedPath(), '/', w, index), head: head + "\r\n", qos: w.QoS}
	return p, link.Dial(ctx, d.Options, w, framing, func(socket *link.Conn) error {
		p.Conn = socket
		return nil
	})
}

func (p *publisher) Room() int {
	if p.waiting.Load() {
		return 0
	}
	return 1
}

func (p *publisher) Queue(payload []byte) {
	p.waiting.Store(true)
	p.Out = append(append(append(append(p.Out, "POST "...), p.targets.Next()...), p.head...), payload...)
}

func (p *publisher) ReadAcks() (int, error) {
	response, err := p.Next(true)
	switch {
	case err != nil:
		return 0, err
	case !bytes.HasPrefix(response, []byte("HTTP/1.1 2")):
		status, _, _ := bytes.Cut(response, crlf)
		return 0, fmt.Errorf("the broker answered %.100s %.400s", status, bytes.Join(bytes.Fields(bodyOf(response)), []byte(" ")))
	case !p.waiting.Swap(false):
		return 0, errors.New("the broker answered a request twice")
	}
	return p.qos, nil
}

func (p *publisher) Close() error { return p.Leave(nil) }
