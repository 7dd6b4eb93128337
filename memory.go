package sluice

import (
	"fmt"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MinMemoryLimit is the lowest Options.MemoryLimit.
const MinMemoryLimit = 64 << 20

// Memory returns how many bytes the broker may use: MemoryLimit or, without that,
// the lower of the Go runtime's limit and the container's or machine's memory.
func (o *Options) Memory() int64 {
	if o.MemoryLimit != 0 {
		return o.MemoryLimit
	}
	available, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		available = math.MaxInt64
	}
	return max(MinMemoryLimit, int64(min(available, uint64(debug.SetMemoryLimit(-1)))))
}

func (o *Options) checkMemory() error {
	if o.MemoryLimit != 0 && o.MemoryLimit < MinMemoryLimit {
		return fmt.Errorf("the memory limit must be at least %d MiB, not %d bytes", MinMemoryLimit>>20, o.MemoryLimit)
	}
	return nil
}
