package state

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"testing"

	"sluice/core"
	"sluice/spool/internal/diskfile"
)

func FuzzRestore(f *testing.F) {
	m, rng := newMachine(f, 1), rand.New(rand.NewPCG(1, 1))
	m.queue("a", nil)
	m.queue("b", nil)
	for range 60 {
		m.do(m.randomRecord(rng))
	}
	f.Add(bytes.Join(sections(m.State), nil))
	f.Add(bytes.Join(sections(New()), nil))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		s, err := restore([][]byte{snapshot})
		if err != nil {
			return
		}
		if _, err := restore(sections(s)); err != nil {
			t.Fatalf("its own snapshot does not restore: %v", err)
		}
	})
}

// FuzzBodySurvivesEncoding supplies the checksum, or no input would get past it.
func FuzzBodySurvivesEncoding(f *testing.F) {
	encode := func(m *core.Message) []byte {
		var c coder
		codeBody(m, &c)
		return c.buf
	}
	f.Add(encode(&core.Message{Destination: core.Topic("t"), Retain: true, Header: []byte("h"), Payload: []byte("p")})[checksumBytes:])
	f.Fuzz(func(t *testing.T, fields []byte) {
		var first, second core.Message
		if DecodeBody(&first, Body{}, append(binary.LittleEndian.AppendUint32(nil, diskfile.Checksum(0, fields)), fields...)) != nil {
			return
		}
		if err := DecodeBody(&second, Body{}, encode(&first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
