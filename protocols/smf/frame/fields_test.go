package frame

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"sluice/core"
	"sluice/translate/sdt"
)

// This file turns the fields of testdata/vectors.json into this package's values,
// without looking at the frames. It panics on a field that it cannot place.

type object map[string]json.RawMessage

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fill(target any, text json.RawMessage) {
	if text != nil {
		must(0, json.Unmarshal(text, target))
	}
}

func get[T any](o object, key string) (value T) {
	fill(&value, o[key])
	return value
}

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func (o object) object(key string) object { return get[object](o, key) }
func (o object) list(key string) []object { return get[[]object](o, key) }
func (o object) text(key string) string   { return get[string](o, key) }
func (o object) hex(key string) []byte    { return unhex(o.text(key)) }

// fieldNames has the fields that differ from their parameter's name by more than case.
var fieldNames = map[string]string{
	"CorrelationTag": "Tag", "RetryableError": "Retryable", "TopicNameOffset": "TopicName", "QueueNameOffset": "QueueName",
	"HeaderExtension": "Extension", "SpoolerUniqueId": "SpoolerID", "MateAckMsgId": "SpoolID", "ClientDescription": "Description",
	"MsgVpn": "VPN", "KeepAliveInterval": "KeepAliveMillis", "EndpointBehaviour": "Behaviour",
}

// assign puts a parameter in the first of the structs that has a field for it.
func assign(param object, structs ...any) {
	name := cmp.Or(fieldNames[param.text("name")], param.text("name"))
	for _, s := range structs {
		field := reflect.ValueOf(s).Elem().FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
		if !field.IsValid() {
			continue
		}
		if strings.HasPrefix(field.Type().Name(), "Optional[") {
			field.FieldByName("Set").SetBool(true)
			field = field.FieldByName("Value")
		}
		if field.Kind() == reflect.Bool {
			field.SetBool(param["value"] == nil || get[int](param, "value") == 1)
		} else {
			fill(field.Addr().Interface(), param["value"])
		}
		return
	}
	panic("no field for " + name)
}

func frameOf(fields object) (w whole) {
	header, body := fields.object("header"), fields.object("body")
	w.Protocol, w.Message.ClassOfService = get[Protocol](header, "protocol"), get[uint8](header, "priority")
	for _, flag := range get[[]string](header, "flags") {
		w.Message.Flags |= map[string]Flags{"DI": DiscardIndication, "EE": ElidingEligible, "DTO": DeliverToOne, "ADF": Assured, "DMQE": DMQEligible}[flag]
	}
	w.setParameters(fields.list("params"))
	switch {
	case w.Protocol == ProtocolTrMsg:
		w.Body = bodyOf(body.list("sections"))
	case body == nil:
	case w.Protocol == ProtocolSMP:
		w.control = &SMP{get[SMPType](body, "type"), get[SMPFlags](body, "flags"), body.text("queue") + body.text("client"), body.text("subscription")}
	case w.Protocol == ProtocolClientCtrl:
		w.control = clientCtrlOf(body)
	default:
		w.control = assuredCtrlOf(body)
	}
	return w
}

func (w *whole) setParameters(params []object) {
	for _, p := range params {
		switch m := &w.Message; p.text("name") {
		case "Padding":
		case "Extended":
			w.setParameters(p.list("value"))
		case "Topic":
			m.Topic = []byte(p.text("value"))
		case "UserData":
			m.UserData = p.hex("value")
		case "TraceContext":
			trace := p.object("value")
			b := append([]byte{get[byte](trace, "version")<<4 | get[byte](trace, "sampling")<<2}, trace.hex("trace_id")...)
			b = append(append(b, trace.hex("span_id")...), get[byte](trace, "standard"), 0, 0, 0, 0)
			m.TraceContext = append(binary.BigEndian.AppendUint16(b, uint16(len(trace.text("state")))), trace.text("state")...)
		case "ContentSummary":
			for _, entry := range p.list("value") {
				size := strings.TrimLeft(string(binary.BigEndian.AppendUint32(nil, get[uint32](entry, "size"))), "\x00")
				m.ContentSummary = append(append(m.ContentSummary, get[byte](entry, "kind")<<4|byte(1+len(size))), size...)
			}
		default:
			assign(p, &w.Envelope, &w.Credentials, m)
		}
	}
}

func bitsOf(capabilities object) (bits uint32) {
	for _, bit := range get[[]int](capabilities, "bits_set") {
		bits |= 1 << bit
	}
	return bits
}

