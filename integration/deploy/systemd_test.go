//go:build deploy

package deploy

import (
	"os/exec"
	"testing"
)

func TestSystemdUnit(t *testing.T) {
	// The unit's program has to exist, so it is mounted there for the check alone.
	verify := exec.Command("unshare", "--mount", "sh", "-ec",
		"analyze=$(command -v systemd-analyze); mount --bind ../../bin /usr/local/bin; $analyze verify --man=no "+files+"sluice.service")
	if warnings, err := verify.CombinedOutput(); err != nil || len(warnings) > 0 {
		t.Errorf("%v: %s", err, warnings)
	}
	// An exposure of 1.5 at most, on systemd's scale to 10.
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", files+"sluice.service")
}
