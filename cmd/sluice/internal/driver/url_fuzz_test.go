package driver

import (
	"strings"
	"testing"
)

func FuzzURLsKeepNoCredentials(f *testing.F) {
	for _, seed := range []string{"smf://u:p@a/vpn,b:1", "WSS://[::1]/mqtt?x", "amqp://u:p/w@h", "http://h:99999", "mqtt://a,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		var b Broker
		for text := range strings.SplitSeq(list, ",") {
			if b.addURL(text) != nil {
				return
			}
		}
		for _, u := range b.urls {
			if _, known := schemes[u.Scheme]; !known || u.User != nil || u.Port() == "" {
				t.Errorf("%q gives %q", list, u)
			}
		}
	})
}
