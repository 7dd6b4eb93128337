package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/core/expression"
	"sluice/translate"
)

const userAgent = "User-Agent"

// form is how a queue binding turns messages into requests.
type form struct {
	target  expression.Template
	headers []formHeader
}

type formHeader struct {
	name  string
	value expression.Template
}

func formOf(binding *config.Object) form {
	f := form{target: config.TargetOf(binding)}
	for _, o := range config.HeadersOf(binding) {
		f.headers = append(f.headers, formHeader{o.Name, config.HeaderValueOf(o)})
	}
	return f
}

// request is what any REST consumer would be sent for one message.
type request struct {
	target     string
	header     http.Header
	body       []byte
	wantsReply bool
}

// fill returns the request for m, which it points into. An error is for good, and
// quotes neither the message nor the target, which may hold a token.
func (f *form) fill(m *core.Message, now core.Millis) (*request, error) {
	content := translate.Content(m)
	facts := translate.ForExpressions(m, &content, now)
	target, err := f.target.Target(facts)
	if err != nil {
		return nil, fmt.Errorf("the request target: %w", err)
	}
	fields, body := translate.ToHTTP(m, now)
	r := &request{target: cmp.Or(target, "/"), header: http.Header{userAgent: {"Sluice"}}, body: body, wantsReply: content.ReplyTo.Name != ""}
	for _, field := range fields {
		r.header[field.Name] = append(r.header[field.Name], field.Value) // not Add, which would change the name's case
	}
	if r.wantsReply {
		r.header[translate.ReplyWaitHeader] = []string{translate.WaitForever}
	}
	for _, h := range f.headers {
		value, err := h.value.Header(facts)
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", h.name, err)
		}
		replace(r.header, h.name, value)
		if value == "" && strings.EqualFold(h.name, translate.ReplyWaitHeader) {
			r.wantsReply = false
		}
	}
	return r, nil
}

// replace sets a field, in place of any of that name in any case. An empty value leaves it out.
func replace(header http.Header, name, value string) {
	maps.DeleteFunc(header, func(other string, _ []string) bool { return strings.EqualFold(other, name) })
	if strings.EqualFold(name, userAgent) {
		header[userAgent] = []string{value} // without this very key, net/http adds its own
	} else if value != "" {
		header[name] = []string{value}
	}
}
