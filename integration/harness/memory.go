package harness

import (
	"fmt"
	"os"
	"strings"
)

// PeakResidentBytes is the most memory that the running process has had, on Linux.
func (b *Broker) PeakResidentBytes() int {
	b.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.cmd.Process.Pid))
	Check(b.t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	Check(b.t, err)
	return kib << 10
}
