//go:build fulldisk && linux

package storage_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// onSmallDisk returns a running broker with a queue, on a file system of 256 MiB.
// `make fulldisk` gives the test a mount namespace of its own for that.
func onSmallDisk(t *testing.T) (_ *harness.Broker, disk string) {
	disk = t.TempDir()
	harness.Check(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=256m"))
	t.Cleanup(func() { harness.Check(t, unix.Unmount(disk, 0)) })
	b := harness.New(t)
	b.DataDir = filepath.Join(disk, "data")
	b.Start()
	b.CreateQueue("orders", nil, "orders")
	return b, disk
}

// fillUp is another program, which takes every byte that is left.
func fillUp(t *testing.T, disk string) {
	f, err := os.OpenFile(filepath.Join(disk, "other"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	harness.Check(t, err)
	defer f.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = f.Write(block)
	}
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatal(err)
	}
}

const bulkyBytes = 500_000

// publishUntilRefused returns what was acknowledged.
func publishUntilRefused(t *testing.T, b *harness.Broker, acknowledged []string) []string {
	for publish := fromSMF(t, b); ; {
		payload := bulky(len(acknowledged), bulkyBytes)
		if err := publish("orders", payload); errors.Is(err, client.ErrOverQuota) {
			return acknowledged
		} else if err != nil {
			t.Fatal(err)
		}
		acknowledged = append(acknowledged, payload)
	}
}

func checkAllRefuse(t *testing.T, b *harness.Broker) {
	t.Helper()
	says := map[string]string{"smf": "disk full", "mqtt": "0x97", "amqp": "amqp:resource-limit-exceeded", "rest": "status 503"}
	for _, protocol := range protocols {
		if err := protocol.dial(t, b)("orders", "refused"); err == nil || !strings.Contains(err.Error(), says[protocol.name]) {
			t.Fatalf("%s: got %v", protocol.name, err)
		}
	}
}

func checkAllAccept(t *testing.T, b *harness.Broker) {
	t.Helper()
	var sent []string
	for _, protocol := range protocols {
		publish := protocol.dial(t, b)
		harness.Eventually(t, protocol.name+" is accepted again", func() bool { return publish("orders", protocol.name) == nil })
		sent = append(sent, protocol.name)
	}
	drain(t, b, "orders", sent...)
}

func TestFullDiskOfItsOwnMakingIsDrainedAndUsedAgain(t *testing.T) {
	b, _ := onSmallDisk(t)
	for round := range 3 {
		acknowledged := publishUntilRefused(t, b, nil)
		if len(acknowledged)*bulkyBytes < 64<<20 {
			t.Fatalf("round %d: only %d messages fit", round, len(acknowledged))
		}
		checkAllRefuse(t, b)
		if round == 0 { // later, a start would find garbage to free
			b.Crash()
			checkAllRefuse(t, b)
		}
		drain(t, b, "orders", acknowledged...)
		checkAllAccept(t, b)
	}
}

func TestFullDiskOfAnotherProgramsMakingStillRestartsAndDrains(t *testing.T) {
	b, disk := onSmallDisk(t)
	var acknowledged []string
	for publish := fromAMQP(t, b); len(acknowledged) < 100; {
		acknowledged = append(acknowledged, bulky(len(acknowledged), bulkyBytes))
		harness.Check(t, publish("orders", acknowledged[len(acknowledged)-1]))
	}
	fillUp(t, disk)
	acknowledged = publishUntilRefused(t, b, acknowledged)
	for _, end := range []func(){b.Kill, b.Stop} {
		fillUp(t, disk)
		end()
		fillUp(t, disk)
		b.Start()
		checkAllRefuse(t, b)
	}
	fillUp(t, disk)
	b.Configure(http.MethodPatch, harness.QueuePath("orders"), harness.JSON{"maxMsgSpoolUsage": 100})
	listener, speaker := harness.DialMQTT(t, b, "listener"), harness.DialMQTT(t, b, "speaker")
	listener.Subscribe("direct", 0)
	speaker.Publish(0, 0, false, "direct", "still flows")
	listener.Receive("still flows")

	fillUp(t, disk)
	drain(t, b, "orders", acknowledged...)
	harness.Check(t, os.Remove(filepath.Join(disk, "other")))
	checkAllAccept(t, b)
	b.Stop()
	run(t, check(b.DataDir), 0, "No damage")
}

func TestFullDiskWithoutAReserveSaysWhatToDo(t *testing.T) {
	b, disk := onSmallDisk(t)
	harness.Check(t, fromREST(t, b)("orders", "kept"))
	b.Kill()
	harness.Check(t, os.Remove(filepath.Join(b.DataDir, "reserve")))
	fillUp(t, disk)
	run(t, b.Command(), 1, "the disk is full", "Nothing acknowledged is lost")

	into := filepath.Join(disk, "repaired")
	run(t, repair(b.DataDir, into), 1, "no space left")
	info, err := os.Stat(filepath.Join(disk, "other"))
	harness.Check(t, err)
	harness.Check(t, os.Truncate(filepath.Join(disk, "other"), info.Size()-1<<20))
	b.Start()
	drain(t, b, "orders", "kept")
}
