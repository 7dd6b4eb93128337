package frame

import "encoding/binary"

// TxnOp is the step that a TransactionCtrl message takes.
type TxnOp uint8

// Transaction operations.
const (
	TxnOpen TxnOp = iota
	TxnClose
	TxnCommit
	TxnRollback
	TxnOpenResponse
	TxnCloseResponse
	TxnResume
	TxnResumeResponse
	TxnCommitResponse
	TxnRollbackResponse
)

func (op TxnOp) ends() bool {
	return op == TxnCommit || op == TxnRollback || op == TxnCommitResponse || op == TxnRollbackResponse
}

// SessionState is how a transacted session's last transaction ended.
type SessionState uint8

// Session states.
const (
	SessionNew SessionState = iota
	SessionCommitted
	SessionRolledBack
)

// TxnID names the transaction that is being ended, or last was, and the next.
type TxnID struct{ A, B uint32 }

// RollbackOnlyFlow is the flow of a PubNotify or SubAck, with a Count of 1, that
// says that the transaction must not commit.
const RollbackOnlyFlow = 0xffffffff

// The fields of the three records are in their order and size on the wire.
type (
	// PubNotify says what a publisher flow sent in a transaction.
	PubNotify struct {
		FlowID uint32
		Count  uint32
		Last   uint64
	}
	// PubAck says where a publisher flow stands after a transaction.
	PubAck struct {
		FlowID uint32
		Last   uint64
		Window uint32
	}
	// SubAck says what a transaction consumed from a flow.
	SubAck struct {
		FlowID       uint32
		First, Last  uint64
		Count        uint32
		LastReceived uint64
		Window       uint32
	}
)

type record interface{ PubNotify | PubAck | SubAck }

func decodeRecords[T record](d *decoder, records []T, value []byte) []T {
	for len(value) > 0 {
		var r T
		n, err := binary.Decode(value, binary.BigEndian, &r)
		if err != nil {
			d.fail("%d bytes of a transaction's record", len(value))
			break
		}
		records, value = append(records, r), value[n:]
	}
	return records
}

func appendRecords[T record](dst []byte, kind byte, records []T) []byte {
	if len(records) == 0 {
		return dst
	}
	// Encoding fails only for types of no fixed size.
	value, _ := binary.Append(nil, binary.BigEndian, records)
	return appendBytes(dst, kind, value)
}
