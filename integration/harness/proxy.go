package harness

import (
	"math"
	"net"
	"sync"
	"testing"
)

// A Proxy stands between clients and a server on loopback, and misbehaves on demand.
type Proxy struct {
	// Address is where clients connect, as host:port.
	Address string

	all sync.WaitGroup

	mu     sync.Mutex
	target string
	links  []*Link
	budget func() int
	spent  func(*Link)
	hold   func(l *Link, sender net.Conn)
}

// A Link is one connection through a Proxy. Change it only in the proxy's callbacks.
type Link struct {
	Client, Server net.Conn
	// Lingers keeps the server's side open when the client's ends.
	Lingers bool
}

// Listen returns a loopback listener that is closed when the test ends.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

// NewProxy passes the connections of ln on to target, until the test ends.
func NewProxy(t testing.TB, ln net.Listener, target string) *Proxy {
	p := &Proxy{Address: ln.Addr().String(), target: target, budget: func() int { return math.MaxInt }}
	p.all.Go(func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			p.admit(client)
		}
	})
	t.Cleanup(func() {
		_ = ln.Close()
		p.Stop()
		p.all.Wait()
	})
	return p
}

func (p *Proxy) admit(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	server, err := net.Dial("tcp", p.target) // which fails at once for a stopped proxy's empty target
	if err != nil {
		_ = client.Close()
		return
	}
	l, up, down := &Link{Client: client, Server: server}, p.budget(), p.budget()
	p.links = append(p.links, l)
	p.all.Go(func() { p.pass(l, client, server, up) })
	p.all.Go(func() { p.pass(l, server, client, down) })
}

func (p *Proxy) pass(l *Link, from, to net.Conn, budget int) {
	buffer := make([]byte, 32<<10)
	for budget > 0 {
		n, err := from.Read(buffer[:min(budget, len(buffer))])
		p.mu.Lock()
		hold := p.hold
		p.mu.Unlock()
		if hold != nil {
			hold(l, from)
		}
		if budget -= n; err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if budget == 0 && p.spent != nil {
		p.spent(l)
	}
	if _ = l.Client.Close(); !l.Lingers {
		_ = l.Server.Close()
	}
}

// Each acts on the connections so far, ended ones too.
func (p *Proxy) Each(f func(*Link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		f(l)
	}
}

// Cut ends the present connections.
func (p *Proxy) Cut() {
	p.Each(func(l *Link) {
		_ = l.Client.Close()
		_ = l.Server.Close()
	})
}

// CutAfter cuts each later connection once it has passed, either way, as many bytes
// as budget returned, and then calls spent unless that is nil. No two calls overlap.
func (p *Proxy) CutAfter(budget func() int, spent func(*Link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.budget, p.spent = budget, spent
}

// Hold calls hold before it passes on what a sender, which is the link's Client or
// Server, has written, or that it has closed. That waits for as long as hold does.
func (p *Proxy) Hold(hold func(l *Link, sender net.Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hold = hold
}

// Start sends later connections to target.
func (p *Proxy) Start(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Stop cuts the present connections, and refuses others until Start.
func (p *Proxy) Stop() {
	p.Start("")
	p.Cut()
}
