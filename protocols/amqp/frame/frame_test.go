package frame

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/translate/amqptype"
)

// wire makes bytes of hex digits, and of text between single quotes.
func wire(text string) (b []byte) {
	for i, part := range strings.Split(text, "'") {
		if i%2 == 1 {
			b = append(b, part...)
			continue
		}
		decoded, err := hex.DecodeString(strings.Join(strings.Fields(part), ""))
		if err != nil {
			panic(err)
		}
		b = append(b, decoded...)
	}
	return b
}

// framed puts a header for channel 0 before a body.
func framed(layer Type, body string) []byte {
	b := wire(body)
	return append(wire(fmt.Sprintf("%08x 02 %02x 0000", HeaderBytes+len(b), layer)), b...)
}

func decode(b []byte) (Body, error) {
	h, err := ParseHeader(b, len(b))
	if err != nil {
		return nil, err
	}
	return new(Decoder).Decode(h, b)
}

type example struct {
	layer Type
	bytes string
	body  Body
}

// canonical is what Append writes, worked out from the standard's field lists.
var canonical = map[string]example{
	"open": {
		AMQP, "00 53 10 c0 2c 0a a1 01'c' a1 01'h' 70 00000200 60 0009 52 64 40 40 e0 07 01 b3 00000001'A' e0 07 01 b3 00000001'B' c1 05 02 a3 01'k' 41",
		&Open{"c", "h", 512, 9, 100, []string{"A"}, []string{"B"}, Fields{"k": {0x41}}},
	},
	"begin": {AMQP, "00 53 11 c0 0e 05 60 0003 43 52 01 52 02 70 00000fff", &Begin{Some[uint16](3), 0, 1, 2, 4095}},
	"attach of a sender": {
		AMQP, "00 53 12 c0 1b 0b a1 01'n' 52 01 42 50 02 50 01 40 00 53 29 c0 04 01 a1 01'q' 40 40 52 07 53 09",
		&Attach{"n", 1, Sender, Mixed, Second, nil, &Target{Terminus: Terminus{Address: "q"}}, 7, 9, nil},
	},
	"attach of a receiver": {
		AMQP, "00 53 12 c0 42 06 a1 00 43 41 50 01 50 00 00 53 28 c0 34 0b a1 01't' 52 02 a3 05'never' 52 05 41 40 a3 04'copy'" +
			"c1 05 02 a3 01'f' 43 00 53 26 45 e0 07 01 b3 00000001'o' e0 07 01 b3 00000001'c'",
		&Attach{Role: Receiver, SenderSettleMode: Settled, Source: &Source{
			Terminus{"t", 2, ExpireNever, 5, true, nil, []string{"c"}}, Copy, Fields{"f": {0x43}}, State{Code: amqptype.Released}, []string{"o"},
		}},
	},
	"attach to a coordinator": {
		AMQP, "00 53 12 c0 11 0a a1 00 43 42 50 00 50 00 40 00 53 30 45 40 40 43", &Attach{Target: &Target{Coordinator: true}},
	},
	"flow of a session": {AMQP, "00 53 13 c0 08 04 40 52 01 52 02 52 03", &Flow{IncomingWindow: 1, NextOutgoingID: 2, OutgoingWindow: 3}},
	"flow of a link": {
		AMQP, "00 53 13 c0 11 0a 43 52 01 52 02 52 03 52 04 52 05 52 06 40 41 41",
		&Flow{Some[uint32](0), 1, 2, 3, Some[uint32](4), Some[uint32](5), Some[uint32](6), true, true, nil},
	},
	"transfer": {
		AMQP, "00 53 14 c0 14 0a 52 01 52 02 a0 01't' 52 03 41 41 50 01 00 53 24 45 41 41 'payload'",
		&Transfer{1, Some[uint32](2), []byte("t"), 3, true, true, Some(Second), State{Code: amqptype.Accepted}, true, true, []byte("payload")},
	},
	"accepted": {AMQP, "00 53 15 c0 0b 05 41 52 01 52 09 41 00 53 24 45", &Disposition{Receiver, 1, 9, true, State{Code: amqptype.Accepted}}},
	"rejected": {
		AMQP, "00 53 15 c0 18 05 42 52 01 40 40 00 53 25 c0 0d 01 00 53 1d c0 07 02 a3 01'c' a1 01'd'",
		&Disposition{Sender, 1, 1, false, State{Code: amqptype.Rejected, Error: &Error{"c", "d", nil}}},
	},
	"modified": {
		AMQP, "00 53 15 c0 0d 05 41 43 40 41 00 53 27 c0 03 02 40 41",
		&Disposition{Receiver, 0, 0, true, State{Code: amqptype.Modified, UndeliverableHere: true}},
	},
	"declared": {
		AMQP, "00 53 15 c0 0e 05 41 43 40 41 00 53 33 c0 04 01 a0 01'x'",
		&Disposition{Receiver, 0, 0, true, State{Code: amqptype.Declared, TxnID: "x"}},
	},
	"accepted in a transaction": {
		AMQP, "00 53 15 c0 12 05 41 43 40 41 00 53 34 c0 08 02 a0 01'x' 00 53 24 45",
		&Disposition{Receiver, 0, 0, true, State{Code: amqptype.Accepted, Transactional: true, TxnID: "x"}},
	},
	"error with info": {
		AMQP, "00 53 17 c0 12 01 00 53 1d c0 0c 03 a3 01'c' 40 c1 05 02 a3 01'k' 41", &End{&Error{Condition: "c", Info: Fields{"k": {0x41}}}},
	},
	"detach":          {AMQP, "00 53 16 c0 0d 03 52 01 41 00 53 1d c0 04 01 a3 01'c'", &Detach{1, true, &Error{Condition: "c"}}},
	"end":             {AMQP, "00 53 17 45", &End{}},
	"close":           {AMQP, "00 53 18 c0 0a 01 00 53 1d c0 04 01 a3 01'c'", &Close{&Error{Condition: "c"}}},
	"sasl-mechanisms": {SASL, "00 53 40 c0 0e 01 e0 0b 01 b3 00000005'PLAIN'", &SASLMechanisms{[]string{"PLAIN"}}},
	"sasl-init":       {SASL, "00 53 41 c0 0a 02 a3 05'PLAIN' a0 00", &SASLInit{"PLAIN", []byte{}}},
	"sasl-challenge":  {SASL, "00 53 42 c0 03 01 a0 00", &SASLChallenge{[]byte{}}},
	"sasl-response":   {SASL, "00 53 43 c0 04 01 a0 01'r'", &SASLResponse{[]byte("r")}},
	"sasl-outcome":    {SASL, "00 53 44 c0 03 01 50 01", &SASLOutcome{SASLAuth}},
}

