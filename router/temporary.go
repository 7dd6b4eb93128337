package router

import (
	"errors"
	"slices"
	"strings"

	"sluice/core"
	"sluice/core/config"
)

// lingerTime is how long a temporary endpoint waits for a client that was lost.
const lingerTime core.Millis = 60_000

func temporaryName(name string) string {
	if strings.HasPrefix(name, core.TemporaryPrefix) {
		return name
	}
	return core.TemporaryPrefix + "v:sluice/" + name
}

// temporary is the life of a temporary endpoint. queue.mu guards it.
type temporary struct {
	// holder is nil while it lingers, as it does after a restart.
	holder *Client
	linger alarm
	// ending says that it is too late to take it back.
	ending bool
}

// hold makes a temporary endpoint of the client's username last as long as the
// client, unless another client has it, and reports whether it now does.
func (c *Client) hold(q *queue) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.temporaries = slices.DeleteFunc(c.temporaries, (*queue).isClosed)
	q.mu.Lock()
	defer q.mu.Unlock()
	t := &q.temporary
	free := t.holder == nil && !t.ending && q.closed == nil && q.settings.Origin == config.Temporary
	if free && !c.left && config.QueueOwner.Of(q.settings) == c.username {
		t.holder, c.temporaries = c, append(c.temporaries, q)
		t.linger.clear()
	}
	return t.holder == c
}

func (q *queue) isClosed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed != nil
}

func (c *Client) takeTemporaries() (held []*queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	held, c.temporaries, c.left = c.temporaries, nil, true
	return held
}

func (q *queue) startLinger() {
	r := q.vpn.router
	q.mu.Lock()
	if q.temporary.holder = nil; q.closed == nil {
		q.temporary.linger.set(r, r.Now()+lingerTime, func() {
			// If this fails the broker is stopping, and it lingers again after the restart.
			_ = q.deleteTemporary(func(t *temporary) bool { return t.holder == nil && t.linger.at <= r.Now()+expiryStep })
		})
	}
	flows := slices.Clone(q.flows)
	q.mu.Unlock()
	for _, f := range flows { // its client may be back before the old connection is known to be lost
		f.client.hold(q)
	}
}

// deleteTemporary deletes the endpoint, if due agrees.
func (q *queue) deleteTemporary(due func(*temporary) bool) error {
	return q.vpn.configure(func(edit *config.Edit, vpn *config.Object) error {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.closed != nil || !due(&q.temporary) {
			return nil
		}
		q.temporary.ending = true
		return edit.Delete(config.At(q.settings.Kind, vpn.Name, q.settings.Name))
	})
}

func (c *Client) holds(t *temporary) bool { return t.holder == c }

// Unbind is Source.Close for a consumer that has said it is done. If the source
// was bound to one of the client's temporary endpoints, that is deleted.
func (c *Client) Unbind(source Source, unsettled Outcome) error {
	source.Close(unsettled)
	if s, ok := source.(*boundSource); ok && s.flow != nil && s.sub == nil {
		q := s.flow.queue
		q.mu.Lock()
		held := c.holds(&q.temporary)
		q.mu.Unlock()
		if held {
			return q.deleteTemporary(c.holds)
		}
	}
	return nil
}

// Linger lets go of a temporary endpoint that the client holds, as losing the
// connection would.
func (c *Client) Linger(kind *config.Kind, name string) {
	q, _ := c.vpn.routes.find(kind, name)
	c.mu.Lock()
	at := slices.Index(c.temporaries, q)
	if at >= 0 {
		c.temporaries = slices.Delete(c.temporaries, at, at+1)
	}
	c.mu.Unlock()
	if at >= 0 {
		q.startLinger()
	}
}

// Leave is Close for a client that has said goodbye: its temporary endpoints are
// deleted at once, instead of lingering.
func (c *Client) Leave() (err error) {
	for _, q := range c.takeTemporaries() {
		err = errors.Join(err, q.deleteTemporary(c.holds))
	}
	c.Close()
	return err
}
