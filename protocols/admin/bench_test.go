package admin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"sluice/core/config"
)

func BenchmarkTenThousandQueues(b *testing.B) {
	f := newFixture(b)
	f.configure(http.MethodPatch, "", `{"maxEndpointCount": 10000}`)
	f.check(f.router.Configure(func(edit *config.Edit) error {
		for i := range 10_000 {
			f.check(edit.Create(config.At(config.Queue, "v", fmt.Sprint("q", i)), nil))
		}
		return nil
	}))
	const queues = "/SEMP/v2/monitor/msgVpns/v/queues"
	for name, path := range map[string]string{
		"page": queues + "?count=1000&select=queueName,depth", "search": queues + "?where=queueName==*9999", "filter": queues + "?where=depth>0", "metrics": "/metrics",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
				r.SetBasicAuth(Username, "secret")
				if f.handler.ServeHTTP(w, r); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
