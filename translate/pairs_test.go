package translate_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/core"
)

// facts are a message as an application thinks of it. Body is a []byte, string,
// map[string]any or []any.
type facts struct {
	MessageID, CorrelationID, Type string
	ReplyTo                        core.Destination
	Timestamp                      int64
	ContentType, ContentEncoding   string
	Properties                     map[string]any
	Body                           any
}

type protocol struct {
	name    string
	send    func(testing.TB, facts) *core.Message
	receive func(testing.TB, *core.Message) facts
	// carry is every change that the protocol may make to a message.
	carry func(*facts)
	// suppliesID says that a message without an id is given one.
	suppliesID bool
}

var protocols = []protocol{
	{name: "SMF", send: factsToSMF, receive: factsFromSMF, carry: func(*facts) {}},
	{name: "AMQP", send: factsToAMQP, receive: factsFromAMQP, carry: func(*facts) {}, suppliesID: true},
	{name: "MQTT", send: factsToMQTT, receive: factsFromMQTT, carry: func(f *facts) {
		f.MessageID, f.Type, f.Timestamp, f.ContentEncoding = "", "", 0, ""
		f.structuresBecomeJSON()
		for name, value := range f.Properties {
			if f.Properties[name] = asText(value); strings.Contains(name+asText(value), "\x00") {
				delete(f.Properties, name)
			}
		}
	}},
	{name: "HTTP", send: factsToHTTP, receive: factsFromHTTP, suppliesID: true, carry: func(f *facts) {
		f.Type = ""
		f.structuresBecomeJSON()
		if _, isText := f.Body.(string); isText {
			f.ContentType = cmp.Or(f.ContentType, "text/plain")
		}
		f.ContentType = cmp.Or(f.ContentType, "application/octet-stream")
		for name, value := range f.Properties {
			if _, isBytes := value.([]byte); isBytes {
				f.Properties[name] = asText(value)
			}
		}
	}},
}

func (f *facts) structuresBecomeJSON() {
	switch f.Body.(type) {
	case map[string]any, []any:
		text, _ := json.Marshal(f.Body)
		f.Body, f.ContentType = string(text), "application/json"
	}
}

func asText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	}
	return fmt.Sprint(value)
}

func (p *protocol) carried(f facts) facts {
	f.Properties = maps.Clone(f.Properties)
	p.carry(&f)
	return f
}

// deliver sends a message from one protocol to another, and checks what arrives.
func deliver(t *testing.T, sent facts, from, to *protocol) facts {
	t.Helper()
	got, want := to.receive(t, from.send(t, sent)), to.carried(sent)
	if want.MessageID == "" && to.suppliesID && strings.HasPrefix(got.MessageID, "ID:Sluice-") {
		want.MessageID = got.MessageID
	}
	if text, ok := got.Body.(string); ok && got.ContentType == "application/json" {
		got.Body = withSortedKeys(t, text)
	}
	equal(t, from.name+" to "+to.name, got, want)
	return got
}

func withSortedKeys(t *testing.T, text string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	check(t, decoder.Decode(&value))
	sorted, err := json.Marshal(value)
	check(t, err)
	return string(sorted)
}

func TestEveryPairLosesOnlyWhatIsListed(t *testing.T) {
	for i, from := range protocols {
		for j, to := range protocols {
			t.Run(from.name+" to "+to.name+" and back", func(t *testing.T) {
				random := generator{rand.New(rand.NewPCG(uint64(i), uint64(j)))}
				for n := 0; n < 100 && !t.Failed(); n++ {
					deliver(t, deliver(t, from.carried(random.facts()), &from, &to), &to, &from)
				}
			})
		}
	}
}

type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) text() string {
	var text strings.Builder
	for range oneOf(g, 0, 1, 3, 8, 130) {
		text.WriteString(oneOf(g, "a", "B", "7", " ", "é", "😀", "%", "; type=bool", "\"", "\\", "\r\n", "+", "/", "<", "a", "\x00"))
	}
	return text.String()
}

func (g generator) bytes() []byte {
	data := make([]byte, oneOf(g, 1, 5, 253, 254, 300))
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return data
}

func (g generator) scalar() any {
	n := oneOf(g, 0, 1, math.MaxUint64, 1<<63, 1<<31, 1<<15, 1<<7, g.Uint64())
	x := oneOf(g, 0, 0.1, -1e30, 1e-30, g.NormFloat64())
	return oneOf[any](g, nil, n&1 == 1, int8(n), int16(n), int32(n), int64(n), uint8(n), uint16(n), uint32(n), n, float32(x), x, g.text(), g.bytes())
}

func (g generator) value(depth int) any {
	if depth > 0 && g.IntN(4) == 0 {
		return g.structure(depth - 1)
	}
	return g.scalar()
}

func (g generator) structure(depth int) any {
	entries, elements := map[string]any{}, []any{}
	for range 1 + g.IntN(4) {
		value := g.value(depth)
		entries[g.text()], elements = value, append(elements, value)
	}
	return oneOf[any](g, entries, elements)
}

func (g generator) facts() facts {
	f := facts{
		MessageID: g.text(), CorrelationID: oneOf(g, g.text(), string(g.bytes())), Type: g.text(),
		Timestamp: oneOf(g, 0, g.Int64N(1<<42)), Properties: map[string]any{},
	}
	if f.CorrelationID != "" {
		f.ReplyTo = oneOf(g, core.Destination{}, core.Topic("a.b/é *"), core.Queue("q/1"), core.Topic("#P2P/v:b/x"), core.Queue("#P2P/QTMP/v:b/x"))
	}
	for range g.IntN(5) {
		f.Properties["p"+g.text()] = g.scalar()
	}
	if g.IntN(3) == 0 {
		f.Properties["JMSXGroupID"] = "group" + g.text()
	}
	switch g.IntN(3) {
	case 0:
		f.Body, f.ContentType, f.ContentEncoding = g.bytes(), oneOf(g, "", "image/png"), oneOf(g, "", "gzip")
	case 1:
		f.Body, f.ContentType = g.text(), oneOf(g, "", "text/csv; charset=utf-8")
	default:
		f.Body = g.structure(3)
	}
	return f
}
