package router

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// The keys, and prefixes of keys, of a member's notes in the spool.
const (
	directoryNote = "directory"
	// historyNote says that it had data before it was a member, and leftNote that it has drained.
	historyNote  = "history"
	leftNote     = "left"
	claimNotes   = "claim/"
	sessionNotes = "session/"
)

const (
	// MaxClusterMembers bounds a cluster, in which each has a link to every other.
	MaxClusterMembers = 64
	// busTimeout bounds one read or write of the directory.
	busTimeout = 5 * time.Second
	// pollInterval is for a change whose author died before it could tell anyone.
	pollInterval = 10 * time.Second
)

// directory is who belongs to a cluster. The Bus keeps it, as a line of JSON and then
// the whole uniform configuration. Each member stores the latest that it has seen, and
// so starts and serves without a majority.
type directory struct {
	Cluster  uint64         `json:"cluster"`
	Revision uint64         `json:"revision"`
	Members  []listedMember `json:"members"`
	// Fresh says that the configuration is still that of a first boot, and gives way to any other.
	Fresh bool `json:"fresh,omitempty"`
}

type listedMember struct {
	ID      state.MemberID `json:"id"`
	Name    string         `json:"name"`
	Servers []string       `json:"servers"`
	Stage   stage          `json:"stage"`
	// Successor takes over from one that drains.
	Successor state.MemberID `json:"successor,omitempty"`
}

type stage string

const (
	serving  stage = "serving"
	draining stage = "draining"
	// closing follows once the successor has its subscriptions, and it is sent no more.
	closing stage = "closing"
)

func (d *directory) find(id state.MemberID) *listedMember {
	if at := slices.IndexFunc(d.Members, func(m listedMember) bool { return m.ID == id }); at >= 0 {
		return &d.Members[at]
	}
	return nil
}

func (d *directory) encode() []byte {
	data, _ := json.Marshal(d) // plain fields cannot fail
	return data
}

func storedDirectory(s *state.State) (d directory) {
	_ = json.Unmarshal([]byte(s.Note(directoryNote)), &d) // it is empty before the first join
	return d
}

func (c *cluster) note(key string) (value string) {
	c.router.spool.View(func(s *state.State) { value = s.Note(key) })
	return value
}

// announce tells all members, known or not, of this one's revision.
func (c *cluster) announce() {
	_ = c.opts.Bus.Send(0, 0, binary.BigEndian.AppendUint64(nil, c.directory.Load().Revision)) // it is sent every second
}

func (c *cluster) heardOf(revision uint64) {
	if revision > c.directory.Load().Revision {
		select {
		case c.outdated <- struct{}{}:
		default:
		}
	}
}

// keepDirectory joins the cluster, and then follows its changes.
func (c *cluster) keepDirectory() {
	defer c.opts.Bus.Listen(0, 0, func(packet []byte) {
		if len(packet) == 8 {
			c.heardOf(binary.BigEndian.Uint64(packet))
		}
	})()
	for well, logged := time.Now(), ""; ; {
		pause, err := pollInterval, c.refresh()
		if c.ctx.Err() != nil {
			return
		} else if err == nil {
			c.problem.Store(nil)
			well, logged = time.Now().Add(pause), ""
		} else {
			problem := strings.TrimPrefix(err.Error(), core.Busy.Error()+": ")
			c.problem.Store(&problem)
			if pause = 2 * clusterTick; problem != logged && time.Since(well) > busTimeout && !c.left.Load() { // an election is no news
				c.log.Warn().Msg(problem)
				logged = problem
			}
		}
		select {
		case <-c.ctx.Done():
			return
		case <-c.outdated:
		case <-time.After(pause):
		}
	}
}

// reading is the Bus's value, or what stands in for it.
type reading struct {
	directory
	configuration []byte
	sequence      uint64
}

func (c *cluster) read() (r reading, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, busTimeout)
	defer cancel()
	var value []byte
	if value, r.sequence, err = c.opts.Bus.Read(ctx); err != nil && !c.router.Joined() {
		return r, core.Busy.With("this broker cannot join yet; that takes all the peers of a new cluster, or a majority of one that is in use (%v)", err)
	} else if err != nil && len(c.others()) == 0 {
		return r, core.Busy.With("the cluster has no other member left; add one, or start this broker without --cluster-peers (%v)", err)
	} else if err != nil {
		return r, core.Busy.With("the cluster's configuration cannot be read; that takes a majority of its members (%v)", err)
	} else if value != nil {
		value, r.configuration, _ = bytes.Cut(value, []byte("\n"))
		err = json.Unmarshal(value, &r.directory)
	}
	return r, err
}

