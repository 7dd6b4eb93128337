package rest

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sluice/core"
)

func TestBodyIsBoundedInSizeAndTime(t *testing.T) {
	const chunked = "Transfer-Encoding: chunked\r\n\r\n"
	for _, c := range []struct {
		rest  string
		stall time.Duration
		want  int
	}{
		{"Content-Length: 4\r\n\r\nabcd", time.Minute, http.StatusOK},
		{"Content-Length: 5\r\n\r\nabcde", time.Minute, http.StatusRequestEntityTooLarge},
		{chunked + "4\r\nabcd\r\n0\r\n\r\n", time.Minute, http.StatusOK},
		{chunked + "5\r\nabcde\r\n0\r\n\r\n", time.Minute, http.StatusRequestEntityTooLarge},
		{chunked + "zz\r\n", time.Minute, http.StatusBadRequest},
		{"Content-Length: 4\r\n\r\nab", 20 * time.Millisecond, http.StatusRequestTimeout},
		{chunked + "2\r\nab\r\n", 20 * time.Millisecond, http.StatusRequestTimeout},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := readBody(w, r, 4, c.stall, nil)
			answer(w, err)
		}))
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: h\r\n"+c.rest)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("%q: %v", c.rest, err)
		}
		if response.StatusCode != c.want {
			t.Errorf("%q: status %d, want %d", c.rest, response.StatusCode, c.want)
		}
		_ = response.Body.Close()
		_ = conn.Close()
		server.Close()
	}
}

func TestUnknownOutcomeGetsNoAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { answer(w, core.SpoolUnavailable) }))
	defer server.Close()
	if response, err := server.Client().Post(server.URL, "", nil); err == nil {
		_ = response.Body.Close()
		t.Errorf("answered %s", response.Status)
	}
}

func FuzzErrorBodyIsAlwaysXML(f *testing.F) {
	f.Add("]]><script>\x00\xff\ufffe</detail>")
	f.Fuzz(func(t *testing.T, detail string) {
		w := httptest.NewRecorder()
		answer(w, fmt.Errorf("%w: %s", core.InvalidTopic, detail))
		var got errorResponse
		if err := xml.Unmarshal(w.Body.Bytes(), &got); err != nil || !strings.HasSuffix(got.Detail.Text, printable(detail)) {
			t.Errorf("%s reads as %+v, %v", w.Body, got, err)
		}
	})
}
