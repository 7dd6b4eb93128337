package wire

import "strings"

// Names makes strings of one connection's topics, several short ones to an allocation,
// since some publishers have a new topic for every message. One that is kept pins at most chunkBytes.
type Names struct{ chunk strings.Builder }

const chunkBytes = 256

// Of returns name as a string.
func (n *Names) Of(name []byte) string {
	if len(name) > chunkBytes/4 {
		return string(name)
	} else if n.chunk.Cap()-n.chunk.Len() < len(name) {
		n.chunk.Reset()
		n.chunk.Grow(chunkBytes)
	}
	start := n.chunk.Len()
	n.chunk.Write(name)
	return n.chunk.String()[start:]
}