// refresh takes in the latest directory, and adds this member to it if need be.
func (c *cluster) refresh() error {
	latest, err := c.read() // without the lock, as this is slow without a majority
	if err != nil {
		return err
	}
	c.router.configuring.Lock()
	defer c.router.configuring.Unlock()
	missing, err := c.adopt(&latest)
	listed := latest.find(c.self)
	if err != nil || c.left.Load() || !missing && listed != nil && slices.Equal(listed.Servers, c.opts.Servers) {
		return err
	}
	if listed != nil {
		listed.Servers = c.opts.Servers
	} else {
		latest.Members = slices.DeleteFunc(latest.Members, func(m listedMember) bool { return m.Name == c.opts.Name })
		if len(latest.Members) >= MaxClusterMembers {
			return fmt.Errorf("a cluster has at most %d members", MaxClusterMembers)
		}
		latest.Members = append(latest.Members, listedMember{ID: c.self, Name: c.opts.Name, Servers: c.opts.Servers, Stage: serving})
	}
	if err := c.write(&latest, c.router.Config(), nil); errors.Is(err, ErrConflict) {
		c.heardOf(latest.Revision + 1) // to try again at once
	} else if err != nil {
		return err
	}
	return nil
}

// isBlank reports whether a configuration has nothing that would be missed.
func isBlank(root *config.Object) bool {
	vpns := root.Children(config.VPN)
	if len(vpns) > 1 || len(root.Children(config.ManagementUser)) > 0 {
		return false
	}
	return len(vpns) == 0 || vpns[0].Name == config.DefaultName && !slices.ContainsFunc(config.VPN.Children, func(k *config.Kind) bool {
		return slices.ContainsFunc(vpns[0].Children(k), func(o *config.Object) bool {
			return o.Origin != config.Temporary && (o.Name != config.DefaultName || slices.Contains(endpointKinds, k))
		})
	})
}

// adopt brings this member up to a reading, and leaves in that the directory to build on.
// It reports whether the Bus lacks what this member has. It needs Router.configuring.
func (c *cluster) adopt(latest *reading) (missing bool, _ error) {
	own, current := *c.directory.Load(), c.router.Config()
	own.Members = slices.Clone(own.Members)
	hasHistory := c.note(historyNote) != ""
	fresh := own.Fresh || own.Cluster == 0 && !hasHistory && isBlank(current)
	if c.ctx.Err() != nil {
		return false, core.ShuttingDown
	} else if latest.Cluster == 0 || latest.Cluster == own.Cluster && latest.Revision <= own.Revision {
		if own.Cluster == 0 {
			own.Cluster, own.Fresh = 1+rand.Uint64N(1<<53-1), fresh
		}
		missing, latest.directory = latest.Revision < own.Revision || latest.Cluster == 0, own
		return missing, nil
	}
	theirs, err := config.Empty().Apply(latest.configuration)
	if err != nil {
		return false, fmt.Errorf("the cluster's configuration is of a newer release: %w", err)
	}
	changes := theirs.UniformChanges(current)
	switch {
	case latest.Cluster == own.Cluster || fresh:
	case own.Cluster != 0 && latest.Fresh: // a new member was the first to find the Bus empty
		own.Revision = max(own.Revision, latest.Revision)
		latest.directory = own
		return true, nil
	case own.Cluster != 0:
		return false, errors.New("this broker's data belongs to another cluster; only an empty folder can join this one")
	case latest.Fresh:
		latest.Fresh = false
		return true, nil
	case changes != nil && hasHistory && !isBlank(current):
		return false, errors.New("this broker has a configuration of its own, which joining would replace; only an empty folder can join a cluster that is in use")
	}
	adopted := latest.directory
	adopted.Members = slices.Clone(adopted.Members)
	return false, c.enact(&adopted, changes)
}

// write stores the next revision on the Bus, and then here. It needs Router.configuring.
func (c *cluster) write(next *reading, root *config.Object, changes []byte) error {
	ctx, cancel := context.WithTimeout(c.ctx, busTimeout)
	defer cancel()
	next.Revision, next.Fresh = next.Revision+1, next.Fresh && changes == nil
	switch err := c.opts.Bus.Write(ctx, slices.Concat(next.encode(), []byte("\n"), root.Uniform()), next.sequence); {
	case errors.Is(err, ErrConflict):
		return err
	case err != nil:
		return core.Busy.With("a majority of the cluster did not confirm the change, which may yet take effect (%v)", err)
	}
	defer c.announce()
	return c.enact(&next.directory, changes)
}

