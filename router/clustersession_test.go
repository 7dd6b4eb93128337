package router

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
)

// BenchmarkSessionInACluster reports the memory that an absent MQTT session with a
// subscription of its own takes on its member, and on each other.
func BenchmarkSessionInACluster(t *testing.B) {
	const connecting, each = 500, 100
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for t.Loop() {
		n := &network{t: t, listeners: map[*listener]struct{}{}, isolated: map[*node]bool{}}
		home, other := n.add(), n.add()
		home.openVPN("v")
		var devices sync.WaitGroup
		for i := range connecting {
			devices.Go(func() {
				for j := range each {
					id := fmt.Sprintf("device-%08d", i*each+j)
					p := home.open(lasting(id)).subscribe("commands/"+id+"/#", 1)
					p.session.Close(Farewell{})
					p.Close()
				}
			})
		}
		devices.Wait()
		n.rest()
		for unit, member := range map[string]*node{"B/session-at-home": home, "B/session-elsewhere": other} {
			member.stop()
			before := live()
			member.Router = nil // its disk stays, and so does not count
			t.ReportMetric((before-live())/(connecting*each), unit)
		}
		runtime.KeepAlive(n)
	}
}
