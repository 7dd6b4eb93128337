package smf_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/protocols/smf/frame"
	"sluice/translate/sdt"
)

// fixed returns the start of a frame that claims those lengths.
func fixed(protocol frame.Protocol, header, total int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{3, byte(protocol), 0, 1}, uint32(header)), uint32(total))
}

// whole returns a frame whose own two lengths are right.
func whole(protocol frame.Protocol, parameters, body string) []byte {
	header := frame.FixedBytes + len(parameters)
	return append(fixed(protocol, header, header+len(body)), parameters+body...)
}

// nested returns that many streams, each within the one before.
func nested(depth int) (item []byte) {
	for level := range depth {
		item = binary.BigEndian.AppendUint32(append(item, 0x2f), uint32((depth-level)*sdt.WideHeaderBytes))
	}
	return item
}

// nestedProperty returns a body that is only metadata, of that depth in all.
func nestedProperty(depth int) (summary, body []byte) {
	fields, start := sdt.Begin(nil, sdt.TypeMap)
	fields = sdt.End(append(sdt.AppendString(fields, "k"), nested(depth-1)...), start)
	body = append([]byte{1, 0, 0, byte(len(fields) >> 8), byte(len(fields))}, fields...)
	return []byte{0x43, byte(len(body) >> 8), byte(len(body))}, body
}

const topicT = "\x18\x04t\x00"

func TestViolationIsAnsweredAndCostsOnlyItsConnection(t *testing.T) {
	s := begin(t)
	bystander := s.connect().subscribe("t")
	summary, metadata := nestedProperty(33)
	for name, c := range map[string]struct {
		input []byte
		want  frame.Response
	}{
		"another version":             {append([]byte{2}, frame.AppendKeepAlive(nil)[1:]...), frame.BadRequest},
		"a header under 12 bytes":     {fixed(frame.ProtocolTrMsg, 11, 20), frame.BadRequest},
		"a header past its frame":     {fixed(frame.ProtocolTrMsg, 20, 19), frame.BadRequest},
		"a header over its limit":     {fixed(frame.ProtocolTrMsg, 100_001, 100_001), frame.MessageTooLarge},
		"a message over its limit":    {fixed(frame.ProtocolTrMsg, 12, 12+64<<20+1), frame.MessageTooLarge},
		"the largest length":          {fixed(frame.ProtocolTrMsg, 12, 1<<32-1), frame.MessageTooLarge},
		"a request over its limit":    {fixed(frame.ProtocolAssuredCtrl, 12, 12+1<<20+1), frame.MessageTooLarge},
		"a parameter past its end":    {whole(frame.ProtocolTrMsg, "\x18\x09t\x00", ""), frame.BadRequest},
		"a long parameter of 4 GiB":   {whole(frame.ProtocolTrMsg, "\x18\x00\xff\xff\xff\xfft", ""), frame.BadRequest},
		"a parameter of one byte":     {whole(frame.ProtocolTrMsg, "\x18\x01", ""), frame.BadRequest},
		"an id of the wrong size":     {whole(frame.ProtocolTrMsg, topicT+"\x11\x03\x01", ""), frame.BadRequest},
		"an undefined entry format":   {whole(frame.ProtocolTrMsg, topicT+"\x1f\x04\x70\x2d", ""), frame.BadRequest},
		"an AssuredCtrl past its end": {whole(frame.ProtocolAssuredCtrl, "", "\x03\x04\x7f\xff\xff\xff"), frame.BadRequest},
		"an SMP name past its end":    {whole(frame.ProtocolSMP, "", "\x02\x00\x00\x00\x08\x0c\xffq"), frame.BadRequest},
		"an update past its end":      {whole(frame.ProtocolClientCtrl, "", "\x01\x01\x00\x00\x00\x07"), frame.BadRequest},
		"a summary past the body":     {whole(frame.ProtocolTrMsg, topicT+"\x16\x04\x22\x05", "four"), frame.BadRequest},
		"too much user data":          {(&frame.TrMsg{TopicString: "t", UserData: make([]byte, 37)}).Append(nil, nil), frame.BadRequest},
		"a body 33 deep":              {direct("t", string(nested(33))), frame.BadRequest},
		"a body 10,000 deep":          {direct("t", string(nested(10_000))), frame.BadRequest},
		"metadata 33 deep":            {(&frame.TrMsg{TopicString: "t", ContentSummary: summary}).Append(nil, metadata), frame.BadRequest},
	} {
		for transport, dial := range transports {
			s.run(name+" over "+transport, func(s scene) {
				p := dial(s).loggedIn()
				p.Send(slices.Concat(direct("t", "before"), c.input, direct("t", "after")))
				answer := p.Next()
				expect(s, "the response", answer.Response, c.want)
				expect(s, "its protocol", answer.Protocol, frame.ProtocolOf(c.input))
				expect(s, "it has a detail", answer.Detail != "", true)
				p.isClosed()
				bystander.s = s
				bystander.hearsOnly("before")
			})
		}
	}
}

