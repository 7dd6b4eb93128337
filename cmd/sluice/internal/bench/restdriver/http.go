// Package restdriver connects the benchmark to a broker over HTTP/1.1: it
// publishes with POST requests, and consumes as the broker's webhook.
package restdriver

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
)

var crlf, blankLine = []byte("\r\n"), []byte("\r\n\r\n")

// framing measures a request or a response, whose body must have a Content-Length (RFC 9112 §6.3).
func framing(b []byte) (int, error) {
	head, _, whole := bytes.Cut(b, blankLine)
	if !whole {
		return 0, nil
	}
	size := len(head) + len(blankLine)
	for line := range bytes.SplitSeq(head, crlf) {
		switch name, value, _ := bytes.Cut(line, []byte(":")); {
		case bytes.EqualFold(name, []byte("Transfer-Encoding")):
			return 0, errors.New("the broker sent a body in chunks, which the benchmark does not read")
		case bytes.EqualFold(name, []byte("Content-Length")):
			length, err := strconv.Atoi(string(bytes.TrimSpace(value)))
			if err != nil || length < 0 || length > math.MaxInt32/2 {
				return 0, fmt.Errorf("the broker sent the header %.100q", line)
			}
			return size + length, nil
		}
	}
	return size, nil
}

func bodyOf(message []byte) []byte {
	_, body, _ := bytes.Cut(message, blankLine)
	return body
}
