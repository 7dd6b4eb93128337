package frame

import "sluice/translate/amqptype"

// maxTxnIDBytes is the standard's limit (§4.5.4).
const maxTxnIDBytes = 32

func readTxnID(r *amqptype.Reader) string {
	id := mandatory(r, "txn-id").Binary()
	if len(id) > maxTxnIDBytes {
		r.Fail("a txn-id has %d bytes, and the limit is %d", len(id), maxTxnIDBytes)
		return ""
	}
	return string(id)
}

// Control is a message to a transaction coordinator: a declare (§4.5.2) or a
// discharge (§4.5.3).
type Control struct {
	Discharge bool
	// Global says that a declare is for a distributed transaction.
	Global bool
	// TxnID and Fail belong to a discharge.
	TxnID string
	Fail  bool
}

// ParseControl reads a message's sections, of which only the body matters.
func ParseControl(sections []byte) (c Control, err error) {
	r := amqptype.NewReader(sections)
	for r.More() && r.Descriptor().Code != amqptype.AMQPValue {
		r.Skip()
	}
	code := r.Descriptor().Code
	if c.Discharge = code == amqptype.Discharge; !c.Discharge && code != amqptype.Declare {
		return Control{}, Errorf(DecodeError, "a message to a coordinator must be a declare or a discharge")
	}
	outer := r.EnterList()
	if c.Discharge {
		c.TxnID, c.Fail = readTxnID(&r), r.Bool()
	} else {
		c.Global = !r.Null()
	}
	if r.Leave(outer); r.Err() != nil {
		return Control{}, Errorf(DecodeError, "%v", r.Err())
	}
	return c, nil
}
