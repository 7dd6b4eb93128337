//go:build !linux

package bench

import "time"

type alarm struct{}

func (alarm) sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (alarm) close() {}
