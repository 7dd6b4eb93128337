package mqttprop

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

func codeOf(err error) byte {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

func TestVarintBoundariesOfTheStandard(t *testing.T) {
	for value, wire := range map[uint32]string{
		0: "\x00", 127: "\x7f", 128: "\x80\x01", 16383: "\xff\x7f", 16384: "\x80\x80\x01",
		2097151: "\xff\xff\x7f", 2097152: "\x80\x80\x80\x01", MaxVarint: "\xff\xff\xff\x7f",
	} {
		if got := AppendVarint(nil, value); string(got) != wire || VarintSize(value) != len(wire) {
			t.Errorf("%d encodes as %x with size %d, want %x", value, got, VarintSize(value), wire)
		}
		if got, size, err := Varint([]byte(wire + "\xff")); got != value || size != len(wire) || err != nil {
			t.Errorf("%x decodes as %d, %d, %v", wire, got, size, err)
		}
		if _, size, err := Varint([]byte(wire[:len(wire)-1])); size != 0 || err != nil {
			t.Errorf("%x cut short gives %d, %v; want a request for more", wire, size, err)
		}
	}
}

func TestPaddedAndOverlongVarintsAreMalformed(t *testing.T) {
	for _, wire := range []string{"\x80\x00", "\xff\x80\x00", "\x80\x80\x80\x80", "\x80\x80\x80\x80\x10"} {
		if _, _, err := Varint([]byte(wire)); codeOf(err) != CodeMalformed {
			t.Errorf("%x: got %v", wire, err)
		}
	}
}

func TestStringRules(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "a\U0002A6D4": true, "\ufeff": true, strings.Repeat("a", MaxDataBytes): true,
		"a\x00": false, "\xed\xa0\x80": false, "\xc0\x80": false, "\xff": false, strings.Repeat("a", MaxDataBytes+1): false,
	} {
		if ValidString(text) != want || ValidString([]byte(text)) != want {
			t.Errorf("%.10q: want %v", text, want)
		}
	}
}

const publishBlock = "\x01\x01" + "\x02\x00\x00\x01\x00" + "\x03\x00\x00" + "\x08\x00\x03r/t" + "\x09\x00\x02\x00\xff" +
	"\x0b\x80\x01" + "\x0b\x02" + "\x23\x00\x07" + "\x26\x00\x01k\x00\x01v" + "\x26\x00\x01k\x00\x00"

