// Package backup_test runs `sluice backup` and `sluice restore` against real brokers.
package backup_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

// run returns what the command wrote to its two streams, and its exit code.
func run(t *testing.T, stdin []byte, args ...string) (stdout []byte, stderr string, code int) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := harness.Command(args...)
	cmd.Env = append(cmd.Env, "SLUICE_ADMIN_PASSWORD="+harness.AdminPassword)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.Bytes(), errs.String(), cmd.ProcessState.ExitCode()
}

func backupFrom(admin string, args ...string) []string {
	_, port, _ := net.SplitHostPort(admin)
	return append([]string{"backup", "--admin-port", port}, args...)
}

func dial(t *testing.T, b *harness.Broker) *client.Client {
	c, err := client.Dial(t.Context(), client.Options{}, "smf://"+b.SMF)
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Close(context.Background()) })
	return c
}

func body(n int64) string { return strconv.FormatInt(n, 10) + strings.Repeat(" ", 1000) }

func TestABackupUnderLoadHasAllThatWasAcknowledgedAndNotConsumed(t *testing.T) {
	t.Parallel()
	live := harness.Start(t)
	live.CreateQueue("kept", nil, "t")
	live.CreateQueue("drained", nil, "t")
	var (
		acknowledged, consumed atomic.Int64
		load                   sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	publisher := dial(t, live)
	consumer, err := dial(t, live).Consume(ctx, "drained", client.ConsumeOptions{})
	harness.Check(t, err)
	load.Go(func() {
		for n := int64(1); n <= 200_000; n++ {
			receipt, err := publisher.PublishAsync(ctx, &client.Message{Destination: client.Topic("t"), Mode: client.Persistent, Body: body(n)})
			if err != nil || n%20 == 0 && receipt.Wait(ctx) != nil {
				return
			} else if n%20 == 0 {
				acknowledged.Store(n)
			}
		}
	})
	load.Go(func() {
		for {
			d, err := consumer.Receive(ctx)
			if consumed.Add(1); err != nil || d.Ack() != nil {
				return
			}
		}
	})
	harness.Eventually(t, "there is traffic", func() bool { return acknowledged.Load() >= 2000 })
	file, before := filepath.Join(t.TempDir(), "a backup.tar"), acknowledged.Load()
	_, said, code := run(t, nil, backupFrom(live.Admin, file)...)
	gone := consumed.Load()
	stop()
	load.Wait()
	if info, err := os.Stat(file); code != 0 || err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("exit code %d, %s, %v, %v", code, said, info, err)
	}

	restored := harness.New(t)
	if _, said, code := run(t, nil, "restore", file, "--data", restored.DataDir); code != 0 {
		t.Fatal(said)
	}
	restored.Start()
	last := int64(restored.Depth("kept"))
	if last < before || last-int64(restored.Depth("drained")) > gone {
		t.Fatalf("%d were acknowledged and at most %d consumed, and the queues hold %d and %d", before, gone, last, restored.Depth("drained"))
	}
	for queue, first := range map[string]int64{"kept": 1, "drained": last - int64(restored.Depth("drained")) + 1} {
		consumer, err := dial(t, restored).Consume(t.Context(), queue, client.ConsumeOptions{})
		harness.Check(t, err)
		for n := first; n <= last; n++ {
			if d, err := consumer.Receive(t.Context()); err != nil || d.Body != body(n) || d.Ack() != nil {
				t.Fatalf("%s, message %d: got %+v, %v", queue, n, d, err)
			}
		}
	}
	if !strings.Contains(live.Output(), "path=/backup") {
		t.Error("the backup has no audit line")
	}
}

func TestPipesAndRefusals(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil)
	harness.Check(t, dial(t, b).Publish(t.Context(), &client.Message{Destination: client.Queue("q"), Mode: client.Persistent, Body: body(1)}))
	backup, said, code := run(t, nil, backupFrom(b.Admin, "-")...)
	if code != 0 {
		t.Fatal(said)
	}
	folder := filepath.Join(t.TempDir(), "new")
	for _, step := range []struct {
		input      []byte
		into, want string
		code       int
	}{
		{backup, b.DataDir, "in use by another broker", 1},
		{backup[:len(backup)/2], folder, "cut short", 1},
		{bytes.Replace(backup, []byte("    "), []byte("  ! "), 1), folder, "checksum", 1},
		{bytes.Repeat([]byte("no backup "), 100), folder, "If it is compressed", 1},
		{backup, folder, "1 endpoint and 1 waiting message", 0},
		{backup, folder, "already holds", 1},
	} {
		if _, said, code := run(t, step.input, "restore", "-", "--data", step.into); code != step.code || !strings.Contains(said, step.want) {
			t.Errorf("got %d and %q, want %d and %q", code, said, step.code, step.want)
		} else if _, err := os.Stat(folder); err == nil && code != 0 && step.want != "already holds" {
			t.Errorf("after %q, the folder is left behind", said)
		}
	}

	b.Configure(http.MethodPost, "/managementUsers", harness.JSON{"username": "writer", "password": harness.AdminPassword, "globalAccessLevel": "read-write"})
	if out, said, code := run(t, nil, backupFrom(b.Admin, "-", "--admin-user", "writer")...); code != 4 || len(out) > 0 || !strings.Contains(said, "admin level") {
		t.Errorf("as a lesser user: got %d and %q", code, said)
	}
}

func TestACutBackupLeavesTheEarlierFile(t *testing.T) {
	t.Parallel()
	cutting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", 100_000))
		panic(http.ErrAbortHandler)
	}))
	defer cutting.Close()
	folder := t.TempDir()
	file := filepath.Join(folder, "backup.tar")
	harness.Check(t, os.WriteFile(file, []byte("earlier"), 0o600))
	_, said, code := run(t, nil, backupFrom(cutting.Listener.Addr().String(), file)...)
	content, _ := os.ReadFile(file)
	if left, _ := os.ReadDir(folder); code != 3 || !strings.Contains(said, "cut short") || string(content) != "earlier" || len(left) != 1 {
		t.Errorf("got %d and %q, and the folder has %v with %q", code, said, left, content)
	}
}
