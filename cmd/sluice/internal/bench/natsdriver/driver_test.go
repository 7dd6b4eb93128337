package natsdriver

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
)

// server relays each PUB to the last subscriber. It makes each client answer a PING first.
type server struct {
	subscriber atomic.Value
	filter     atomic.Value
}

func (s *server) serve(c net.Conn) {
	defer c.Close()
	fmt.Fprint(c, "INFO {}\r\n")
	for in := bufio.NewReader(c); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		var subject string
		var size int
		switch words := strings.Fields(line); words[0] {
		case "CONNECT":
			if !strings.Contains(line, `"pass":"secret"`) {
				fmt.Fprint(c, "-ERR 'Authorization Violation'\r\n")
			}
		case "PING":
			fmt.Fprint(c, "PING\r\n")
		case "PONG":
			fmt.Fprint(c, "PONG\r\n")
		case "SUB":
			s.subscriber.Store(c)
			s.filter.Store(words[1])
		case "PUB":
			_, _ = fmt.Sscanf(line, "PUB %s %d", &subject, &size)
			payload := make([]byte, size+2)
			_, _ = io.ReadFull(in, payload)
			fmt.Fprintf(s.subscriber.Load().(net.Conn), "MSG %s 1 %d\r\n%s", subject, size, payload)
		}
	}
}

func TestRunOverTheNATSProtocol(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var s server
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go s.serve(c)
		}
	}()
	d := Driver{link.Options{Address: listener.Addr().String(), Topic: "a/b", NewTopics: true, Password: "secret"}}
	w := bench.Workload{Count: 1000, Publishers: 2, Duration: time.Minute, Timeout: time.Minute}
	if got, err := bench.Run(t.Context(), d, w, nil); err != nil || got.Delivered != 2000 || s.filter.Load() != "a.b.*" {
		t.Errorf("got %+v, %v, for %v", got, err, s.filter.Load())
	}
	d.Password = ""
	if _, err := bench.Run(t.Context(), d, w, nil); err == nil || !strings.Contains(err.Error(), "Authorization Violation") {
		t.Errorf("without the password: %v", err)
	}
}
