package translate

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/core"
)

// ReplyWaitHeader asks for a request's reply as the response to it.
const ReplyWaitHeader = "Solace-Reply-Wait-Time-In-ms"

// WaitForever is the value of ReplyWaitHeader that sets no limit.
const WaitForever = "FOREVER"

// ReplyWait returns how long a request wants to wait for its reply, or zero if it
// does not. An error wraps core.MalformedMessage.
func ReplyWait(fields []HeaderField) (wait time.Duration, err error) {
	const forever = math.MaxInt64 / uint64(time.Millisecond) // 292 years
	for _, field := range fields {
		if !strings.EqualFold(field.Name, ReplyWaitHeader) {
			continue
		}
		ms, err := strconv.ParseUint(field.Value, 10, 64)
		switch {
		case wait != 0:
			return 0, core.MalformedMessage.With("header %s: it appears more than once", ReplyWaitHeader)
		case strings.EqualFold(field.Value, WaitForever), errors.Is(err, strconv.ErrRange):
			ms = forever
		case err != nil || ms == 0:
			return 0, core.MalformedMessage.With("header %s: %.40q is neither a number of milliseconds above 0 nor %s", ReplyWaitHeader, field.Value, WaitForever)
		}
		wait = time.Duration(min(ms, forever)) * time.Millisecond
	}
	if wait != 0 && slices.ContainsFunc(fields, tagReplyTo.names) {
		return 0, core.MalformedMessage.With("header %s: it cannot be used with %s", ReplyWaitHeader, headerNames[tagReplyTo])
	}
	return wait, nil
}

// AskForReply returns a request's fields with a reply address, and with a message
// id if it has none, since that is what many responders answer to. It may change fields.
func AskForReply(fields []HeaderField, replyTo core.Destination) []HeaderField {
	fields = withDefault(fields, tagMessageID, brokerMessageID(&core.Message{}))
	return append(fields, HeaderField{headerNames[tagReplyTo], formatPath(replyTo)})
}

// ReplyFromHTTP returns the reply to request that a response stands for. It points
// into body, and has the request's mode and ids unless fields set them. It may change
// fields. An error is as FromHTTP's.
func ReplyFromHTTP(request *core.Message, fields []HeaderField, body []byte, now core.Millis) (*core.Message, error) {
	c := Content(request)
	// A reply asks for none, or an endpoint that echoes its headers could answer itself for ever.
	fields = slices.DeleteFunc(fields, tagReplyTo.names)
	fields = withDefault(fields, tagDeliveryMode, deliveryModeNames[request.Mode])
	fields = withDefault(fields, tagMessageID, escapeValue(c.MessageID))
	fields = withDefault(fields, tagCorrelationID, escapeValue(cmp.Or(string(c.CorrelationID), c.MessageID)))
	reply := &core.Message{Destination: c.ReplyTo}
	return reply, FromHTTP(reply, fields, body, now)
}

func (tag headerTag) names(field HeaderField) bool {
	return strings.EqualFold(field.Name, headerNames[tag])
}

// withDefault takes an empty field, or an empty value, for none.
func withDefault(fields []HeaderField, tag headerTag, value string) []HeaderField {
	fields = slices.DeleteFunc(fields, func(field HeaderField) bool { return tag.names(field) && field.Value == "" })
	if value == "" || slices.ContainsFunc(fields, tag.names) {
		return fields
	}
	return append(fields, HeaderField{headerNames[tag], value})
}