// alternatives are other ways to say the same, which only a peer writes.
var alternatives = map[string]example{
	"defaults of open":    {AMQP, "00 53 10 c0 03 01 a1 00", &Open{MaxFrameSize: math.MaxUint32, ChannelMax: math.MaxUint16}},
	"defaults of begin":   {AMQP, "00 53 11 c0 05 04 40 43 43 43", &Begin{HandleMax: math.MaxUint32}},
	"defaults of attach":  {AMQP, "00 53 12 c0 05 03 a1 00 43 41", &Attach{Role: Receiver, SenderSettleMode: Mixed}},
	"symbolic descriptor": {AMQP, "00 a3 0d'amqp:end:list' 45", &End{}},
	"widest encodings":    {AMQP, "00 80 0000000000000016 d0 0000000b 00000002 70 00000001 56 01", &Detach{Handle: 1, Closed: true}},
	"a later field":       {AMQP, "00 53 17 c0 03 02 40 41", &End{}},
	"a lone symbol":       {SASL, "00 53 40 c0 08 01 a3 05'PLAIN'", &SASLMechanisms{[]string{"PLAIN"}}},
	"continuation":        {AMQP, "00 53 14 c0 02 01 43 'rest'", &Transfer{Payload: []byte("rest")}},
	"transactional state": {
		AMQP, "00 53 15 c0 0e 05 41 43 40 41 00 53 34 c0 04 01 a0 01'x'",
		&Disposition{Role: Receiver, Settled: true, State: State{Transactional: true, TxnID: "x"}},
	},
	"a null filter": {
		AMQP, "00 53 12 c0 1b 06 a1 00 43 41 40 40 00 53 28 c0 0f 08 40 40 40 40 40 40 40 c1 05 02 a3 01'f' 40",
		&Attach{Role: Receiver, SenderSettleMode: Mixed, Source: &Source{}},
	},
}

func TestFramesDecode(t *testing.T) {
	for _, table := range []map[string]example{canonical, alternatives} {
		for name, e := range table {
			if got, err := decode(framed(e.layer, e.bytes)); err != nil || !reflect.DeepEqual(got, e.body) {
				t.Errorf("%s: got %+v, %v; want %+v", name, got, err, e.body)
			}
		}
	}
}

func TestFramesEncode(t *testing.T) {
	for name, e := range canonical {
		want := append([]byte("before"), framed(e.layer, e.bytes)...)
		if got := e.body.Append([]byte("before"), 0); !bytes.Equal(got, want) {
			t.Errorf("%s:\n got % x\nwant % x", name, got, want)
		}
	}
}

func TestExtendedHeaderIsSkipped(t *testing.T) {
	b := wire("00000010 03 00 0102 deadbeef 00 53 17 45")
	h, err := ParseHeader(b, len(b))
	if want := (Header{Size: 16, BodyOffset: 12, Channel: 258}); err != nil || h != want {
		t.Fatalf("got %+v, %v; want %+v", h, err, want)
	}
	if body, err := decode(b); err != nil || !reflect.DeepEqual(body, &End{}) {
		t.Errorf("got %+v, %v", body, err)
	}
	if body, err := decode(AppendEmpty(nil)); body != nil || err != nil {
		t.Errorf("a heartbeat gives %+v, %v", body, err)
	}
}

