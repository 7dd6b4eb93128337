package smfbody_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sluice/core"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// This request was checked with Solace's Wireshark dissector.
var (
	requestSummary = unhex("220a 430114")
	requestBody    = unhex("1f0000000a70696e6700010000010f2b0000010f1c07636f7272001c087265712d31001c087265706c7900201800235032502f763a736c" +
		"756963652f613162326333001c0a69737265706c79000403001c086d73676964001c076d2d3432001c0a6d736774797065001c0770696e" +
		"67001c086374797065001c0d746578742f706c61696e001c0763656e63001c0b6964656e74697479001c0973656e646572001c08617070" +
		"2d31001c0773656e7400080a0000019b76daa8001c0a6578706972657300080a0000019b76db92601c0673657100080a00000000000000" +
		"091c07706b6579001c09637573742d37001c076b696e64000c03011c0870726f7073002b0000001f1c09726567696f6e001c056575001c" +
		"0671747900080600000003")
	request = smfbody.Metadata{
		CorrelationID: "req-1", ReplyTo: core.Topic("#P2P/v:sluice/a1b2c3"), MessageID: "m-42", Type: "ping",
		ContentType: "text/plain", ContentEncoding: "identity", SenderID: "app-1", Sent: 1767225600000, Expires: 1767225660000,
		Sequence: 9, HasSequence: true, PartitionKey: "cust-7", Kind: smfbody.Text,
		Properties: sdt.Map{{Key: "region", Value: "eu"}, {Key: "qty", Value: int32(3)}},
	}
)

func TestRequestBothWays(t *testing.T) {
	payload, metadata, err := smfbody.Decode(requestSummary, requestBody)
	equal(t, "decoded", []any{payload, metadata, err}, []any{"ping", request, nil})
	summary, body, err := smfbody.Encode("ping", request)
	equal(t, "encoded", []any{summary, body, err}, []any{requestSummary, requestBody, nil})
}

func TestPayloadsKeepTheirKind(t *testing.T) {
	text := sdt.AppendText(nil, "hi")
	for _, c := range []struct {
		payload any
		bare    bool
	}{{[]byte("+1 555"), true}, {"", true}, {sdt.Map{}, true}, {sdt.Stream{"a"}, true}, {text, false}} {
		summary, body, err := smfbody.Encode(c.payload, smfbody.Metadata{})
		payload, _, decodeErr := smfbody.Decode(summary, body)
		equal(t, "payload", []any{payload, summary == nil, err, decodeErr}, []any{c.payload, c.bare, nil, nil})
	}
}

func TestAttachmentThatIsNotWhatItSeemsIsBytes(t *testing.T) {
	for _, c := range []struct {
		attachment string
		stated     smfbody.Kind
		want       sdt.Type
	}{
		{"1f00000007 6100", smfbody.Unstated, sdt.TypeString},
		{"1f00000007 6100", smfbody.Bytes, sdt.TypeNull},
		{"1f00000007 6100", smfbody.Map, sdt.TypeNull},
		{"1f00000007 ff00", smfbody.Unstated, sdt.TypeNull},
		{"1f00000008 6100", smfbody.Unstated, sdt.TypeNull},
		{"2b00000006 00", smfbody.Unstated, sdt.TypeNull},
		{"1c04 6100", smfbody.Unstated, sdt.TypeNull},
		{"1c04 6100", smfbody.Text, sdt.TypeString},
	} {
		item, err := smfbody.Structured(unhex(c.attachment), c.stated)
		equal(t, c.attachment, []any{item.Type(), err}, []any{c.want, nil})
	}
}

func TestFieldsThatTheRequestLacksComeBack(t *testing.T) {
	want := smfbody.Metadata{CorrelationID: "\xff", MessageID: "a\x00", IsReply: true, HasSequence: true, TraceContext: []byte{1}, DeadReason: "r", DeadFrom: "q"}
	section, err := want.Append(nil)
	got, parseErr := smfbody.ParseMetadata(section)
	equal(t, "metadata", []any{got, err, parseErr}, []any{want, nil, nil})
}

