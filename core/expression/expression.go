// Package expression fills in a webhook's request target and headers from the
// message that it carries: "/orders/${topic(2)}?id=${msgId()}".
//
// What the operator wrote goes out as it is. What a function returns is the
// publisher's, and is encoded for its place, so that it stays text there.
package expression

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// MaxBytes bounds an expansion, and every value on the way to it.
const MaxBytes = 16 << 10

var errTooLong = fmt.Errorf("it would be longer than %d bytes", MaxBytes)

// Message is what functions can know of a delivery.
type Message struct {
	ID, Topic, CorrelationID string
	// Property returns a user property as text, or nothing if it is absent.
	Property func(name string) string
	Now      time.Time
}

// Template is text with expressions in it, for any number of goroutines.
type Template struct{ parts []node }

// node is a call, or a literal if it has no function.
type node struct {
	function *function
	// argument is nil for a call without one.
	argument *node
	text     string
}

// Literal returns the template that is text, whatever that holds.
func Literal(text string) Template { return Template{[]node{{text: text}}} }

// Outline returns the text with an "x" in place of each call. If that is a valid
// target or header value, then so is every expansion.
func (t Template) Outline() string {
	var outline strings.Builder
	for _, part := range t.parts {
		if part.function != nil {
			part.text = "x"
		}
		outline.WriteString(part.text)
	}
	return outline.String()
}

// Header expands t as the value of a header field. An error is m's fault.
func (t Template) Header(m *Message) (string, error) {
	return t.expand(m, func(_ string, v value) string { return percentEncode(v.text, plainInHeader) })
}

// Target expands t as a path and query. An error is m's fault.
func (t Template) Target(m *Message) (string, error) {
	target, err := t.expand(m, func(before string, v value) string {
		keepSlashes := v.form == levels && !strings.Contains(before, "?")
		return percentEncode(v.text, func(c byte) bool { return unreserved(c) || c == '/' && keepSlashes })
	})
	// These two have no encoding: "%2E%2E" is still a dot segment (RFC 3986 §6.2.2).
	switch outline := t.Outline(); {
	case err != nil:
		return "", err
	case dotSegments(target) > dotSegments(outline):
		return "", errors.New(`its path would have a segment "." or ".."`)
	case strings.HasPrefix(target, "//") && !strings.HasPrefix(outline, "//"):
		return "", errors.New(`it would start with "//", which reads as a host`)
	}
	return target, nil
}

func (t Template) expand(m *Message, encode func(before string, v value) string) (string, error) {
	var out strings.Builder
	for i := range t.parts {
		v, err := t.parts[i].evaluate(m)
		if err != nil {
			return "", err
		}
		if t.parts[i].function != nil && v.form != encoded {
			v.text = encode(out.String(), v)
		}
		if out.WriteString(v.text); out.Len() > MaxBytes {
			return "", errTooLong
		}
	}
	return out.String(), nil
}

func (n *node) evaluate(m *Message) (v value, err error) {
	if n.function == nil {
		return value{text: n.text}, nil
	}
	if n.argument != nil {
		if v, err = n.argument.evaluate(m); err != nil {
			return v, err
		}
	}
	if v = n.function.call(m, v.text); len(v.text) > MaxBytes {
		return value{}, errTooLong
	}
	return v, nil
}

// dotSegments counts as the laxest servers do, which decode a path before they
// split it, and take a backslash for a slash.
func dotSegments(target string) (count int) {
	path, _, _ := strings.Cut(target, "?")
	path, _ = url.PathUnescape(path) // an outline's escapes are checked when it is configured
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == "." || segment == ".." {
			count++
		}
	}
	return count
}

// unreserved characters mean the same in every part of a URL (RFC 3986 §2.3).
func unreserved(c byte) bool {
	return isLetter(c) || isDigit(c) || strings.IndexByte("-._~", c) >= 0
}

// plainInHeader leaves out what ends a list's element, a parameter or a quoted
// string (RFC 9110 §5.6).
func plainInHeader(c byte) bool {
	return c >= ' ' && c <= '~' && strings.IndexByte(`%,;"\`, c) < 0
}

func percentEncode(text string, plain func(byte) bool) string {
	const digits = "0123456789ABCDEF"
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		if c := text[i]; plain(c) {
			out = append(out, c)
		} else {
			out = append(out, '%', digits[c>>4], digits[c&15])
		}
	}
	return string(out)
}