func clientCtrlOf(body object) *ClientCtrl {
	c := &ClientCtrl{Type: get[ClientCtrlType](body, "type")}
	for _, p := range body.list("params") {
		switch r := &c.Router; p.text("name") {
		case "ClientCapabilities":
			c.ClientCapabilities = ClientCapability(bitsOf(p.object("value")))
		case "RouterCapabilities":
			r.Features = Feature(bitsOf(p.object("value")))
			for _, entry := range p.object("value").list("entries") {
				fill([]any{&r.PortSpeed, &r.PortType, &r.MaxGuaranteedBytes, &r.MaxDirectBytes}[get[int](entry, "type")], entry["value"])
			}
		case "RouterCapabilitiesExt":
			for _, entry := range p.object("value").list("entries") {
				both := get[[2]uint8](entry, "value")
				*map[int]*Versions{4: &r.AssuredCtrl, 5: &r.XA}[get[int](entry, "type")] = Versions{both[0], both[1]}
			}
		default:
			assign(p, c)
		}
	}
	return c
}

func assuredCtrlOf(body object) *AssuredCtrl {
	a := &AssuredCtrl{Type: get[AssuredType](body, "type")}
	for _, p := range body.list("params") {
		switch name := p.text("name"); name {
		case "AppAck":
			a.AppAcks = append(a.AppAcks, get[AppAck](p, "value"))
		case "StartReplay":
			v := p.object("value")
			a.StartReplay = Some(Replay{Kind: get[ReplayKind](v, "kind"), UnixNanos: must(strconv.ParseUint(v.text("unix_ns"), 10, 64))})
		case "RedeliveryDelay":
			v := p.object("value")
			a.RedeliveryDelay = Some(RedeliveryDelay{get[uint32](v, "first_ms"), get[uint32](v, "longest_ms"), get[uint16](v, "multiplier_x100")})
		case "PubNotify", "PubAck", "SubAck":
			for _, r := range p.list("value") {
				a.addRecord(name, r)
			}
		default:
			assign(p, a)
		}
	}
	return a
}

func (a *AssuredCtrl) addRecord(name string, r object) {
	flow, count, last, window := get[uint32](r, "flow"), get[uint32](r, "count"), get[uint64](r, "last"), get[uint32](r, "window")
	switch name {
	case "PubNotify":
		a.PubNotify = append(a.PubNotify, PubNotify{FlowID: flow, Count: count, Last: last})
	case "PubAck":
		a.PubAcks = append(a.PubAcks, PubAck{FlowID: flow, Last: last, Window: window})
	default:
		a.SubAcks = append(a.SubAcks, SubAck{
			FlowID: flow, First: get[uint64](r, "first"), Last: last, Count: count, LastReceived: get[uint64](r, "last_received"), Window: window,
		})
	}
}

// metadataTableBytes is what comes before the only block of a vector's metadata.
const metadataTableBytes = 5

func metadataOf(section object) any { return itemOf(section.list("blocks")[0].list("items")[0]) }

func decodeItem(b []byte) any { return must(sdt.Decode(b)) }

func bodyOf(sections []object) []byte {
	body := []byte{}
	for _, section := range sections {
		switch item := section.object("item"); {
		case section["blocks"] != nil:
			block := must(sdt.Append(nil, metadataOf(section)))
			body = append(binary.BigEndian.AppendUint32(append(body, 1), uint32(len(block))), block...)
		case item == nil:
			body = append(body, section.hex("hex")...)
		case item.text("sdt") == "string":
			body = sdt.AppendText(body, item.text("value"))
		default:
			body = must(sdt.Append(body, itemOf(item)))
		}
	}
	return body
}

func itemOf(item object) any {
	switch kind := item.text("sdt"); kind {
	case "null":
		return nil
	case "char":
		return sdt.Char(item.text("value")[0])
	case "bytes":
		return item.hex("value")
	case "destination":
		return get[core.Destination](item, "value")
	case "message":
		inner := frameOf(item.object("value"))
		return sdt.Message(must(inner.appendTo(nil)))
	case "map":
		m := sdt.Map{}
		for _, entry := range item.list("value") {
			m = append(m, sdt.Entry{Key: entry.text("key"), Value: itemOf(entry.object("item"))})
		}
		return m
	case "stream":
		s := sdt.Stream{}
		for _, element := range item.list("value") {
			s = append(s, itemOf(element))
		}
		return s
	default:
		for _, zero := range []any{false, "", int8(0), int16(0), int32(0), int64(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0} {
			if value := reflect.New(reflect.TypeOf(zero)); value.Elem().Type().Name() == kind {
				fill(value.Interface(), item["value"])
				return value.Elem().Interface()
			}
		}
		panic("no type " + kind)
	}
}
