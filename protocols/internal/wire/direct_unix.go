//go:build unix

package wire

import (
	"net"
	"syscall"
)

// directWriter writes to a socket without waiting for room.
type directWriter struct {
	socket  syscall.RawConn
	attempt func(fd uintptr) bool
	data    []byte
	written int
}

// newDirectWriter returns nil unless the socket is plain TCP.
func newDirectWriter(socket net.Conn) *directWriter {
	plain, ok := socket.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{socket: raw}
	w.attempt = func(fd uintptr) bool {
		n, _ := syscall.Write(int(fd), w.data) // the writer meets a failure again
		w.written = max(n, 0)
		return true
	}
	return w
}

// write returns how much of data the socket took.
func (w *directWriter) write(data []byte) int {
	w.data, w.written = data, 0
	_ = w.socket.Write(w.attempt)
	w.data = nil
	return w.written
}
