package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"sluice"
	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running broker's messages and configuration into a file",
		Long: `Copy a running broker's messages, sessions and configuration, as of one moment,
into a file, or with - to standard output. Traffic goes on meanwhile.

The file has every tenant's messages and webhook secrets, so only its owner may
read it. It replaces an earlier one only once it is whole.`,
		Example: `  sluice backup monday.tar
  sluice backup - | zstd > monday.tar.zst`,
		Args: cobra.ExactArgs(1),
	}
	return managing(cmd, func(ctx context.Context, client *semp.Client, args []string) error {
		if args[0] == "-" && isTerminal(os.Stdout) {
			return driver.Usage.Errorf("a backup is not for a terminal; name a file, or use a pipe")
		}
		response, err := client.Open(ctx, http.MethodPost, "/backup", nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		backup := newMeteredReader(response.Body)
		if args[0] == "-" {
			_, err = io.Copy(cmd.OutOrStdout(), backup)
		} else {
			err = saveWhole(args[0], backup)
		}
		switch backup.clear(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case backup.err != nil:
			return driver.Unreachable.Errorf("the backup was cut short: %w", backup.err)
		case err == nil:
			cmd.PrintErrf("sluice: backed up %s\n", units.BytesSize(float64(backup.count)))
		}
		return err
	})
}

// saveWhole gives a file its name only once all of it is synced.
func saveWhole(path string, content io.Reader) error {
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	} else if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	folder, err := vfs.Dir(filepath.Dir(path))
	if err != nil {
		return err
	}
	return folder.SyncDir()
}

func newRestoreCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a data folder from a backup",
		Long: `Make a data folder from a backup, or with - from standard input, checking every
message. The folder must not hold a broker's data. Then start a broker on it.`,
		Example: `  sluice restore monday.tar --data restored
  zstd -dc monday.tar.zst | sluice restore - --data restored`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return err
				}
				defer file.Close()
			}
			folder, err := vfs.Dir(dataDir)
			if err != nil {
				return err
			}
			backup, messages, endpoints := newMeteredReader(file), 0, 0
			err = spool.Restore(folder, backup, func(s *state.State) {
				for _, ep := range s.Endpoints() {
					messages, endpoints = messages+ep.Len(), endpoints+1
				}
			})
			if backup.clear(); err != nil {
				return fmt.Errorf("nothing was restored into %s: %w", dataDir, err)
			}
			cmd.PrintErrf("sluice: restored into %s (endpoints: %d, waiting messages: %d)\n", dataDir, endpoints, messages)
			return nil
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", sluice.DefaultDataDir, "`folder` to fill")
	return cmd
}

// meteredReader shows on a terminal how much has been read.
type meteredReader struct {
	from  io.Reader
	count int64
	// err is the reader's own, to tell it from the writer's.
	err   error
	shown time.Time // zero without a terminal
}

func newMeteredReader(from io.Reader) *meteredReader {
	m := &meteredReader{from: from}
	if isTerminal(os.Stderr) {
		m.shown = time.Now()
	}
	return m
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if m.count += int64(n); !errors.Is(err, io.EOF) {
		m.err = err
	}
	if !m.shown.IsZero() && time.Since(m.shown) > 200*time.Millisecond {
		m.shown = time.Now()
		fmt.Fprintf(os.Stderr, "\r%s\x1b[K", units.BytesSize(float64(m.count)))
	}
	return n, err
}

func (m *meteredReader) clear() {
	if !m.shown.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
