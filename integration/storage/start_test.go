package storage_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"sluice"
	"sluice/integration/harness"
	"sluice/spool"
	"sluice/spool/vfs"
)

func checkPrivate(t *testing.T, folder string) {
	t.Helper()
	for _, path := range append(filesIn(t, folder, "*"), folder) {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestACopiedFolderIsMadePrivate(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.DataDir = copyOf(t, "testdata/format1")
	harness.Check(t, os.WriteFile(filepath.Join(b.DataDir, "admin-password"), []byte("secret\n"), 0o600))
	for _, path := range append(filesIn(t, b.DataDir, "*"), b.DataDir) {
		harness.Check(t, os.Chmod(path, 0o777))
	}
	b.Start()
	checkPrivate(t, b.DataDir)
}

func onlyManagement(port sluice.Port) map[sluice.Service]sluice.Port {
	ports := map[sluice.Service]sluice.Port{sluice.Management: port}
	for _, service := range []sluice.Service{
		sluice.SMF, sluice.SMFCompressed, sluice.SMFWebSocket, sluice.MQTT, sluice.MQTTWebSocket, sluice.AMQP, sluice.AMQPWebSocket, sluice.REST,
	} {
		ports[service] = sluice.PortOff
	}
	return ports
}

var damageStride = flag.Int("damage-stride", 2500, "the `bytes` between the places at which a folder is damaged")

func TestABrokerStartsOnWhateverARepairGives(t *testing.T) {
	t.Parallel()
	for path, content := range contentOf(t, "testdata/format1") {
		for offset := 12; offset < len(content); offset += *damageStride {
			t.Run(fmt.Sprint(filepath.Base(path), "-", offset), func(t *testing.T) {
				folder, repaired, damaged := copyOf(t, "testdata/format1"), t.TempDir(), []byte(content)
				clear(damaged[offset:min(len(damaged), offset+100)])
				harness.Check(t, os.WriteFile(filepath.Join(folder, filepath.Base(path)), damaged, 0o600))
				into, err := vfs.Dir(repaired)
				harness.Check(t, err)
				_, err = spool.Repair(vfs.ReadOnly(folder), into)
				harness.Check(t, err)
				broker, err := sluice.Start(sluice.Options{DataDir: repaired, Ports: onlyManagement(sluice.PortOff)})
				harness.Check(t, err)
				harness.Check(t, broker.Shutdown(context.Background()))
			})
		}
	}
}

func TestDuringRecoveryTheBrokerIsAliveAndNotReady(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	probe := func() (statuses [2]int) {
		for i, path := range []string{"/healthz", "/readyz"} {
			response, err := http.Get("http://" + harness.Address(port) + path)
			harness.Check(t, err)
			statuses[i] = response.StatusCode
			harness.Check(t, response.Body.Close())
		}
		return statuses
	}
	var during [2]int
	log := zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if message == "recovering" { // which waits for this
			during = probe()
		}
	}))
	broker, err := sluice.Start(sluice.Options{DataDir: copyOf(t, "testdata/format1"), Ports: onlyManagement(sluice.Port(port)), Log: log})
	harness.Check(t, err)
	if after := probe(); during != [2]int{200, 503} || after != [2]int{200, 200} {
		t.Errorf("liveness and readiness are %v during recovery, and %v after it", during, after)
	}
	harness.Check(t, broker.Shutdown(context.Background()))
}

func TestAFolderOfANewerFormatIsRefusedWithoutAdviceToRepairIt(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.DataDir = copyOf(t, "testdata/format1")
	spoil(t, b.DataDir, "SLUICECP", func(content []byte, _ int) []byte {
		content[8] = 200
		return content
	})
	for _, cmd := range []*exec.Cmd{b.Command(), check(b.DataDir), repair(b.DataDir, t.TempDir())} {
		if output := run(t, cmd, 1, "newer Sluice", "format 200"); strings.Contains(output, "spool repair") {
			t.Error(output)
		}
	}
}
