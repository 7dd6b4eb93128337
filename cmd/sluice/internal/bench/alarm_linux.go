package bench

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm sleeps on a timerfd. An idle Go program's own timers fire up to a
// millisecond late, which a fixed rate would count as the broker's latency.
type alarm struct {
	fd     int
	file   *os.File
	expiry [8]byte
}

func (a *alarm) sleep(d time.Duration) (err error) {
	if a.file == nil {
		if a.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err != nil {
			return err
		}
		a.file = os.NewFile(uintptr(a.fd), "timer")
	}
	// Zero would disarm it.
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(d), 1))}, nil); err != nil {
		return err
	}
	_, err = a.file.Read(a.expiry[:])
	return err
}

func (a *alarm) close() {
	if a.file != nil {
		a.file.Close()
	}
}
