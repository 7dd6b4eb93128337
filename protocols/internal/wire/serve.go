package wire

import (
	"bytes"
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	acceptPause     = 100 * time.Millisecond
	httpIdleTimeout = 2 * time.Minute
	// httpGrace is how long requests in progress have when a listener closes.
	httpGrace = 5 * time.Second
	// MaxHeaderBytes bounds an HTTP request's line and headers.
	MaxHeaderBytes = 128 << 10
)

// Serve runs handle as the reader of each connection that ln accepts. When ctx
// ends it closes ln, interrupts the connections with the context's cause, and
// waits for them.
func Serve(ctx context.Context, ln net.Listener, logger zerolog.Logger, handle func(*Conn)) {
	defer context.AfterFunc(ctx, func() { _ = ln.Close() })()
	var readers sync.WaitGroup
	defer readers.Wait()
	sampled := logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
	for {
		socket, err := ln.Accept()
		switch {
		case err == nil:
			readers.Go(func() { Run(ctx, socket, &logger, handle) })
		case errors.Is(err, net.ErrClosed):
			return
		default: // most likely out of file descriptors, which passes
			sampled.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptPause)
		}
	}
}

// Run is Serve for one connection.
func Run(ctx context.Context, socket net.Conn, logger *zerolog.Logger, handle func(*Conn)) {
	c := NewConn(socket)
	defer c.Close(nil)
	defer context.AfterFunc(ctx, func() { c.Interrupt(context.Cause(ctx)) })()
	defer func() {
		// A bug in one conversation must not take every tenant down with it.
		if fault := recover(); fault != nil {
			logger.Error().Interface("fault", fault).Bytes("stack", debug.Stack()).Msg("panic: closing one connection")
		}
	}()
	handle(c)
}

// ServeHTTP runs server on ln, with the shared limits. When ctx ends it closes
// ln and gives the requests in progress a few seconds to finish.
func ServeHTTP(ctx context.Context, ln net.Listener, logger zerolog.Logger, server *http.Server) {
	server.ReadHeaderTimeout, server.IdleTimeout, server.MaxHeaderBytes = LoginTimeout, httpIdleTimeout, MaxHeaderBytes
	waitBetweenRequests(server)
	closeUnused(ctx, server)
	server.ErrorLog = log.New(httpLog{logger}, "", 0)
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(ln) // it fails only once ln is closed
	}()
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	<-served
}

// closeUnused closes, once ctx ends, the connections that have yet to bring a
// request. Shutdown would wait five seconds for them.
func closeUnused(ctx context.Context, server *http.Server) {
	var unused sync.Map
	server.ConnState = func(socket net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(socket, context.AfterFunc(ctx, func() { _ = socket.Close() }))
		} else if keep, was := unused.LoadAndDelete(socket); was {
			keep.(func() bool)()
		}
	}
}

// waitBetweenRequests keeps a connection in the lobby except while one of its
// requests is handled, as each of those logs in by itself.
func waitBetweenRequests(server *http.Server) {
	handler, connContext := server.Handler, server.ConnContext
	server.ConnContext = func(ctx context.Context, socket net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, socket)
		}
		return context.WithValue(ctx, guestKey{}, guestOf(socket))
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g := guestIn(r.Context())
		g.leave()
		defer g.rejoin()
		handler.ServeHTTP(w, r)
	})
}

// httpLog takes what net/http has to say, as a field, since it may quote a peer.
type httpLog struct{ logger zerolog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	level := zerolog.ErrorLevel
	if bytes.HasPrefix(line, []byte("http: TLS handshake error")) { // which anyone can cause
		level = zerolog.DebugLevel
	}
	l.logger.WithLevel(level).Bytes("problem", bytes.TrimSpace(line)).Msg("serving HTTP")
	return len(line), nil
}
