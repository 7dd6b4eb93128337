package amqp

import (
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

// This file has the two places where the standard's answer would mislead an
// application that uses Qpid JMS.

func isQpidJMS(theirs *frame.Open) bool {
	return textProperty(theirs, "product") == "QpidJMS"
}

func textProperty(open *frame.Open, name string) string {
	value := amqptype.NewReader(open.Properties[name])
	return string(value.Text())
}

// leavesOnlyPrefetched reports whether what is unsettled at the client's detach,
// end or close is to be released. Qpid JMS has by then settled what its
// application has seen, and the default outcome would count a failure for the rest.
func (c *conn) leavesOnlyPrefetched(theirs *frame.Error) bool { return c.qpidJMS && theirs == nil }

// commitFailure says that a commit was rolled back (§4.3). Qpid JMS reports that
// very condition as a transaction in doubt, and any other as a rollback.
func (c *conn) commitFailure(cause error) error {
	condition := frame.TransactionRollback
	if c.qpidJMS {
		condition = frame.PreconditionFailed
	}
	return frame.Errorf(condition, "%v", cause)
}
