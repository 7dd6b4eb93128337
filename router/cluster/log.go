package cluster

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/peerlink"
)

// log implements server.Logger. Most of what NATS has to say is routine while a
// member is down, which the router reports once, and so is logged for debugging only.
type log struct {
	all, sampled zerolog.Logger
	failure      atomic.Pointer[error]
}

func newLog(to zerolog.Logger) *log {
	return &log{all: to, sampled: to.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})}
}

func (l *log) Noticef(format string, v ...any) {
	l.all.Debug().Str("nats", fmt.Sprintf(format, v...)).Msg("the cluster's links")
}

func (l *log) Warnf(format string, v ...any) { l.Noticef(format, v...) }
func (l *log) Debugf(string, ...any)         {}
func (l *log) Tracef(string, ...any)         {}

func (l *log) Errorf(format string, v ...any) {
	if text := fmt.Sprintf(format, v...); strings.Contains(text, peerlink.ErrOtherSecret.Error()) {
		peer, _, _ := strings.Cut(text, " ")
		l.sampled.Warn().Str("peer", peer).Msg("a broker was refused: " + peerlink.ErrOtherSecret.Error())
	}
	l.Noticef(format, v...)
}

// Fatalf is how the server says that it cannot start.
func (l *log) Fatalf(format string, v ...any) {
	failure := fmt.Errorf("the cluster's links: %s", fmt.Sprintf(format, v...))
	for _, each := range v {
		if cause, ok := each.(error); ok {
			failure = fmt.Errorf("the cluster's links: %w", cause)
		}
	}
	l.failure.CompareAndSwap(nil, &failure)
}

func (l *log) fatal() error {
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
