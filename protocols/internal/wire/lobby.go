package wire

import (
	"container/list"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/core/budget"
)

const (
	// lobbyGrace is how long a connection keeps its place, however many want one.
	lobbyGrace = time.Second
	// placeBytes is what a guest may send whatever the others have: enough for a
	// TLS handshake and a usual login.
	placeBytes = 12 << 10
)

var errLobbyFull = core.MemoryFull.With("connections that have not logged in have sent too much")

// Lobby bounds the connections that have not logged in, over all of a broker's
// ports, and the bytes that they have sent. When it is full, new connections wait
// in the system's backlog, and the one that has had longest makes way.
type Lobby struct {
	places int
	bytes  *budget.Budget
	// vacated wakes a listener that waits for a place.
	vacated chan struct{}

	mu     sync.Mutex
	guests list.List // oldest first
}

// NewLobby returns a lobby for that many connections.
func NewLobby(places int, bytes *budget.Budget) *Lobby {
	return &Lobby{places: places, bytes: bytes, vacated: make(chan struct{}, 1)}
}

// Listener returns ln, whose connections now begin in the lobby. It goes beneath TLS.
func (l *Lobby) Listener(ln net.Listener) net.Listener { return lobbyListener{ln, l} }

type lobbyListener struct {
	net.Listener
	lobby *Lobby
}

func (ln lobbyListener) Accept() (net.Conn, error) {
	socket, err := ln.Listener.Accept()
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return socket, err
	}
	l, g := ln.lobby, &guest{TCPConn: tcp, lobby: ln.lobby}
	g.sent.Open(l.bytes)
	for wait := l.enter(g, false); wait > 0; wait = l.enter(g, false) {
		select {
		case <-l.vacated:
		case <-time.After(wait):
		}
	}
	return g, nil
}

// enter gives g a place, or says how soon there will be one. With regardless it
// gets one even so, and a later entry restores the bound.
func (l *Lobby) enter(g *guest, regardless bool) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for l.guests.Len() >= l.places && wait <= 0 {
		oldest := l.guests.Front().Value.(*guest)
		if wait = lobbyGrace - now.Sub(oldest.since); wait <= 0 {
			l.remove(oldest)
			go oldest.Close() // which waits for a read in progress
		}
	}
	if (wait <= 0 || regardless) && !g.gone && g.place == nil {
		g.place, g.since = l.guests.PushBack(g), now
		g.waiting.Store(true)
	}
	return wait
}

// remove needs mu.
func (l *Lobby) remove(g *guest) {
	if g.place == nil {
		return
	}
	l.guests.Remove(g.place)
	g.waiting.Store(false)
	g.sent.Give(g.charged)
	g.place, g.read, g.charged = nil, 0, 0
	select {
	case l.vacated <- struct{}{}:
	default:
	}
}

// guest is a connection that came through a lobby. Embedding keeps vectored writes.
type guest struct {
	*net.TCPConn
	lobby   *Lobby
	waiting atomic.Bool
	sent    budget.Account

	// lobby.mu guards these.
	place         *list.Element
	since         time.Time
	read, charged int
	gone          bool
}

// guestOf returns the guest beneath a socket's layers, or nil.
func guestOf(socket net.Conn) *guest {
	for {
		switch layer := socket.(type) {
		case *guest:
			return layer
		case *webSocket:
			return layer.guest
		case interface{ NetConn() net.Conn }:
			socket = layer.NetConn()
		default:
			return nil
		}
	}
}

type guestKey struct{}

func guestIn(ctx context.Context) *guest {
	g, _ := ctx.Value(guestKey{}).(*guest)
	return g
}

// Read charges for each byte beyond placeBytes three times, for the room that
// growing buffers have spare and the copies that parsers make.
func (g *guest) Read(p []byte) (int, error) {
	n, err := g.TCPConn.Read(p)
	if !g.waiting.Load() {
		return n, err
	}
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	if g.place == nil {
		return n, err
	}
	g.read += n
	if more := 3*(g.read-placeBytes) - g.charged; more > 0 {
		if !g.sent.Take(more) {
			return 0, errLobbyFull
		}
		g.charged += more
	}
	return n, err
}

// leave takes a guest out of the lobby, and rejoin puts it back. It may be nil.
func (g *guest) leave() {
	if g != nil {
		g.lobby.mu.Lock()
		defer g.lobby.mu.Unlock()
		g.lobby.remove(g)
	}
}

func (g *guest) rejoin() {
	if g != nil {
		g.lobby.enter(g, true)
	}
}

func (g *guest) Close() error {
	g.lobby.mu.Lock()
	g.gone = true
	g.lobby.remove(g)
	g.lobby.mu.Unlock()
	return g.TCPConn.Close()
}