func (c *cluster) enact(d *directory, changes []byte) error {
	r, vpnsBefore := c.router, c.router.Config().Children(config.VPN)
	before := c.directory.Load()
	if changes != nil {
		defer r.tellFollowers()
		if err := r.store(changes); err != nil {
			return err
		}
		c.warn()
	}
	if c.directory.Store(d); before.find(c.self) == nil && d.find(c.self) != nil {
		c.log.Info().Int("members", len(d.Members)).Msg("this broker is a member of the cluster")
	}
	c.followDirectory(true)
	sameName := func(a, b *config.Object) bool { return a.Name == b.Name }
	for _, m := range c.others() {
		if !slices.EqualFunc(vpnsBefore, r.Config().Children(config.VPN), sameName) {
			m.enforceAll()
		}
		m.beat()
	}
	return r.spool.Commit(&state.SetNote{Key: directoryNote, Value: string(d.encode())}).Reason.Err()
}

// followDirectory starts and ends the links. It needs Router.configuring, once that is shared.
func (c *cluster) followDirectory(changed bool) {
	d, before := c.directory.Load(), c.others()
	var members []*member
	for _, listed := range d.Members {
		if listed.ID == c.self || listed.Name == c.opts.Name || d.find(c.self) == nil && c.left.Load() {
			continue
		}
		m := c.member(listed.ID)
		if m == nil {
			m = newMember(c, listed.ID, listed.Name)
		}
		m.leaving.Store(listed.Stage != serving)
		m.closing.Store(listed.Stage == closing)
		members = append(members, m)
	}
	c.members.Store(&members)
	for _, v := range c.router.allVPNs() {
		v.routes.change(func() {})
	}
	for _, m := range before {
		if !slices.Contains(members, m) {
			c.dismiss(m)
		}
	}
	for _, m := range members {
		if changed && !slices.Contains(before, m) {
			c.welcome(m)
		}
		if c.started.Load() {
			m.start()
		}
	}
	if c.tendAll(); c.draining() && c.started.Load() {
		c.drains.Do(func() { c.working.Go(c.drain) })
	}
}

// welcome sends a new member the retained messages so far.
func (c *cluster) welcome(m *member) {
	for _, v := range c.router.allVPNs() {
		count := 0
		v.retaining.Lock()
		_ = v.lastRetained.Wait() // all later ones are for the new member too
		v.retaining.Unlock()
		if v.viewStored(func(stored *state.VPN) { count = stored.RetainedCount() }); count > 0 {
			c.router.spool.Propose(&state.ExportRetained{To: m.way(v).outbox(forRetained).endpoint()})
		}
	}
}

func (c *cluster) dismiss(m *member) {
	if !c.left.Load() { // or it is this one that has
		c.log.Info().Str("member", m.name).Msg("a member has left the cluster")
	}
	m.stop()
	m.applying.Lock()
	m.dropClaims(func(claimKey, *heldClaim) bool { return true })
	m.applying.Unlock()
	m.abandon()
	c.inheritSessions(m.id)
	c.noteProgress()
}

// governs reports whether a change needs the cluster's consent.
func (c *cluster) governs(before, after *config.Object) bool {
	return c != nil && (c.started.Load() || c.router.Joined()) && after.UniformChanges(before) != nil
}

// checkMajority spares a change that cannot succeed the wait.
func (c *cluster) checkMajority() error {
	d, inReach := c.directory.Load(), 1
	for _, m := range c.others() {
		if !m.silent.Load() {
			inReach++
		}
	}
	switch {
	case d.find(c.self) == nil:
		return core.Busy.With("this broker is not a member of its cluster; see sluice cluster status")
	case 2*inReach <= len(d.Members):
		return core.Busy.With("a change needs a majority of the cluster, and %d of its %d members are in reach", inReach, len(d.Members))
	}
	return nil
}

// change has edit make the next revision, again if another member comes first. It
// returns the whole configuration, and what has changed in it. It needs Router.configuring.
func (c *cluster) change(edit func(*directory) (root *config.Object, changes []byte, err error)) error {
	if err := c.checkMajority(); err != nil {
		return err
	}
	for deadline := time.Now().Add(busTimeout); ; {
		latest, err := c.read()
		if err == nil {
			_, err = c.adopt(&latest)
		}
		if err != nil {
			return err
		}
		root, changes, err := edit(&latest.directory)
		if err != nil || root == nil {
			return err
		}
		if err = c.write(&latest, root, changes); !errors.Is(err, ErrConflict) {
			return err
		} else if time.Now().After(deadline) {
			return core.Busy.With("%v", err)
		}
	}
}

// changeMembers is change for the directory alone, with the lock.
func (c *cluster) changeMembers(edit func(*directory) error) error {
	defer c.awaitRevision()
	c.router.configuring.Lock()
	defer c.router.configuring.Unlock()
	return c.change(func(d *directory) (*config.Object, []byte, error) { return c.router.Config(), nil, edit(d) })
}

// awaitRevision waits until the members in reach have this one's directory, and its claims.
func (c *cluster) awaitRevision() {
	if c != nil && c.started.Load() {
		revision := c.directory.Load().Revision
		c.await(func(m *member) bool { return m.revision.Load() >= revision })
		c.settle()
	}
}
