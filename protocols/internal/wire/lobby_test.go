package wire

import (
	"errors"
	"io"
	"net"
	"testing"

	"sluice/core"
	"sluice/core/budget"
)

type tenant struct {
	budget    *budget.Budget
	in, out   budget.Account
	discarded int
}

func newTenant(bytes int64) *tenant {
	c := &tenant{budget: budget.NewPool(1 << 40).NewBudget(nil)}
	c.budget.SetLimit(bytes)
	c.in.Open(c.budget)
	c.out.Open(c.budget)
	return c
}

func (c *tenant) Buffers() (_, _ *budget.Account) { return &c.in, &c.out }
func (c *tenant) CountDiscard(core.Reason)        { c.discarded++ }

// newLobby returns a function that connects to a lobby, and gives both ends.
func newLobby(t *testing.T, places int, bytes *budget.Budget) func() (*Conn, net.Conn) {
	raw, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ln := NewLobby(places, bytes).Listener(raw)
	t.Cleanup(func() { _ = ln.Close() })
	return func() (*Conn, net.Conn) {
		peer, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		socket, _ := ln.Accept()
		c := NewConn(socket)
		t.Cleanup(func() {
			_ = peer.Close()
			c.Close(nil)
		})
		return c, peer
	}
}

func TestTheOldestWhoHasNotLoggedInMakesWay(t *testing.T) {
	connect := newLobby(t, 2, newTenant(1<<20).budget)
	admitted, admittedPeer := connect()
	admitted.Admit(newTenant(1 << 20))
	_, oldestPeer := connect()
	younger, youngerPeer := connect()
	connect()
	if _, err := oldestPeer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest: got %v", err)
	}
	for c, peer := range map[*Conn]net.Conn{admitted: admittedPeer, younger: youngerPeer} {
		if _, _ = peer.Write([]byte("x")); c.Fill(1) != nil {
			t.Error("another was closed too")
		}
	}
}

func TestLargeLoginsCannotKeepOutAUsualOne(t *testing.T) {
	bytes := newTenant(1).budget
	connect := newLobby(t, 2, bytes)
	for size, want := range map[int]error{placeBytes + 1: core.MemoryFull, placeBytes: nil} {
		c, peer := connect()
		_, _ = peer.Write(make([]byte, size))
		if err := c.Fill(size); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestBuffersStayWithinTheBudgetAndAreGivenBack(t *testing.T) {
	c, peer := pipe(t)
	client := newTenant(1 << 20)
	c.Reply(adding("before the login"))
	c.Admit(client)
	reason, message := core.OK, adding(string(make([]byte, 1000)))
	for reason == core.OK {
		reason = c.Offer(1000, 1<<30, message)
	}
	if reason != core.MemoryFull || client.budget.Used() > 1<<20 {
		t.Errorf("output: got %v at %d bytes", reason, client.budget.Used())
	}
	go func() { _, _ = peer.Write(make([]byte, 2<<20)) }()
	if err := c.Fill(2 << 20); !errors.Is(err, core.MemoryFull) || client.discarded != 1 {
		t.Errorf("input: got %v, and %d discards", err, client.discarded)
	}
	_ = peer.Close()
	if c.Close(nil); client.budget.Used() != 0 {
		t.Errorf("%d bytes were not given back", client.budget.Used())
	}
}
