// Package harness runs the real sluice binary for tests, on loopback and free ports.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// binary is the path of the program that Main built.
var binary string

// Main is a package's TestMain: it builds the binary, with the race detector if
// the tests have it, and runs them. SLUICE_TEST_BINARY names one that is built already.
func Main(m *testing.M) {
	if binary = os.Getenv("SLUICE_TEST_BINARY"); binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "sluice-test-")
	if err == nil {
		binary = filepath.Join(dir, "sluice")
		err = build()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "building sluice:", err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Race reports whether the tests, and so the binary, have the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func build() error {
	args := []string{"build", "-ldflags=-w", "-o", binary}
	if Race() {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, "sluice/cmd/sluice")...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// Command returns a run of the binary, with none of the caller's SLUICE_ variables.
func Command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return cmd
}
