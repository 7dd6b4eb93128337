package frame

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// build returns a frame with that second byte and tag 7, from parameters and a body in hex.
func build(protocol byte, params, body string) []byte {
	header := slices.Concat([]byte{version, protocol}, make([]byte, 10), unhex(params+"23000007"))
	return putLength(append(putLength(header, 0, headerLengthAt), unhex(body)...), 0, totalLengthAt)
}

func TestSizeChecksItsLimits(t *testing.T) {
	for fixed, want := range map[string]error{
		"030d0000 0000000c 00000070": nil,
		"030d0000 0000000c 00000071": ErrTooLarge,
		"030d0000 0000000c ffffffff": ErrTooLarge,
		"030d0000 000186a0 000186a0": nil,
		"030d0000 000186a1 000186a1": ErrTooLarge,
		"030d0000 0000000b 0000000c": ErrMalformed,
		"030d0000 0000000d 0000000c": ErrMalformed,
		"020d0000 0000000c 0000000c": ErrMalformed,
		"030d0000 0000000c 000000":   ErrMalformed,
	} {
		if _, err := Size(unhex(fixed), 100); !errors.Is(err, want) || Fatal(err) != (want != nil) {
			t.Errorf("%s gave %v, want %v", fixed, err, want)
		}
	}
}

func TestUnknownItemsAreHandledAsTheirSenderAsks(t *testing.T) {
	for name, c := range map[string]struct {
		raw  []byte
		want error
	}{
		"protocol, UH 0":        {build(0x3e, "", ""), ErrDrop},
		"protocol, UH 1":        {build(0x7e, "", ""), ErrDrop},
		"protocol, UH 2":        {build(0xbe, "", ""), ErrRefuse},
		"protocol, UH 3":        {build(0xfe, "", ""), ErrRefuse},
		"lightweight, UH 0":     {build(0x0d, "3dff", ""), nil},
		"lightweight, UH 1":     {build(0x0d, "7dff", ""), ErrDrop},
		"the sterner UH wins":   {build(0x0d, "bc 7c", ""), ErrRefuse},
		"legacy, whatever UH":   {build(0x0d, "8502", ""), nil},
		"extended, UH clear":    {build(0x0d, "1f05 1fff00", ""), nil},
		"extended, UH set":      {build(0x0d, "1f04 8fff", ""), ErrRefuse},
		"AssuredCtrl, UH 0":     {build(0x09, "", "0303 00000008 3f02"), nil},
		"AssuredCtrl, UH 1":     {build(0x09, "", "0303 00000008 7f02"), ErrDrop},
		"AssuredCtrl, UH 2":     {build(0x09, "", "0303 00000008 bf02"), ErrRefuse},
		"AssuredCtrl, new type": {build(0x09, "", "030e 00000007 ff"), nil},
		"ClientCtrl, UH clear":  {build(0x0c, "", "0100 0000000b 7f00000005"), nil},
		"ClientCtrl, UH set":    {build(0x0c, "", "0100 0000000b ff00000005"), ErrRefuse},
		"ClientCtrl, new type":  {build(0x0c, "", "8102 00000006"), ErrRefuse},
		"SMP type, UH clear":    {build(0x0f, "", "06 00000006 00"), ErrDrop},
		"SMP type, UH set":      {build(0x0f, "", "86 00000006 00"), ErrRefuse},
	} {
		if w, err := decodeWhole(c.raw); !errors.Is(err, c.want) || Fatal(err) || w.Tag != Some[uint32](7) {
			t.Errorf("%s gave %v with tag %v, want %v", name, err, w.Tag, c.want)
		}
	}
}

