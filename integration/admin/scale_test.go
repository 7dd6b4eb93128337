//go:build limits

package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sluice/core/config"
	"sluice/integration/harness"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

// addQueues writes them to a stopped broker's folder as one change, to spare a sync for each.
func addQueues(t *testing.T, b *harness.Broker, names []string) {
	folder, err := vfs.Dir(b.DataDir)
	harness.Check(t, err)
	store, err := spool.Open(spool.Options{FS: folder})
	harness.Check(t, err)
	var edit *config.Edit
	store.View(func(s *state.State) { edit = config.NewEdit(s.Config) })
	harness.Check(t, edit.Update(config.At(config.VPN, config.DefaultName), config.Values{"maxEndpointCount": len(names)}))
	for i, name := range names {
		harness.Check(t, edit.Create(config.At(config.Queue, config.DefaultName, name), config.Values{"ingressEnabled": true, "maxTtl": i}))
	}
	harness.Check(t, store.Commit(&state.Configure{Changes: edit.Encode()}).Reason.Err())
	harness.Check(t, store.Close())
}

func TestTenThousandQueuesArePagedFilteredAndMeasured(t *testing.T) {
	t.Parallel()
	names := make([]string, 10_000)
	for i := range names {
		names[i] = fmt.Sprintf("q/%04d", i)
	}
	b := harness.Start(t)
	b.Stop()
	addQueues(t, b, names)
	b.Start()
	expectPublish(t, http.StatusOK, b.REST, "/QUEUE/q/9876")

	if got := column(t, b, monitored+"/queues?count=5000&select=queueName", "queueName"); fmt.Sprint(got) != fmt.Sprint(names) {
		t.Errorf("the pages have %d queues, or another order", len(got))
	}
	page := send(t, get, base(b)+defaultVPN+"/queues?count=5000&select=maxTtl", "", asAdmin)
	expectJSON(t, []any{page.at("meta", "count"), float64(len(page.at("data").([]any)))}, `[10000, 1000]`)
	expectData(t, b, monitored+"/queues?where=depth>0&select=queueName", `[{"queueName": "q/9876"}]`)
	expectJSON(t, column(t, b, defaultVPN+"/queues?count=2&where=queueName==*999,maxTtl>5000", "maxTtl"), `[5999, 6999, 7999, 8999, 9999]`)

	metrics := scrape(t, b, "")
	expectSeries(t, metrics, `vpn_unmeasured_endpoints{vpn="default"} 9000`, `endpoint_messages{name="q/9876",type="queue",vpn="default"} 1`)
	if n := strings.Count(metrics, "\nsluice_endpoint_messages{"); n != 1000 {
		t.Errorf("%d queues have series", n)
	}
}
