// Package failover_test takes the leader away from a group of real processes, and
// checks what the next one has.
package failover_test

import (
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
