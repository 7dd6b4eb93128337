package harness

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
)

// RaiseOwnLoopback is for tests that need the default ports. It fails unless the
// process is in a new network namespace, where nothing else can be reached.
func RaiseOwnLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 {
			return errors.New("these tests need a network namespace of their own")
		}
	}
	if output, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
