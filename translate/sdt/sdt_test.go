package sdt_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"

	"sluice/core"
	"sluice/translate/sdt"
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func everyByte() (all []byte) {
	for i := range 256 {
		all = append(all, byte(i))
	}
	return all
}

type example struct {
	hex        string
	value      any
	decodeOnly bool
}

// The first three were checked with Solace's Wireshark dissector.
func examples(t testing.TB) map[string]example {
	return map[string]example{
		"every scalar": {hex: "2f0000006c00020403010803fe0804fed40806fffeee90080afffffffed5fa0e000c03fe0c04fde80c06ee6b28000c0a000000012a05f2" +
			"0010063fc00000100ac0020000000000001404005a180500ff101c0774657874001c0300200700612f6200200a016f726465727300",
			value: sdt.Stream{
				nil, true, int8(-2), int16(-300), int32(-70000), int64(-5000000000),
				uint8(254), uint16(65000), uint32(4000000000), uint64(5000000000), float32(1.5), -2.25,
				sdt.Char('Z'), []byte{0, 0xff, 0x10}, "text", "", core.Topic("a/b"), core.Queue("orders"),
			}},
		"nested": {hex: "2b000001591c076c697374002f000000130c03012b0000000b1c046b0000021c08656d707479002b000000051c07626c6f6200190103" + hex.EncodeToString(everyByte()) +
			"1c08696e6e657200241b030d00ff00000015000000191809696e2f6e65720061626364",
			value: sdt.Map{
				{Key: "list", Value: sdt.Stream{uint8(1), sdt.Map{{Key: "k"}}}}, {Key: "empty", Value: sdt.Map{}},
				{Key: "blob", Value: everyByte()},
				{Key: "inner", Value: sdt.Message(unhex(t, "030d00ff00000015000000191809696e2f6e65720061626364"))},
			}},
		"every width of length": {hex: "2f0000001c0c03010d0004020e000005030f00000006042c05040301", decodeOnly: true,
			value: sdt.Stream{uint8(1), uint8(2), uint8(3), uint8(4), sdt.Stream{true}}},
		"a string without its NUL":       {hex: "1c04 6869", value: "hi", decodeOnly: true},
		"a char of one byte":             {hex: "1403 41", value: sdt.Char('A'), decodeOnly: true},
		"a string that ends in NUL":      {hex: "1c05 6100 00", value: "a\x00"},
		"the longest one-byte length":    {hex: "18ff" + strings.Repeat("00", 253), value: make([]byte, 253)},
		"the shortest two-byte length":   {hex: "190101" + strings.Repeat("00", 254), value: make([]byte, 254)},
		"the shortest three-byte length": {hex: "1a010001" + strings.Repeat("00", 65533), value: make([]byte, 65533)},
	}
}

func TestExamplesBothWays(t *testing.T) {
	for name, e := range examples(t) {
		data := unhex(t, e.hex)
		if got, err := sdt.Decode(data); err != nil || !reflect.DeepEqual(got, e.value) {
			t.Errorf("%s decodes to %#v, %v", name, got, err)
		}
		if got, err := sdt.Append(nil, e.value); !e.decodeOnly && (err != nil || !bytes.Equal(got, data)) {
			t.Errorf("%s encodes to %x, %v", name, got, err)
		}
	}
}

var malformed = map[string]string{
	"nothing": "", "only a tag": "1c", "a length inside its header": "1d0002", "a length past the end": "1bffffffff00",
	"bytes after the item": "0002 00", "an unknown type": "3002", "a null with a value": "000300", "an empty bool": "0402",
	"an int of three bytes": "0805 010203", "a float of two bytes": "1004 0000", "a char of three bytes": "1405 000041",
	"a long number": "0c42" + strings.Repeat("00", 64), "a string that is not UTF-8": "1c04 ff00",
	"an empty destination": "2002", "a destination of kind 2": "2005 02 6100", "a key that is a number": "2807 0c0301 0002",
	"a key without a value": "2806 1c046100", "an element past its container": "2c04 1c03",
}

func TestMalformedItemsAreRefusedWithoutAllocating(t *testing.T) {
	for name, text := range malformed {
		data := unhex(t, text)
		var err error
		if allocations := testing.AllocsPerRun(1, func() { _, err = sdt.Decode(data) }); allocations != 0 || !errors.Is(err, sdt.ErrMalformed) {
			t.Errorf("%s: %v, after %v allocations", name, err, allocations)
		}
	}
}

func TestNestingIsBoundedBothWays(t *testing.T) {
	var value any
	for range sdt.MaxDepth / 2 {
		value = sdt.Stream{sdt.Map{{Key: "k", Value: value}}}
	}
	deepest, err := sdt.Append(nil, value)
	if got, decodeErr := sdt.Decode(deepest); err != nil || decodeErr != nil || !reflect.DeepEqual(got, value) {
		t.Fatalf("at the limit: %v, %v", err, decodeErr)
	}
	b, start := sdt.Begin(nil, sdt.TypeStream)
	if _, err := sdt.Decode(sdt.End(append(b, deepest...), start)); !errors.Is(err, sdt.ErrTooDeep) {
		t.Errorf("decoding past the limit: %v", err)
	}
	cycle := sdt.Stream{nil}
	cycle[0] = cycle
	for _, value := range []any{sdt.Stream{value}, cycle} {
		if _, err := sdt.Append(nil, value); !errors.Is(err, sdt.ErrTooDeep) {
			t.Errorf("encoding past the limit: %v", err)
		}
	}
}

func TestValuesWithoutAnEncodingAppendNothing(t *testing.T) {
	for _, value := range []any{struct{}{}, "\xff", sdt.Map{{Key: "\xff"}}, sdt.Stream{1, []string{}}, sdt.Destination{Kind: 2}, core.Topic("\xff")} {
		if b, err := sdt.Append([]byte("kept"), value); string(b) != "kept" || !errors.Is(err, sdt.ErrUnsupported) {
			t.Errorf("%#v: %q, %v", value, b, err)
		}
	}
}

func TestMapKeepsItsOrder(t *testing.T) {
	var m sdt.Map
	m.Set("b", 1)
	m.Set("a", 2)
	m.Set("b", 3)
	value, found := m.Get("a")
	if _, foundOther := m.Get("c"); value != 2 || !found || foundOther || !reflect.DeepEqual(m, sdt.Map{{Key: "b", Value: 3}, {Key: "a", Value: 2}}) {
		t.Errorf("the map is %v", m)
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range examples(f) {
		if len(e.hex) < 1000 {
			f.Add(unhex(f, e.hex))
		}
	}
	for _, text := range malformed {
		f.Add(unhex(f, text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := sdt.Decode(data)
		if err != nil {
			return
		}
		// Encodings are compared, since a NaN does not equal itself.
		first, err := sdt.Append(nil, value)
		again, decodeErr := sdt.Decode(first)
		second, _ := sdt.Append(nil, again)
		if err != nil || decodeErr != nil || !bytes.Equal(first, second) {
			t.Errorf("%x became %x and then %x: %v, %v", data, first, second, err, decodeErr)
		}
	})
}
