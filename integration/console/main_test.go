// Package console_test runs `sluice demo` and, with the build tag "browser", the web
// console in headless Chromium.
package console_test

import (
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
