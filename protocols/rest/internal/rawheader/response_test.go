package rawheader

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"reflect"
	"testing"
)

type canned struct {
	net.Conn
	input io.Reader
}

func (c canned) Read(p []byte) (int, error) { return c.input.Read(p) }

// FuzzResponseFields checks that a recording yields all that net/http has parsed.
func FuzzResponseFields(f *testing.F) {
	f.Add([]byte("HTTP/1.1 103 Early Hints\r\nAB: 0\r\n\r\nHTTP/1.1 200 OK\r\naB: 1\r\n folded\r\nAb: 2\r\nContent-Length: 7\r\n\r\nab: 3\r\n"))
	f.Add([]byte("HTTP/1.0  204\nTransfer-Encoding: chunked\nx-Y:\n\n"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		c := &ClientConn{Conn: canned{input: bytes.NewReader(wire)}}
		recording, reader := c.Record(len(wire)), bufio.NewReader(c)
		for {
			response, err := http.ReadResponse(reader, nil)
			if err != nil {
				return
			}
			_ = response.Body.Close()
			if response.StatusCode/100 == 1 {
				continue
			}
			got := http.Header{}
			for name, value := range recording.Fields(response) {
				if got.Add(name, value); !bytes.Contains(wire, []byte("\n"+name+":")) {
					t.Errorf("%q was not sent", name)
				}
			}
			if got["Pragma"] == nil && !reflect.DeepEqual(got, response.Header) { // for Pragma, net/http adds a field
				t.Errorf("got %q, want %q", got, response.Header)
			}
			return
		}
	})
}
