//go:build !unix

package wire

import "net"

// directWriter needs sockets that can be written to without waiting.
type directWriter struct{}

func newDirectWriter(net.Conn) *directWriter { return nil }

func (*directWriter) write([]byte) int { return 0 }
