package frame

import "testing"

var controls = map[string]struct {
	sections string
	want     Control
}{
	"declare":              {"00 53 77 00 53 31 45", Control{}},
	"symbolic declare":     {"00 53 70 45 00 53 73 c0 02 01 40 00 53 77 00 a3 11'amqp:declare:list' c0 02 01 40", Control{}},
	"global declare":       {"00 53 77 00 53 31 c0 04 01 a0 01'g'", Control{Global: true}},
	"commit":               {"00 53 77 00 53 32 c0 04 01 a0 01'x'", Control{Discharge: true, TxnID: "x"}},
	"rollback with footer": {"00 53 77 00 53 32 c0 05 02 a0 01'x' 41 00 53 78 c1 01 00", Control{Discharge: true, TxnID: "x", Fail: true}},
}

func TestControlMessagesParse(t *testing.T) {
	for name, c := range controls {
		if got, err := ParseControl(wire(c.sections)); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
	for _, sections := range []string{"", "40", "00 53 75 a0 00", "00 53 77 40", "00 53 77 00 53 32 45", "00 53 77 00 53 31 c0 09"} {
		if got, err := ParseControl(wire(sections)); err == nil {
			t.Errorf("%q gives %+v", sections, got)
		}
	}
}

func FuzzParseControl(f *testing.F) {
	for _, c := range controls {
		f.Add(wire(c.sections))
	}
	f.Fuzz(func(t *testing.T, sections []byte) {
		if c, err := ParseControl(sections); len(c.TxnID) > maxTxnIDBytes || err != nil && c != (Control{}) {
			t.Fatalf("got %+v, %v", c, err)
		}
	})
}
