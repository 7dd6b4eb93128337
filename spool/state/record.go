package state

import "sluice/core"

// Record is one change to the state. In the log it is its tag, then its fields.
type Record interface {
	tag() uint8
	code(*coder)
	apply(*State) Outcome
}

// Outcome is the result of applying a record.
type Outcome struct {
	// Reason is why it was refused, or OK.
	Reason core.Reason
	// Duplicate says that it had been done before, and so changed nothing.
	Duplicate bool
	// Epoch is that of the series that it opened.
	Epoch uint32
	// Endpoint is the one that it made.
	Endpoint EndpointID
}

// Tags are stored, and a released record's fields never change: a new layout
// takes a new tag.
func (*Configure) tag() uint8         { return 1 }
func (*Publish) tag() uint8           { return 2 }
func (*Remove) tag() uint8            { return 3 }
func (*Fail) tag() uint8              { return 4 }
func (*Release) tag() uint8           { return 5 }
func (*SetReach) tag() uint8          { return 6 }
func (*Move) tag() uint8              { return 7 }
func (*CreateEndpoint) tag() uint8    { return 8 }
func (*DeleteEndpoint) tag() uint8    { return 9 }
func (*Connect) tag() uint8           { return 10 }
func (*Disconnect) tag() uint8        { return 11 }
func (*Subscribe) tag() uint8         { return 12 }
func (*Unsubscribe) tag() uint8       { return 13 }
func (*Forget) tag() uint8            { return 14 }
func (*ExpireRetained) tag() uint8    { return 15 }
func (*SetTopic) tag() uint8          { return 16 }
func (*Transaction) tag() uint8       { return 17 }
func (*OpenSeries) tag() uint8        { return 18 }
func (*CloseSeries) tag() uint8       { return 19 }
func (*SeriesPublish) tag() uint8     { return 20 }
func (*SeriesTransaction) tag() uint8 { return 21 }
func (*Redrive) tag() uint8           { return 22 }
func (*SetMember) tag() uint8         { return 23 }
func (*SetNote) tag() uint8           { return 24 }
func (*TidyCluster) tag() uint8       { return 25 }
func (*Export) tag() uint8            { return 26 }
func (*ExportRetained) tag() uint8    { return 27 }
func (*Trim) tag() uint8              { return 28 }
func (*Forwarded) tag() uint8         { return 29 }
func (*ImportSession) tag() uint8     { return 30 }

// newRecords returns one record of each type, by tag, to decode into.
func newRecords() []Record {
	all := []Record{
		&Configure{}, &Publish{}, &Remove{}, &Fail{}, &Release{}, &SetReach{}, &Move{}, &CreateEndpoint{},
		&DeleteEndpoint{}, &Connect{}, &Disconnect{}, &Subscribe{}, &Unsubscribe{}, &Forget{}, &ExpireRetained{},
		&SetTopic{}, &Transaction{}, &OpenSeries{}, &CloseSeries{}, &SeriesPublish{}, &SeriesTransaction{}, &Redrive{},
		&SetMember{}, &SetNote{}, &TidyCluster{}, &Export{}, &ExportRetained{}, &Trim{}, &Forwarded{}, &ImportSession{},
	}
	byTag := make([]Record, 1+len(all)) // zeros are never a record
	for _, r := range all {
		byTag[r.tag()] = r
	}
	return byTag
}

// Batch is records encoded end to end: the data of one log entry.
type Batch struct{ out coder }

// Reset empties the batch, which from then on appends to buf.
func (b *Batch) Reset(buf []byte) { b.out = coder{buf: buf[:0]} }

// Add encodes r, and keeps nothing of it.
func (b *Batch) Add(r Record) {
	b.out.buf = append(b.out.buf, r.tag())
	r.code(&b.out)
}

// Bytes returns the encoded records.
func (b *Batch) Bytes() []byte { return b.out.buf }
