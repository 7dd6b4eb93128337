package pubsub

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"os"
	"unicode/utf8"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core"
)

// maxPayloadBytes is the most that any message holds.
const maxPayloadBytes = core.MaxDirectMessageBytes

const byteOrderMark = "\uFEFF"

// Payloads yields the payloads of messages, which the caller may keep, and stops
// after an error.
type Payloads = iter.Seq2[[]byte, error]

// Arguments yields each argument.
func Arguments(arguments []string) Payloads {
	return func(yield func([]byte, error) bool) {
		for _, argument := range arguments {
			if !yield([]byte(argument), nil) {
				return
			}
		}
	}
}

// Files yields each file whole and unchanged. The name "-" stands for stdin.
func Files(names []string, stdin io.Reader) Payloads {
	return func(yield func([]byte, error) bool) {
		for _, name := range names {
			payload, err := readFile(name, stdin)
			if err != nil {
				err = driver.Local.Errorf("%w", err)
			}
			if !yield(payload, err) || err != nil {
				return
			}
		}
	}
}

func readFile(name string, from io.Reader) ([]byte, error) {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	payload, err := io.ReadAll(io.LimitReader(from, maxPayloadBytes+1))
	if len(payload) > maxPayloadBytes {
		return nil, errors.New(name + " is larger than a message may be, 64 MiB")
	}
	return payload, err
}

// Lines yields each line as soon as it is complete, without its LF or CRLF, and
// the first without a byte-order mark.
func Lines(stdin io.Reader) Payloads {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(stdin)
		lines.Buffer(make([]byte, 64<<10), maxPayloadBytes+len(byteOrderMark+"\r\n"))
		lines.Split(resumingScanLines())
		number := 1
		for ; lines.Scan(); number++ {
			line := lines.Bytes()
			if number == 1 {
				if bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")) {
					yield(nil, driver.Local.Errorf("standard input is UTF-16: convert it to UTF-8, or send it whole with --file -"))
					return
				}
				line = bytes.TrimPrefix(line, []byte(byteOrderMark))
			}
			if !yield(bytes.Clone(line), nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, driver.Local.Errorf("line %d is longer than a message may be, 64 MiB", number))
		} else if err != nil {
			yield(nil, driver.Local.Errorf("%w", err))
		}
	}
}

// resumingScanLines is bufio.ScanLines, which by itself searches a long line
// from its start again after every read from a pipe.
func resumingScanLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		if atEOF && string(data) == byteOrderMark { // an empty file, as some editors save it
			return len(data), nil, nil
		}
		return bufio.ScanLines(data, atEOF)
	}
}

// Template makes messages that differ only in their payloads.
type Template struct {
	driver.Message
	// Binary sends as bytes even a payload that is UTF-8.
	Binary bool
}

// With returns a message with this payload.
func (t *Template) With(payload []byte) *driver.Message {
	m := t.Message
	if m.Body = payload; !t.Binary && utf8.Valid(payload) {
		m.Kind = core.BodyText
	}
	return &m
}
