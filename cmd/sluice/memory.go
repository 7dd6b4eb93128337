package main

import (
	"errors"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/docker/go-units"

	"sluice"
)

// programBytes is about what the program's code takes, which the runtime does not count.
const programBytes = 24 << 20

// limitRuntime has the garbage collector keep the process within the broker's
// memory, unless GOMEMLIMIT has told it otherwise. Its limit is a soft one, and
// so is set somewhat lower.
func limitRuntime(opts *sluice.Options) {
	opts.MemoryLimit = opts.Memory()
	if os.Getenv("GOMEMLIMIT") == "" && opts.MemoryLimit >= sluice.MinMemoryLimit {
		debug.SetMemoryLimit(opts.MemoryLimit/8*7 - programBytes)
	}
	if os.Getenv("GOGC") == "" {
		go paceCollector()
	}
}

// paceCollector allows garbage in proportion to what a collection has to scan, not to
// all that is live. A backlog's index has no pointers, so it need not cost double.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	for current := 100; ; time.Sleep(250 * time.Millisecond) {
		metrics.Read(samples)
		// Setting it stops the world for a moment, so small changes are passed over.
		if next := garbagePercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); 4*next < 3*current || 3*next > 4*current {
			debug.SetGCPercent(next)
			current = next
		}
	}
}

func garbagePercent(live, scanned uint64) int {
	const leastGarbage = 24 << 20
	return int(min(max(100*max(min(scanned, live), leastGarbage)/max(live, 1), 10), 400))
}

// sizeFlag is a number of bytes, in which every unit is a power of 1,024.
type sizeFlag struct{ bytes *int64 }

func (f sizeFlag) Type() string   { return "size" }
func (f sizeFlag) String() string { return "" }

func (f sizeFlag) Set(text string) (err error) {
	if text = strings.TrimSpace(text); strings.HasSuffix(text, "i") { // as Kubernetes spells it
		text += "B"
	}
	if *f.bytes, err = units.RAMInBytes(text); err != nil {
		return errors.New("want a size such as 256MiB or 4GiB")
	}
	return nil
}
