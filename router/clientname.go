package router

import "sluice/core"

// Username is that of the client username that admitted the client.
func (c *Client) Username() string { return c.username }

// SetName gives the client a name that no other in its VPN has, in place of any
// that it had, until it is closed.
func (c *Client) SetName(name string) error {
	v := c.vpn
	v.mu.Lock()
	defer v.mu.Unlock()
	if other := v.names[name]; other != nil && other != c {
		return core.NameInUse.With("%.250q", name)
	}
	c.dropName()
	c.name, v.names[name] = name, c
	c.label.Store(&name)
	return nil
}

// dropName needs vpn.mu.
func (c *Client) dropName() {
	if c.vpn.names[c.name] == c {
		delete(c.vpn.names, c.name)
	}
}
