package spool

import (
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// progressInterval is the time between the log lines of a long recovery.
const progressInterval = 5 * time.Second

// progress tells an operator that a recovery is moving.
type progress struct {
	// replayed counts the bytes of the log's records after the checkpoint.
	replayed      atomic.Int64
	stop, stopped chan struct{}
}

func startProgress(log zerolog.Logger) *progress {
	p := &progress{stop: make(chan struct{}), stopped: make(chan struct{})}
	log.Debug().Msg("recovering")
	go func() {
		defer close(p.stopped)
		tick := time.NewTicker(progressInterval)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
			case <-p.stop:
				return
			}
			if replayed := p.replayed.Load(); replayed == 0 {
				log.Info().Msg("still recovering: reading the checkpoint")
			} else {
				log.Info().Int64("replayedBytes", replayed).Msg("still recovering: replaying the log")
			}
		}
	}()
	return p
}

func (p *progress) end() {
	close(p.stop)
	<-p.stopped
}
