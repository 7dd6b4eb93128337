package frame

import (
	"fmt"
	"strings"

	"sluice/translate/amqptype"
)

// Condition is the symbol that classifies an error.
type Condition string

// Conditions (§2.8.15 to §2.8.18, §4.5.8).
const (
	InternalError         Condition = "amqp:internal-error"
	NotFound              Condition = "amqp:not-found"
	UnauthorizedAccess    Condition = "amqp:unauthorized-access"
	DecodeError           Condition = "amqp:decode-error"
	ResourceLimitExceeded Condition = "amqp:resource-limit-exceeded"
	NotAllowed            Condition = "amqp:not-allowed"
	InvalidField          Condition = "amqp:invalid-field"
	NotImplemented        Condition = "amqp:not-implemented"
	ResourceLocked        Condition = "amqp:resource-locked"
	PreconditionFailed    Condition = "amqp:precondition-failed"
	ResourceDeleted       Condition = "amqp:resource-deleted"
	IllegalState          Condition = "amqp:illegal-state"
	FrameSizeTooSmall     Condition = "amqp:frame-size-too-small"
	ConnectionForced      Condition = "amqp:connection:forced"
	ConnectionRedirect    Condition = "amqp:connection:redirect"
	FramingError          Condition = "amqp:connection:framing-error"
	HandleInUse           Condition = "amqp:session:handle-in-use"
	UnattachedHandle      Condition = "amqp:session:unattached-handle"
	DetachForced          Condition = "amqp:link:detach-forced"
	MessageSizeExceeded   Condition = "amqp:link:message-size-exceeded"
	Stolen                Condition = "amqp:link:stolen"
	TransactionUnknownID  Condition = "amqp:transaction:unknown-id"
	TransactionRollback   Condition = "amqp:transaction:rollback"
)

// maxDescriptionBytes keeps any frame with an error within MinMaxFrameSize.
const maxDescriptionBytes = 368

// Error is why a connection, session or link ends, or a message is rejected (§2.8.14).
type Error struct {
	Condition   Condition
	Description string
	Info        Fields
}

// Errorf returns an error whose description is cut to fit the smallest frame.
func Errorf(condition Condition, format string, args ...any) *Error {
	text := fmt.Sprintf(format, args...)
	return &Error{Condition: condition, Description: strings.ToValidUTF8(text[:min(len(text), maxDescriptionBytes)], "")}
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }

func readError(r *amqptype.Reader) *Error {
	if r.Null() {
		return nil
	}
	if r.Descriptor().Code != amqptype.Error {
		r.Fail("found another described type where an error should be")
	}
	outer := r.EnterList()
	e := &Error{Condition: Condition(mandatory(r, "condition").Symbol()), Description: string(r.Text()), Info: readFields(r)}
	r.Leave(outer)
	return e
}

func (e *Error) append(b []byte) []byte {
	if e == nil {
		return amqptype.AppendNull(b)
	}
	b = amqptype.AppendDescriptor(b, amqptype.Error)
	start := len(b)
	b = amqptype.AppendSymbol(b, e.Condition)
	b = appendNonZero(b, e.Description, amqptype.AppendString)
	return amqptype.EndFields(e.Info.append(b), start)
}
