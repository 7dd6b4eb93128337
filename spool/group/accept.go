package group

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"sluice/spool"
)

// maxStrangers bounds the connections that have yet to prove the secret. The
// oldest makes way for a new one, so that idle ones cannot keep a peer out.
const maxStrangers = 64

// accept serves the peer port until it is closed.
func (n *Node) accept() {
	var (
		serving   sync.WaitGroup
		strangers [maxStrangers]context.CancelFunc
	)
	defer serving.Wait()
	for count := 0; ; count++ {
		raw, err := n.opts.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			time.Sleep(n.tick)
			continue
		}
		slot := &strangers[count%maxStrangers]
		if *slot != nil {
			(*slot)()
		}
		proving, giveUp := context.WithTimeout(n.ctx, silenceTicks*n.tick)
		*slot = giveUp
		serving.Go(func() {
			defer raw.Close()
			defer context.AfterFunc(n.ctx, func() { _ = raw.Close() })()
			conn := tls.Server(raw, n.tls)
			err := conn.HandshakeContext(proving)
			if giveUp(); err == nil {
				n.serve(newWire(conn, silenceTicks*n.tick), raw)
			}
		})
	}
}

func (n *Node) serve(w *wire, raw net.Conn) {
	var first opening
	if w.readJSON(&first) != nil {
		return
	} else if first.Copy != nil {
		n.serveCopy(w, first)
		return
	} else if first.Digest != nil {
		n.serveDigest(w, first)
		return
	}
	w.readsIdle = true
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for {
			e, err := w.readMessage()
			if e.From = first.From; err != nil {
				n.deliver(spool.Envelope{From: first.From})
				return
			}
			n.deliver(e)
		}
	}()
	beat := time.NewTicker(2 * n.tick)
	defer beat.Stop()
	for w.writeJSON(n.hello()) == nil {
		select {
		case <-beat.C:
		case <-gone:
			return
		}
	}
	_ = raw.Close()
	<-gone
}

// deliver drops what comes between two spools.
func (n *Node) deliver(e spool.Envelope) {
	if s := n.spool.Load(); s != nil {
		s.Deliver(e)
	}
}

func (n *Node) serveCopy(w *wire, asked opening) {
	s := n.spool.Load()
	if s == nil || s.Report().Roster.Group != asked.Group {
		return
	}
	out := bufio.NewWriterSize(w, 256<<10)
	if err := errors.Join(s.Copy(out, asked.ID, *asked.Copy), out.Flush()); err != nil && n.ctx.Err() == nil {
		n.log.Warn().Str("peer", asked.From).Err(err).Msg("a copy for a peer was cut short")
	}
}
