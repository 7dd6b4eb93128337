//go:build manual

package manual

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) {
	// The pages use the default ports, where a developer's own broker may be.
	if err := harness.RaiseOwnLoopback(); err != nil {
		log.Fatal(err, "; use `make manual`")
	}
	os.Exit(m.Run())
}

func sh(t *testing.T, folder, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-eo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = folder
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// clone returns a clone that has the checkout's uncommitted changes too.
func clone(t *testing.T) string {
	folder := t.TempDir()
	sh(t, checkout, `git clone --quiet --no-checkout . "$1"
		git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$1"
		git -C "$1" reset --quiet`, folder)
	return folder
}

func TestFromAClone(t *testing.T) {
	folder := clone(t)
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(page, func(t *testing.T) { newReader(t, "clone", folder).follow(read(t, folder+"/"+page)) })
	}
}

func TestFromAnArchive(t *testing.T) {
	source, downloads := clone(t), t.TempDir()
	platform := "linux/" + runtime.GOARCH
	sh(t, source, `make dist VERSION=v1.2.3 PLATFORMS="$1"; mv dist/* "$2"`, platform, downloads)
	harness.Check(t, os.RemoveAll(source))
	unpacked := t.TempDir()
	sh(t, unpacked, `tar -x --strip-components 1 -f "$1"/*.tar.gz`, downloads)

	if got, want := sh(t, unpacked, "./sluice version"), "sluice v1.2.3 ("+runtime.Version()+", "+platform+")\n"; got != want {
		t.Errorf("the version is %q, want %q", got, want)
	}
	t.Run("README.md", func(t *testing.T) {
		r := newReader(t, "archive", t.TempDir())
		r.run(step{commands: "export PATH='" + unpacked + "':$PATH\n"}, 0)
		r.follow(strings.ReplaceAll(read(t, unpacked+"/README.md"), "make run", "sluice serve"))
	})
	t.Run("docs/tutorial.md", func(t *testing.T) {
		newReader(t, "archive", downloads).follow(strings.ReplaceAll(read(t, unpacked+"/docs/tutorial.md"), "amd64", runtime.GOARCH))
	})
}
