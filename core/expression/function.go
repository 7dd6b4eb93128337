package expression

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// value is what a function returns.
type value struct {
	text string
	form form
}

// form says what is left to do before a value can be sent. Without one, it is
// encoded for its place.
type form uint8

const (
	// levels keep their slashes in a path.
	levels form = iota + 1
	// encoded text is safe anywhere.
	encoded
)

// parameter is what a function takes.
type parameter uint8

const (
	nothing parameter = iota
	// someText is a string or a call.
	someText
	// optionalLevel is an integer, or nothing.
	optionalLevel
)

type function struct {
	takes parameter
	call  func(m *Message, argument string) value
}

var functions = map[string]*function{
	"msgId":         fact(func(m *Message) string { return m.ID }),
	"correlationId": fact(func(m *Message) string { return m.CorrelationID }),
	"uuid":          fact(func(*Message) string { return randomUUID() }),
	"now":           fact(func(m *Message) string { return m.Now.UTC().Format("2006-01-02T15:04:05.000Z") }),
	"unixTime":      fact(func(m *Message) string { return strconv.FormatInt(m.Now.Unix(), 10) }),
	"utcDate":       fact(func(m *Message) string { return m.Now.UTC().Format("2006-01-02") }),

	"topic":                {optionalLevel, topic},
	"userPropertyAsString": {someText, func(m *Message, name string) value { return value{text: m.Property(name)} }},
	"base64":               {someText, func(_ *Message, s string) value { return value{text: base64.StdEncoding.EncodeToString([]byte(s))} }},
	"urlEncode":            {someText, func(_ *Message, s string) value { return value{percentEncode(s, unreserved), encoded} }},
}

func fact(of func(*Message) string) *function {
	return &function{nothing, func(m *Message, _ string) value { return value{text: of(m)} }}
}

func topic(m *Message, level string) value {
	if level == "" {
		return value{m.Topic, levels}
	}
	n, _ := strconv.Atoi(level) // checked by the parser
	if all := strings.Split(m.Topic, "/"); n <= len(all) {
		return value{text: all[n-1]}
	}
	return value{}
}

// randomUUID returns one of version 4 (RFC 9562 §5.4).
func randomUUID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