func TestInputAtItsLimitOrMerelyWrongLeavesTheConnectionOpen(t *testing.T) {
	s := begin(t)
	p := s.connect().subscribe("t")
	summary, metadata := nestedProperty(32)
	for name, c := range map[string]struct {
		input []byte
		want  []string
	}{
		"a body 32 deep":            {direct("t", string(nested(32))), []string{string(nested(32))}},
		"metadata 32 deep":          {(&frame.TrMsg{TopicString: "t", ContentSummary: summary}).Append(nil, metadata), []string{string(metadata)}},
		"an item that claims 4 GiB": {direct("t", "\x2f\xff\xff\xff\xff"), []string{"\x2f\xff\xff\xff\xff"}},
		"the largest header":        {whole(frame.ProtocolTrMsg, topicT+strings.Repeat("\x00", 100_000-12-len(topicT)), "m"), []string{"m"}},
		"no topic":                  {direct("", "m"), []string{"refusal of : Invalid Topic"}},
		"a topic that is not text":  {direct("\xff", "m"), []string{"refusal of \xff: Invalid Topic"}},
		"a topic over its limit":    {direct(strings.Repeat("t", 4097), "m"), []string{"refusal of " + strings.Repeat("t", 4096) + ": Invalid Topic"}},
		"no flow":                   {(&frame.TrMsg{TopicString: "t", Flags: frame.Assured}).Append(nil, nil), []string{"refusal of t: Bad Request"}},
		"an unknown flow":           {guaranteed(frame.Some[uint32](99), 1, "t", "m"), []string{"end: Unknown Flow"}},
		"an item to skip":           {whole(frame.ProtocolTrMsg, topicT+"\x3c", "m"), []string{"m"}},
		"an item to drop for":       {whole(frame.ProtocolTrMsg, topicT+"\x7c", "m"), nil},
		"an essential item":         {whole(frame.ProtocolTrMsg, topicT+"\xbc", "m"), []string{"refusal of t: Bad Request"}},
		"an unknown protocol":       {whole(0x3e, "", "?"), nil},
	} {
		s.run(name, func(s scene) {
			p.s = s
			p.Send(c.input)
			p.hearsOnly(c.want...)
		})
	}
}

func TestOnlyALoginIsAnsweredFirst(t *testing.T) {
	s := begin(t)
	for transport, dial := range transports {
		for i, input := range [][]byte{[]byte("GET / HTTP/1.1\r\n\r\n"), direct("t", "m"), frame.AppendKeepAlive(nil)} {
			s.run(fmt.Sprint(i, " over ", transport), func(s scene) {
				p := dial(s)
				p.Send(input)
				p.isClosed()
			})
		}
		s.run("a login over its limit over "+transport, func(s scene) {
			p := dial(s)
			p.Send(fixed(frame.ProtocolClientCtrl, 12, 12+8<<10+1))
			p.hears("goodbye: Message Too Large")
			p.isClosed()
		})
	}
}

// The frame is refused for its length alone, with most of it still compressed.
func TestCompressedInputIsNotInflatedPastAFramesLimit(t *testing.T) {
	s := begin(t)
	p := s.compressed().loggedIn()
	p.Send(append(fixed(frame.ProtocolTrMsg, 12, 1<<30), make([]byte, 4<<20)...))
	p.hears("refusal of : Message Too Large")
	p.isClosed()

	p = s.compressed().loggedIn()
	_, err := p.Conn.(*deflated).Conn.Write([]byte{0x07}) // a block of the reserved type
	s.ok(err)
	p.hears("goodbye: Bad Request")
	p.isClosed()
	s.compressed().loggedIn().hearsOnly()
}

func TestWhatTheBrokerCannotDoIsRefusedRatherThanIgnored(t *testing.T) {
	s := begin(t)
	s.broker.CreateQueue("q", nil)
	p := s.connect()
	for _, request := range []frame.AssuredCtrl{
		{Type: 0x0a}, {Type: 0x0e},
		{Type: frame.Bind, QueueName: "q", StartReplay: frame.Some(frame.Replay{})},
		{Type: frame.Create, QueueName: "new", Behaviour: frame.CutThroughOn},
	} {
		p.refused(request, frame.NotImplemented)
	}
	for _, request := range []frame.AssuredCtrl{
		{Type: frame.Bind}, {Type: frame.Bind, QueueName: "q", TopicName: "t"}, {Type: frame.Bind, QueueName: "q", NoLocal: true},
		{Type: frame.Bind, QueueName: "q", FlowType: 3}, {Type: frame.Create, QueueName: "new", AccessType: 3}, {Type: frame.TransactionCtrl},
	} {
		p.refused(request, frame.BadRequest)
	}
	for _, essential := range []func(tag string) []byte{
		func(tag string) []byte { return whole(0xbe, tag, "?") },
		func(tag string) []byte {
			return whole(frame.ProtocolAssuredCtrl, tag, "\x03\x00\x00\x00\x00\x08\xbf\x02")
		},
	} {
		p.Send(essential("\x23\x00\x00\x2a"))
		response := p.Next()
		expect(s, "the response", response.Response, frame.NotImplemented)
		expect(s, "its tag", response.Tag.Value, 42)
	}
	long := p.Ask(frame.AssuredCtrl{Type: frame.Create, QueueName: strings.Repeat("é", 5000)})
	if long.Response != frame.BadRequest || long.Detail == "" || len(long.Detail) > 1024 {
		s.Errorf("a long name got %v, with %d bytes of detail", long.Response, len(long.Detail))
	}
}
