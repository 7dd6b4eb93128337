package group

// Digest is a hash of one replica's state and stored messages.
type Digest struct {
	Address string `json:"address" doc:"The member's."`
	Index   uint64 `json:"index"   doc:"The last entry of the log that the hash covers."`
	Digest  string `json:"digest"  doc:"SHA-256. Replicas at the same index have the same."`
}

// Digest hashes this node's replica as it is now.
func (n *Node) Digest() (Digest, error) {
	index, digest, err := n.spool.Load().Digest()
	return Digest{n.opts.Address, index, digest}, err
}