var invalid = map[string]struct {
	bytes []byte
	want  Condition
}{
	"over the limit":          {wire("00000009 02 00 0000"), FramingError},
	"4 GiB":                   {wire("ffffffff 02 00 0000"), FramingError},
	"smaller than its header": {wire("00000007 02 00 0000"), FramingError},
	"body within the header":  {wire("00000008 01 00 0000"), FramingError},
	"body past the end":       {wire("00000008 03 00 0000"), FramingError},
	"unknown type":            {wire("00000008 02 02 0000"), FramingError},
	"not described":           {framed(AMQP, "45"), DecodeError},
	"a message section":       {framed(AMQP, "00 53 70 45"), DecodeError},
	"SASL in an AMQP frame":   {framed(AMQP, canonical["sasl-outcome"].bytes), DecodeError},
	"AMQP in a SASL frame":    {framed(SASL, "00 53 17 45"), DecodeError},
	"payload after an end":    {framed(AMQP, "00 53 17 45 40"), DecodeError},
	"no handle":               {framed(AMQP, "00 53 14 45"), DecodeError},
	"no role":                 {framed(AMQP, "00 53 15 c0 03 02 40 43"), DecodeError},
	"handle of another type":  {framed(AMQP, "00 53 16 c0 02 01 44"), DecodeError},
	"four billion fields":     {framed(AMQP, "00 53 17 d0 00000005 ffffffff 40"), DecodeError},
	"unknown settle mode":     {framed(AMQP, "00 53 12 c0 07 04 a1 00 43 41 50 03"), DecodeError},
	"target as the source":    {framed(AMQP, "00 53 12 c0 0b 06 a1 00 43 41 40 40 00 53 29 45"), DecodeError},
	"name not UTF-8":          {framed(AMQP, "00 53 10 c0 04 01 a1 01 ff"), DecodeError},
	"nested transactions":     {framed(AMQP, "00 53 15 c0 15 05 41 43 40 41 00 53 34 c0 0b 02 a0 00 00 53 34 c0 03 01 a0 00"), DecodeError},
	"txn-id of 33 bytes":      {framed(AMQP, "00 53 15 c0 2e 05 41 43 40 41 00 53 34 c0 24 01 a0 21"+strings.Repeat("00", 33)), DecodeError},
	"error of no condition":   {framed(AMQP, "00 53 18 c0 05 01 00 53 1d 45"), DecodeError},
}

func TestInvalidFramesAreRefused(t *testing.T) {
	for name, c := range invalid {
		_, err := decode(c.bytes)
		if e, ok := errors.AsType[*Error](err); !ok || e.Condition != c.want {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestLongestFramesKeepTheirBounds(t *testing.T) {
	const most = math.MaxUint32
	transfer := Transfer{most, Some[uint32](most), make([]byte, 32), most, true, true, Some(Second), State{}, true, true, nil}
	if size := len(transfer.Append(nil, 0)); size > TransferOverhead {
		t.Errorf("a transfer adds %d bytes", size)
	}
	e := Errorf(MessageSizeExceeded, "x%s", strings.Repeat("é", 1000))
	rejection := Disposition{Receiver, most - 1, most, true, State{Code: amqptype.Rejected, Error: e, Transactional: true, TxnID: strings.Repeat("x", maxTxnIDBytes)}}
	if size := len(rejection.Append(nil, 0)); size > MinMaxFrameSize || !utf8.ValidString(e.Description) {
		t.Errorf("a rejection has %d bytes and the text %q", size, e.Description)
	}
}

func TestTrafficCostsNoAllocation(t *testing.T) {
	var d Decoder
	b := make([]byte, 0, 256)
	for _, name := range []string{"transfer", "accepted", "flow of a link"} {
		body := canonical[name].body
		allocations := testing.AllocsPerRun(10, func() {
			b = body.Append(b[:0], 0)
			h, _ := ParseHeader(b, len(b))
			if _, err := d.Decode(h, b); err != nil {
				t.Fatal(err)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, table := range []map[string]example{canonical, alternatives} {
		for _, e := range table {
			f.Add(e.layer == SASL, wire(e.bytes))
		}
	}
	f.Fuzz(func(t *testing.T, sasl bool, input []byte) {
		h := Header{Size: len(input)}
		if sasl {
			h.Type = SASL
		}
		body, err := new(Decoder).Decode(h, input)
		if body == nil || err != nil {
			return
		}
		encoded := body.Append(nil, 0)
		again, err := decode(encoded)
		if err != nil || !bytes.Equal(again.Append(nil, 0), encoded) {
			t.Fatalf("%+v came back as %+v, %v", body, again, err)
		}
	})
}
