package frame

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"testing"

	"sluice/translate/smfbody"
)

// A vector is a frame that an independent decoder has checked, and its fields.
type vector struct {
	Name, Transport, Hex string
	DecodeOnly           bool `json:"decode_only"`
	Fields               object
}

func vectors(t testing.TB) []vector {
	text, err := os.ReadFile("testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Vectors []vector }
	if err := json.Unmarshal(text, &file); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("%d vectors, %v", len(file.Vectors), err)
	}
	return file.Vectors
}

// whole is a frame with its control body decoded.
type whole struct {
	Frame
	control any
}

func decodeWhole(b []byte) (w whole, err error) {
	if err = w.Decode(b); err != nil || w.Protocol == ProtocolTrMsg {
		return w, err
	}
	var control interface{ Decode([]byte) error }
	switch w.Protocol {
	case ProtocolClientCtrl:
		control = new(ClientCtrl)
	case ProtocolSMP:
		control = new(SMP)
	case ProtocolAssuredCtrl, ProtocolPassThrough:
		control = new(AssuredCtrl)
	}
	if control != nil && len(w.Body) > 0 {
		w.control, err = control, control.Decode(w.Body)
	}
	w.Body = nil
	return w, err
}

func (w *whole) appendTo(dst []byte) ([]byte, error) {
	switch control := w.control.(type) {
	case *ClientCtrl:
		if w.Credentials == (Credentials{}) {
			return control.Append(dst, w.Envelope), nil
		}
		return control.AppendLogin(dst, w.Envelope, w.Credentials)
	case *SMP:
		return control.Append(dst, w.Envelope)
	case *AssuredCtrl:
		return control.Append(dst, w.Envelope), nil
	}
	switch {
	case w.Protocol == ProtocolKeepAlive:
		return AppendKeepAlive(dst), nil
	case w.Protocol != ProtocolTrMsg:
		return AppendEmpty(dst, w.Protocol, w.Envelope), nil
	case w.Response.Code != 0:
		return w.Message.AppendRefusal(dst, w.Envelope), nil
	}
	return w.Message.Append(dst, w.Body), nil
}

func TestVectorsDecodeToTheirFieldsAndBack(t *testing.T) {
	for _, v := range vectors(t) {
		if v.Transport != "tcp" {
			continue
		}
		t.Run(v.Name, func(t *testing.T) {
			raw, want, header := unhex(v.Hex), frameOf(v.Fields), v.Fields.object("header")
			got, err := decodeWhole(raw)
			if err != nil {
				t.Fatal(err)
			}
			if size, err := Size(raw[:FixedBytes], len(raw)); err != nil || size != get[int](header, "total_len") {
				t.Errorf("size %d, %v", size, err)
			}
			if got.Protocol == ProtocolTrMsg {
				checkSections(t, &got, v.Fields)
				if v.DecodeOnly { // the same items can be written in other widths
					want.Body = raw[get[int](header, "header_len"):]
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("decoded %+v %+v\nwant    %+v %+v", got, got.control, want, want.control)
			}
			const before = "earlier frames"
			encoded, err := want.appendTo([]byte(before))
			if err != nil || !v.DecodeOnly && string(encoded) != before+string(raw) {
				t.Errorf("encoded %x, %v\nwant    %x", encoded[len(before):], err, raw)
			}
		})
	}
}

// checkSections reads a body as a client does, and compares it with the stated items.
func checkSections(t *testing.T, got *whole, fields object) {
	sections, err := smfbody.Split(got.Message.ContentSummary, got.Body)
	if err != nil {
		t.Fatal(err)
	}
	payload, _, err := smfbody.Decode(got.Message.ContentSummary, got.Body)
	if err != nil {
		t.Fatal(err)
	}
	for _, section := range fields.object("body").list("sections") {
		var got, want any
		switch kind := get[int](section, "kind"); {
		case kind == 1:
			got, want = sections.XML, section.hex("hex")
		case kind == 2 && section["item"] == nil:
			got, want = payload, section.hex("hex")
		case kind == 2:
			got, want = payload, itemOf(section.object("item"))
		default:
			got, want = decodeItem(sections.Metadata[metadataTableBytes:]), metadataOf(section)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("a section is %v, want %v", got, want)
		}
	}
}

func TestStreamVectorsSplitIntoTheirFrames(t *testing.T) {
	frames := map[string][]byte{}
	for _, v := range vectors(t) {
		stream := unhex(v.Hex)
		switch v.Transport {
		case "tcp":
			frames[v.Name] = stream
			continue
		case "deflate":
			var err error
			if stream, err = io.ReadAll(flate.NewReader(bytes.NewReader(stream))); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("a stream without a final block gave %v", err)
			}
		case "websocket":
			if stream[0] != 0x82 || int(stream[1]) != len(stream)-2 {
				t.Fatalf("%x is not one binary message", stream)
			}
			stream = stream[2:]
		}
		for _, name := range get[[]string](v.Fields, "frames") {
			size, err := Size(stream, len(stream))
			if err != nil || !bytes.Equal(stream[:size], frames[name]) {
				t.Fatalf("%s does not go on with %s: %v", v.Name, name, err)
			}
			stream = stream[size:]
		}
		if len(stream) != 0 {
			t.Errorf("%s has %d bytes left", v.Name, len(stream))
		}
	}
}

// FuzzDecode checks that nothing panics, and that writing what was read gives a
// frame that is read and written as itself.
func FuzzDecode(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add(unhex(v.Hex))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if len(raw) >= FixedBytes { // or few inputs would get past the length
			raw = putLength(bytes.Clone(raw), 0, totalLengthAt)
		}
		first, err := decodeWhole(raw)
		if err != nil {
			return
		}
		once, err := first.appendTo(nil)
		if err != nil || len(once) > MaxHeaderBytes {
			return
		}
		second, err := decodeWhole(once)
		if err != nil {
			t.Fatalf("%x cannot be read back: %v", once, err)
		}
		if twice, err := second.appendTo(nil); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("%x became %x, %v", once, twice, err)
		}
	})
}