func TestEncodeNamesWhatItCannotWrite(t *testing.T) {
	_, _, err := smfbody.Encode(nil, smfbody.Metadata{TraceContext: make([]byte, smfbody.MaxMetadataBytes)})
	equal(t, "too large", err, smfbody.ErrMetadataTooLarge)
	for _, payload := range []any{7, "\xff", sdt.Stream{t}} {
		_, _, err = smfbody.Encode(payload, smfbody.Metadata{})
		equal(t, "unsupported", errors.Is(err, sdt.ErrUnsupported), true)
	}
}

func TestSectionsFollowTheSummarysOrder(t *testing.T) {
	got, err := smfbody.Split(unhex("4201 f201 2500000002 1201 2201"), []byte("m?aaxb"))
	equal(t, "sections", []any{got, err}, []any{smfbody.Sections{Metadata: []byte("m"), Attachment: []byte("aa"), XML: []byte("x")}, nil})
	for _, summary := range []string{"", "2203", "2205", "21", "26 0000000004", "2300", "25ffffffff"} {
		if _, err := smfbody.Split(unhex(summary), []byte("body")); !errors.Is(err, smfbody.ErrSummary) {
			t.Errorf("summary %q: %v", summary, err)
		}
	}
}

func TestLegacyAttachmentSizeBecomesASummary(t *testing.T) {
	for size, want := range map[string]string{"04": "1208 2204", "0000000c": "220c", "00": "120c 2200"} {
		got, err := smfbody.AppendLegacySummary(nil, unhex(size), 12)
		equal(t, size, []any{got, err}, []any{unhex(want), nil})
	}
	for _, size := range []string{"", "0d", "0000000001"} {
		if _, err := smfbody.AppendLegacySummary(nil, unhex(size), 12); !errors.Is(err, smfbody.ErrSummary) {
			t.Errorf("size %q: %v", size, err)
		}
	}
}

func TestMetadataOfAnotherShapeHasNoFields(t *testing.T) {
	const wrongTypes = "01 00000018 2818 1c07636f727200 0c0301 1c0870726f707300 1c046100"
	for _, section := range []string{"", "00", "ff", "01 00000005 00", "01 00000002 0002", "01 01000002 2802", wrongTypes} {
		got, err := smfbody.ParseMetadata(unhex(section))
		equal(t, section, []any{got, err}, []any{smfbody.Metadata{}, nil})
	}
}

func TestDeathKeepsAllElse(t *testing.T) {
	own, _ := sdt.Append(nil, sdt.Map{{Key: "unknown", Value: "key"}, {Key: "deadfrom", Value: "made up"}})
	for name, c := range map[string]struct{ summary, body, kept []byte }{
		"no summary":       {nil, []byte("body"), []byte("body")},
		"no body":          {},
		"no metadata":      {unhex("f201 2201"), []byte("?a"), []byte("?a")},
		"the request":      {requestSummary, requestBody, requestBody[20:]},
		"only a JMS block": {unhex("4208"), []byte("\x01\x01\x00\x00\x03JMS"), []byte("JMS")},
		"an unknown key":   {[]byte{0x42, byte(12 + len(own))}, slices.Concat(unhex("02 01000003 000000"), []byte{byte(len(own))}, []byte("JMS"), own), own[5:21]},
	} {
		wantPayload, want, _ := smfbody.Decode(c.summary, c.body)
		want.DeadReason, want.DeadFrom = "expired", "q"
		summary, body := smfbody.WithDeath(c.summary, c.body, "expired", "q")
		payload, got, err := smfbody.Decode(summary, body)
		equal(t, name, []any{payload, got, err}, []any{wantPayload, want, nil})
		equal(t, name+": kept", bytes.Contains(body, c.kept), true)
		equal(t, name+": keys", bytes.Count(body, []byte("deadfrom")), 1)
	}
	summary, body := smfbody.WithDeath(unhex("4203"), []byte("odd"), "expired", "q")
	equal(t, "metadata without a table", [][]byte{summary, body}, [][]byte{unhex("4203"), []byte("odd")})
}
