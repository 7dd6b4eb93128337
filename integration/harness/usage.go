package harness

import (
	"fmt"
	"os"
	"strings"
	"time"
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

// ProcessorTime is how much the running process has used, to a hundredth of a second, on Linux.
func (b *Broker) ProcessorTime() time.Duration {
	b.t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.cmd.Process.Pid))
	Check(b.t, err)
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	Check(b.t, err)
	return (user + system) * 10 * time.Millisecond
}
