package client_test

import (
	"math"
	"math/rand/v2"
	"net"
	"sync"

	"sluice"
)

// A proxy stands between clients and a broker, and misbehaves on demand.
type proxy struct {
	address string
	all     sync.WaitGroup

	mu      sync.Mutex
	target  string
	refuses bool
	links   []*link
	// budget returns how many bytes a new link passes one way before it is cut.
	budget func() int
}

// A link is one connection. The proxy's lock guards its flags.
type link struct {
	client, broker net.Conn
	// deaf drops what the broker sends, and mute what the client does.
	deaf, mute bool
	// lingers keeps the broker's side open when the client's ends.
	lingers bool
	// sent has a token once the client has written, and said is all that it wrote.
	sent chan struct{}
	said []byte
}

func (s scene) listen() net.Listener {
	s.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	s.ok(err)
	s.Cleanup(func() { ln.Close() })
	return ln
}

func (s scene) proxy(b *sluice.Broker) *proxy { return s.proxyOn(s.listen(), b, sluice.SMF) }

func (s scene) proxyOn(ln net.Listener, b *sluice.Broker, service sluice.Service) *proxy {
	p := &proxy{address: ln.Addr().String(), target: b.Address(service).String(), budget: func() int { return math.MaxInt }}
	p.all.Go(func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			p.admit(client)
		}
	})
	s.Cleanup(func() {
		ln.Close()
		p.stop()
		p.all.Wait()
	})
	return p
}

func (p *proxy) url() string { return "smf://" + p.address }

func (p *proxy) admit(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refuses {
		client.Close()
		return
	}
	broker, err := net.Dial("tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	l, up, down := &link{client: client, broker: broker, sent: make(chan struct{}, 1)}, p.budget(), p.budget()
	p.links = append(p.links, l)
	p.all.Go(func() { p.pass(l, client, broker, &l.mute, up) })
	p.all.Go(func() { p.pass(l, broker, client, &l.deaf, down) })
}

func (p *proxy) pass(l *link, from, to net.Conn, drops *bool, budget int) {
	buffer := make([]byte, 32<<10)
	for budget > 0 {
		n, err := from.Read(buffer[:min(budget, len(buffer))])
		p.mu.Lock()
		dropped := *drops
		if from == l.client {
			l.record(buffer[:n])
		}
		p.mu.Unlock()
		if budget -= n; err == nil && !dropped {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.client.Close(); !l.lingers {
		l.broker.Close()
	}
}

func (l *link) record(b []byte) {
	if l.said = append(l.said, b...); len(l.sent) == 0 {
		l.sent <- struct{}{}
	}
}

func (p *proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// each acts on the connections so far.
func (p *proxy) each(f func(*link)) {
	p.change(func() {
		for _, l := range p.links {
			f(l)
		}
	})
}

func (p *proxy) cut() {
	p.each(func(l *link) {
		l.client.Close()
		l.broker.Close()
	})
}

func (p *proxy) stop() {
	p.change(func() { p.refuses = true })
	p.cut()
}

func (p *proxy) start(b *sluice.Broker) {
	p.change(func() { p.refuses, p.target = false, b.Address(sluice.SMF).String() })
}

// cutAtRandom cuts the present connections, and each later one within so many bytes.
func (p *proxy) cutAtRandom(seed uint64, within int) {
	random := rand.New(rand.NewPCG(seed, 0))
	p.change(func() { p.budget = func() int { return 1 + random.IntN(within) } })
	p.cut()
}

func (p *proxy) connections() (n int) {
	p.each(func(*link) { n++ })
	return n
}
