package router

import (
	"cmp"
	"slices"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// maxTransactedBytes bounds the messages in all of a client's open transactions.
const maxTransactedBytes = 64 << 20

// Transaction groups publishes and settlements into one record of the spool, so
// that all of them happen or none. After Commit or Rollback it is empty, and
// ready for the next. Its methods are for the goroutine that publishes.
type Transaction struct {
	client *Client
	// series, if set, numbers its commits and rollbacks.
	series  *Series
	sends   []*core.Message
	bytes   int
	settled []settlement
	// failure, once set, fails the commit.
	failure error
}

type settlement struct {
	flow    *flow
	claim   claim
	outcome Outcome
}

// Begin opens a transaction. Closing the client rolls it back.
func (c *Client) Begin() (*Transaction, error) {
	if err := c.allows(config.ProfileTransactions); err != nil {
		return nil, err
	}
	if limit := config.ProfileMaxTransactions.Of(c.Profile()); int64(len(c.transactions)) >= limit {
		return nil, core.TooManyTransactions.With("the client profile allows %d at a time", limit)
	}
	tx := &Transaction{client: c}
	c.transactions = append(c.transactions, tx)
	return tx, nil
}

// BeginResumable is Begin for a client that must be able to learn, on another
// connection, whether its last commit landed. Each Commit and Rollback takes the
// next number of the series, which is opened as by OpenSeries.
func (c *Client) BeginResumable(name string) (*Transaction, *Series, error) {
	tx, err := c.Begin()
	if err != nil {
		return nil, nil, err
	}
	if tx.series, err = c.OpenSeries(name); err != nil {
		tx.Close()
		return nil, nil, err
	}
	return tx, tx.series, nil
}

// grow checks that the transaction has room for one more message, and takes its bytes.
func (tx *Transaction) grow(bytes int) error {
	c := tx.client
	if limit := config.ProfileMaxTransacted.Of(c.Profile()); int64(len(tx.sends)+len(tx.settled)) >= limit {
		tx.Fail(core.TransactionTooLarge.With("the client profile allows %d messages", limit))
	} else if c.transactedBytes+bytes > maxTransactedBytes {
		tx.Fail(core.TransactionTooLarge.With("a client's transactions may hold %d bytes", maxTransactedBytes))
	} else if tx.failure == nil && !c.inbound.Take(bytes) {
		tx.Fail(c.inbound.Refusal())
	}
	return tx.failure
}

// Fail makes the commit fail, with the first cause given.
func (tx *Transaction) Fail(cause error) { tx.failure = cmp.Or(tx.failure, cause) }

// Publish keeps a copy of m, as a guaranteed message, which nobody sees before
// the commit. An error will also fail that.
func (tx *Transaction) Publish(m *core.Message) error {
	if m.Retain {
		tx.Fail(core.InvalidRequest.With("a message in a transaction cannot be retained"))
	}
	size := int(bufferedSize(m))
	if err := tx.grow(size); err != nil {
		tx.client.vpn.discard(core.RolledBack)
		return err
	}
	kept := m.Clone()
	kept.Mode = max(kept.Mode, core.NonPersistent)
	tx.sends, tx.bytes = append(tx.sends, kept), tx.bytes+size
	tx.client.transactedBytes += size
	return nil
}

// Settle is Source.Settle as of the commit. The message is the transaction's from
// now on, even if its source is closed. A delivery that is no longer the
// source's to settle fails the commit, since another consumer may have it.
func (tx *Transaction) Settle(source Source, tag uint64, outcome Outcome) {
	s, bound := source.(*boundSource)
	if !bound || s.flow == nil { // its deliveries need no settling
		return
	}
	_ = tx.grow(0) // it is taken over all the same, to be redelivered with the others
	f := s.flow
	f.queue.mu.Lock()
	defer f.queue.mu.Unlock()
	c, unsettled := f.unsettled[state.Seq(tag)]
	if !unsettled {
		tx.Fail(core.RolledBack.With("a message that it consumed is no longer held by its consumer"))
	} else if !c.transacted {
		c.transacted = true
		f.unsettled[c.seq], tx.settled = c, append(tx.settled, settlement{f, c, outcome})
	}
}

// Commit waits for the sync. After an error the transaction has been rolled back,
// except that with SpoolUnavailable its outcome is unknown.
func (tx *Transaction) Commit() error {
	c, r := tx.client, tx.client.vpn.router
	p, record := c.publishing(), &state.Transaction{}
	tx.Fail(c.allows(config.ProfileTransactions)) // which it may have lost since Begin
	routes := make([]*route, len(tx.sends))
	for i := 0; i < len(tx.sends) && tx.failure == nil; i++ {
		routes[i] = p.routes.find(&c.vpn.routes, tx.sends[i].Destination, c).keep()
		var publish state.Publish
		if stores, err := p.prepare(tx.sends[i], routes[i], &publish); err != nil {
			tx.Fail(err)
		} else if stores {
			record.Publishes = append(record.Publishes, publish)
		}
	}
	if err := tx.failure; err != nil {
		tx.Rollback()
		return err
	}
	for _, s := range tx.settled {
		if s.removes() {
			at := s.flow.queue.position(s.claim.seq)
			record.Removes = append(record.Removes, state.Remove{Position: at, Reason: removalReasons[s.outcome&^NotHere], At: r.Now()})
		}
	}
	r.spool.WaitForRoom()
	if err := r.spool.Commit(tx.numbered(record, nil)).Reason.Err(); err != nil {
		tx.finish(false) // the spool has counted its messages
		return err
	}
	for i, m := range tx.sends {
		if p.tally.add(routes[i]); routes[i].hasDirect() {
			p.await(pending{message: m, route: routes[i]})
		}
	}
	p.flush()
	tx.finish(true)
	return nil
}

// numbered makes a record the next step of the transaction's series, if it has one.
func (tx *Transaction) numbered(record *state.Transaction, refusal error) state.Record {
	if tx.series == nil {
		return record
	}
	return &state.SeriesTransaction{Step: tx.series.step(tx.series.Next(), refusal), Transaction: *record}
}

func (s *settlement) removes() bool {
	return s.outcome&^NotHere != Released && s.outcome&^NotHere != Failed
}

// Rollback discards the publishes, and has the consumed messages wait again, as Failed.
func (tx *Transaction) Rollback() {
	if store := tx.client.vpn.router.spool; tx.series != nil {
		store.WaitForRoom()
		store.Propose(tx.numbered(&state.Transaction{}, core.RolledBack)) // if a crash loses it, nothing landed either
	}
	tx.client.vpn.discards[core.RolledBack].Add(uint64(len(tx.sends)))
	tx.finish(false)
}

func (tx *Transaction) finish(committed bool) {
	for _, s := range tx.settled {
		q := s.flow.queue
		q.mu.Lock()
		switch {
		case !committed:
			q.settle(s.flow, s.claim, Failed)
		case s.removes():
			s.flow.drop(s.claim)
			s.flow.stats.acknowledged++
		default:
			q.settle(s.flow, s.claim, s.outcome)
		}
		q.mu.Unlock()
	}
	tx.client.transactedBytes -= tx.bytes
	tx.client.inbound.Give(tx.bytes)
	*tx = Transaction{client: tx.client, series: tx.series}
}

// Close rolls the transaction back, and ends it for good. Its series stays open.
func (tx *Transaction) Close() {
	tx.series = nil
	tx.Rollback()
	c := tx.client
	c.transactions = slices.DeleteFunc(c.transactions, func(other *Transaction) bool { return other == tx })
}