func TestBlockIsReadInOrderAndWrittenBackUnchanged(t *testing.T) {
	want := []Property{
		{ID: PayloadFormat, Int: 1},
		{ID: MessageExpiry, Int: 256},
		{ID: ContentType, Data: []byte{}},
		{ID: ResponseTopic, Data: []byte("r/t")},
		{ID: CorrelationData, Data: []byte{0, 0xff}},
		{ID: SubscriptionID, Int: 128},
		{ID: SubscriptionID, Int: 2},
		{ID: TopicAlias, Int: 7},
		{ID: UserProperty, Name: []byte("k"), Data: []byte("v")},
		{ID: UserProperty, Name: []byte("k"), Data: []byte{}},
	}
	if err := Validate(InPublish, []byte(publishBlock)); err != nil {
		t.Fatal(err)
	}
	var got []Property
	var raw []byte
	for p := range All([]byte(publishBlock)) {
		raw, p.Raw = append(raw, p.Raw...), nil
		got = append(got, p)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if written := rewrite([]byte(publishBlock)); string(raw) != publishBlock || string(written) != publishBlock {
		t.Errorf("raw %x, written %x, want %x", raw, written, publishBlock)
	}
}

func rewrite(block []byte) (written []byte) {
	for p := range All(block) {
		switch {
		case p.ID == UserProperty:
			written, _ = AppendUser(written, p.Name, p.Data)
		case p.Data != nil:
			written, _ = AppendData(written, p.ID, p.Data)
		default:
			written = AppendInt(written, p.ID, p.Int)
		}
	}
	return written
}

// Paho has its own table of which property goes in which packet, and in what width.
func TestEveryPropertyThatPahoSendsIsValid(t *testing.T) {
	all := packets.Properties{
		PayloadFormat: new(byte(1)), MessageExpiry: new(uint32(1)), ContentType: "c", ResponseTopic: "r",
		CorrelationData: []byte{1}, SubscriptionIdentifier: new(300), SessionExpiryInterval: new(uint32(1)),
		AssignedClientID: "a", ServerKeepAlive: new(uint16(1)), AuthMethod: "m", AuthData: []byte{1},
		RequestProblemInfo: new(byte(1)), RequestResponseInfo: new(byte(1)), ResponseInfo: "i",
		ServerReference: "s", ReasonString: "r", ReceiveMaximum: new(uint16(1)), TopicAliasMaximum: new(uint16(1)),
		TopicAlias: new(uint16(1)), MaximumQOS: new(byte(1)), RetainAvailable: new(byte(1)),
		User: []packets.User{{Key: "k", Value: "v"}}, MaximumPacketSize: new(uint32(1)),
		WildcardSubAvailable: new(byte(1)), SubIDAvailable: new(byte(1)), SharedSubAvailable: new(byte(1)),
	}
	seen := map[ID]bool{WillDelay: true}
	for packetType, place := range map[byte]Place{
		packets.CONNECT: InConnect, packets.CONNACK: InConnack, packets.PUBLISH: InPublish, packets.PUBACK: InAck,
		packets.SUBSCRIBE: InSubscribe, packets.SUBACK: InAck, packets.UNSUBSCRIBE: InUnsubscribe,
		packets.DISCONNECT: InDisconnect, packets.AUTH: InAuth,
	} {
		sent := all
		if place&(InPublish|InSubscribe|InUnsubscribe) != 0 {
			sent.ReasonString = "" // Paho would write one here, which §2.2.2.2 does not allow.
		}
		block, err := sent.Pack(packetType)
		if err != nil {
			t.Fatal(err)
		}
		if err := Validate(place, block); err != nil {
			t.Errorf("packet type %d: %v", packetType, err)
		}
		for p := range All(block) {
			seen[p.ID] = true
		}
	}
	for id, d := range definitions {
		if d.dataType != undefined && !seen[ID(id)] {
			t.Errorf("%v was never read", ID(id))
		}
	}
}

func TestInvalidBlocksAreRefusedWithTheirCode(t *testing.T) {
	for _, c := range []struct {
		name  string
		in    Place
		block string
		code  byte
	}{
		{"undefined identifier", InPublish, "\x04\x00", CodeMalformed},
		{"identifier of two bytes", InPublish, "\x81\x00\x01", CodeMalformed},
		{"will delay outside a will", InPublish, "\x18\x00\x00\x00\x01", CodeMalformed},
		{"topic alias in a will", InWill, "\x23\x00\x01", CodeMalformed},
		{"integer cut short", InPublish, "\x02\x00\x00", CodeMalformed},
		{"string past the block", InPublish, "\x03\x00\x05ab", CodeMalformed},
		{"user property without a value", InAck, "\x26\x00\x01k", CodeMalformed},
		{"user property name not UTF-8", InAck, "\x26\x00\x01\xff\x00\x00", CodeMalformed},
		{"NUL in a string", InPublish, "\x03\x00\x01\x00", CodeMalformed},
		{"padded subscription identifier", InSubscribe, "\x0b\x81\x00", CodeMalformed},
		{"repeated content type", InPublish, "\x03\x00\x00\x03\x00\x00", CodeProtocolError},
		{"repeated subscription identifier", InSubscribe, "\x0b\x01\x0b\x02", CodeProtocolError},
		{"payload format 7", InPublish, "\x01\x07", CodeProtocolError},
		{"maximum QoS 2", InConnack, "\x24\x02", CodeProtocolError},
		{"zero receive maximum", InConnect, "\x21\x00\x00", CodeProtocolError},
		{"zero maximum packet size", InConnect, "\x27\x00\x00\x00\x00", CodeProtocolError},
		{"zero subscription identifier", InSubscribe, "\x0b\x00", CodeProtocolError},
		{"wildcard in a response topic", InWill, "\x08\x00\x03a/#", CodeProtocolError},
		{"empty response topic", InPublish, "\x08\x00\x00", CodeProtocolError},
		{"authentication data alone", InConnect, "\x16\x00\x00", CodeProtocolError},
		{"zero topic alias", InPublish, "\x23\x00\x00", CodeTopicAliasInvalid},
	} {
		if err := Validate(c.in, []byte(c.block)); codeOf(err) != c.code {
			t.Errorf("%s: got %#x (%v), want %#x", c.name, codeOf(err), err, c.code)
		}
	}
}

func TestWritersRefuseWhatMQTTCannotCarry(t *testing.T) {
	block := []byte{1, 1}
	refused := func(got []byte, ok bool) {
		t.Helper()
		if ok || !bytes.Equal(got, block) {
			t.Errorf("got %.8x, %v", got, ok)
		}
	}
	refused(AppendData(block, CorrelationData, make([]byte, MaxDataBytes+1)))
	refused(AppendData(block, ContentType, "\xff"))
	refused(AppendData(block, ResponseTopic, "a/+"))
	refused(AppendUser(block, "k", "\x00"))
	refused(AppendPrefixed(block, make([]byte, MaxDataBytes+1)))
}

func TestReadingAllocatesNothing(t *testing.T) {
	block := slices.Concat([]byte(publishBlock), []byte("\x26\x00\x00\x00\x40"+strings.Repeat("é", 32)))
	allocations := testing.AllocsPerRun(10, func() {
		count := 0
		for range All(block) {
			count++
		}
		if err := Validate(InPublish, block); err != nil || count != 11 {
			t.Fatal(count, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzValidBlockIsWrittenBackUnchanged(f *testing.F) {
	f.Add([]byte(publishBlock))
	f.Fuzz(func(t *testing.T, block []byte) {
		written := rewrite(block)
		if Validate(everywhere, block) == nil && !bytes.Equal(written, block) {
			t.Errorf("%x is written back as %x", block, written)
		}
	})
}

func TestATopicIsJudgedAsTextIsWithAnyByteAnywhere(t *testing.T) {
	for size := 1; size <= 25; size++ {
		for at := range size {
			for c := range 256 {
				name := bytes.Repeat([]byte{'a'}, size)
				name[at] = byte(c)
				encoded, _ := AppendPrefixed(nil, name)
				r := NewReader(encoded)
				topic, wildcard := r.Topic()
				if valid := c > 0 && c < 0x80; valid != (r.Err() == nil) || valid != bytes.Equal(topic, name) || wildcard != (c == '+' || c == '#') {
					t.Fatalf("%q gave %q, %v and %v", name, topic, wildcard, r.Err())
				}
			}
		}
	}
}