func TestImpossibleLengthsAreFatal(t *testing.T) {
	for name, raw := range map[string][]byte{
		"below its head":            build(0x0d, "1801", ""),
		"past the header":           build(0x0d, "1809", "0000000000"),
		"long form past the header": build(0x0d, "1800ffffffff", ""),
		"a flow id of three bytes":  build(0x0d, "1705000001", ""),
		"after an unknown item":     build(0x0d, "bc 1801", ""),
		"extended format 7":         build(0x0d, "1f04 7001", ""),
		"extended, cut short":       build(0x0d, "1f03 40", ""),
		"not Base64":                build(0x0c, "0603 21", ""),
		"a response without a code": build(0x0c, "0803 00", ""),
		"ClientCtrl body":           build(0x0c, "", "0100 00000007"),
		"ClientCtrl parameter":      build(0x0c, "", "0100 0000000b 0500000004"),
		"capability bits":           build(0x0c, "", "0100 0000000c 170000000609"),
		"SMP without flags":         build(0x0f, "", "00 00000005"),
		"SMP name":                  build(0x0f, "", "02 00000008 04 0561"),
		"AssuredCtrl in words":      build(0x09, "", "02 3002 00"),
		"AppAck":                    build(0x09, "", "0303 00000009 050300"),
		"a part of a record":        build(0x09, "", "030b 00000009 1c0300"),
		"bytes after the frame":     append(AppendKeepAlive(nil), 0),
	} {
		if _, err := decodeWhole(raw); !errors.Is(err, ErrMalformed) || !Fatal(err) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestOlderParametersAreRead(t *testing.T) {
	got, err := decodeWhole(build(0x0d, "0c04012c 1406000003e8 1902 180361", ""))
	want := TrMsg{AttachmentBytes: Some[uint32](300), TimeToLive: 1000, Redelivered: true, Topic: []byte("a")}
	if err != nil || !reflect.DeepEqual(got.Message, want) || got.Message.Mode() != Direct {
		t.Errorf("decoded %+v, %v", got.Message, err)
	}
}

func TestValuesCrossTheBoundaryOfTheLongForms(t *testing.T) {
	for size := 245; size < 260; size++ {
		text := strings.Repeat("x", size)
		e := Envelope{Response: Response{400, text}, Detail: text}
		sent := TrMsg{TopicPrefix: text[:9], TopicString: text[9:], TraceContext: []byte(text)}
		got, err := decodeWhole(sent.AppendRefusal(nil, e))
		if err != nil || got.Envelope != e || string(got.Message.Topic) != text || string(got.Message.TraceContext) != text {
			t.Fatalf("%d bytes came back as %+v, %v", size, got, err)
		}
		smp := &SMP{Type: SubscribeQueue, Name: "q", Subscription: text}
		raw, err := smp.Append(nil, Envelope{})
		if got, _ = decodeWhole(raw); size <= 254 && !reflect.DeepEqual(got.control, smp) || size > 254 && !errors.Is(err, ErrTooLarge) {
			t.Fatalf("a subscription of %d bytes came back as %+v, %v", size, got.control, err)
		}
	}
	got, err := decodeWhole(AppendEmpty(nil, ProtocolSMP, Envelope{Detail: "x" + strings.Repeat("é", MaxDetailBytes)}))
	if err != nil || got.Detail != "x"+strings.Repeat("é", MaxDetailBytes/2-1) {
		t.Errorf("a long detail came back as %q, %v", got.Detail, err)
	}
	if _, err := new(ClientCtrl).AppendLogin(nil, Envelope{}, Credentials{OIDCIDToken: strings.Repeat("x", 1<<16)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a token too long for its entry gave %v", err)
	}
}

func TestMessagesAndAcksAllocateNothing(t *testing.T) {
	var f Frame
	var ack AssuredCtrl
	output := make([]byte, 0, 1024)
	for _, v := range vectors(t) {
		if !slices.Contains([]string{"direct_flags", "deliver_redelivered", "direct_xml_and_trace", "publisher_ack", "consumer_settle"}, v.Name) {
			continue
		}
		raw := unhex(v.Hex)
		allocations := testing.AllocsPerRun(10, func() {
			if must(0, f.Decode(raw)); f.Protocol == ProtocolTrMsg {
				output = f.Message.Append(output[:0], f.Body)
			} else {
				must(0, ack.Decode(f.Body))
				output = ack.Append(output[:0], f.Envelope)
			}
		})
		if allocations != 0 || !bytes.Equal(output, raw) {
			t.Errorf("%s took %v allocations and became %x", v.Name, allocations, output)
		}
	}
}
