package pubsub

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core"
	"sluice/translate"
)

// Format is how a message is written.
type Format uint8

// Formats. All but Raw write only what is harmless on a terminal.
const (
	// Line is the destination and the payload.
	Line Format = iota
	// Payload is the payload alone.
	Payload
	// Verbose is Line, and a line for each other field.
	Verbose
	// JSON is one object on one line.
	JSON
	// Raw is the payload's own bytes.
	Raw
)

// Output writes messages, each in one write and with no buffer between.
type Output struct {
	To     io.Writer
	Format Format
	// NoNewline leaves out the newline that ends a message.
	NoNewline bool
}

// write gives up on an interrupt, since a full pipe may never be read.
func (o *Output) write(ctx context.Context, m *driver.Message) error {
	written := make(chan error, 1)
	go func() {
		_, err := o.To.Write(o.render(m))
		written <- err
	}()
	var err error
	select {
	case err = <-written:
	case <-ctx.Done():
		select {
		case err = <-written:
		case <-time.After(writeGrace):
			return context.Cause(ctx)
		}
	}
	if err != nil {
		return driver.Local.Errorf("cannot write a message out, so it was not acknowledged: %w", err)
	}
	return nil
}

// writeGrace lets a write that is under way finish, so that an interrupt does not
// leave a message both written and unacknowledged.
const writeGrace = 500 * time.Millisecond

func (o *Output) render(m *driver.Message) (b []byte) {
	switch o.Format {
	case Raw:
		b = append(b, m.Body...)
	case JSON:
		b = appendJSON(b, m)
	case Payload:
		b = append(b, Readable(string(m.Body))...)
	default:
		if m.Destination.Name != "" { // A reply over REST has none.
			b = append(append(b, Readable(address(m.Destination))...), ' ')
		}
		b = append(b, Readable(string(m.Body))...)
	}
	if o.Format == Verbose {
		for _, f := range fields(m) {
			b = fmt.Appendf(b, "\n  %s: %s", f.name, Readable(fmt.Sprint(f.value)))
		}
		for _, p := range m.Properties {
			b = fmt.Appendf(b, "\n  property %s: %s", Readable(p.Name), readableValue(p.Value))
		}
	}
	if o.NoNewline {
		return b
	}
	return append(b, '\n')
}

// address spells a destination as the commands' arguments do.
func address(d core.Destination) string {
	if d.Kind == core.ToQueue {
		return translate.QueuePrefix + d.Name
	}
	return d.Name
}

// Readable returns text as it is if it is plainly visible, and otherwise quoted,
// with Go's escapes.
func Readable(text string) string {
	if text == "" || text[0] == '"' || !utf8.ValidString(text) || strings.ContainsFunc(text, isHidden) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func isHidden(r rune) bool { return !strconv.IsGraphic(r) }

func readableValue(value any) string {
	switch v := value.(type) {
	case string:
		return Readable(v)
	case nil:
		return "null"
	case []byte:
		return Readable(string(v)) + " (bytes)"
	case float32:
		return fmt.Sprint(v, " (float)")
	case float64:
		return fmt.Sprint(v, " (double)")
	}
	return fmt.Sprintf("%v (%[1]T)", value)
}

// Harmless escapes what a terminal would act on, apart from newlines. It is for
// notices and errors, which may quote a user or a broker.
func Harmless(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && isHidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToGraphic(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

var (
	// ModeNames is indexed by core.DeliveryMode.
	ModeNames = []string{"direct", "non-persistent", "persistent"}
	kindNames = []string{core.BodyBytes: "bytes", core.BodyText: "text", core.BodyMap: "map", core.BodyStream: "stream", core.BodyObject: "object"}
)

// kindOf does not believe a publisher's claim that what is not UTF-8 is text.
func kindOf(m *driver.Message) core.BodyKind {
	if m.Kind == core.BodyText && !utf8.Valid(m.Body) {
		return core.BodyBytes
	}
	return m.Kind
}

type field struct {
	name  string
	value any
}

// fields returns those that m has, other than its destination, properties and payload.
func fields(m *driver.Message) (present []field) {
	var priority any
	if m.Priority != nil {
		priority = *m.Priority
	}
	for _, f := range []field{
		{"kind", kindNames[kindOf(m)]}, {"mode", ModeNames[m.Mode]}, {"priority", priority}, {"ttlMs", m.Lifetime.Milliseconds()},
		{"id", m.MessageID}, {"correlationId", string(m.CorrelationID)}, {"replyTo", address(m.ReplyTo)}, {"type", m.Type},
		{"contentType", m.ContentType}, {"contentEncoding", m.ContentEncoding}, {"timestampMs", int64(m.Timestamp)},
		{"retained", m.Retain}, {"redelivered", m.Redelivered}, {"deadReason", m.DeadReason}, {"deadFrom", m.DeadFrom},
	} {
		switch f.value {
		case nil, "", false, int64(0):
		default:
			present = append(present, f)
		}
	}
	return present
}
