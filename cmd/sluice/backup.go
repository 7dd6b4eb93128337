package main

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"sluice"
	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/cmd/sluice/internal/terminal"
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
		if args[0] == "-" && terminal.Is(os.Stdout) {
			return driver.Usage.Errorf("a backup is not for a terminal; name a file, or use a pipe")
		}
		response, err := client.Open(ctx, http.MethodPost, "/backup", nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		backup := &meteredReader{from: response.Body}
		stop := terminal.ShowProgress(cmd.ErrOrStderr(), backup.size)
		if args[0] == "-" {
			_, err = io.Copy(cmd.OutOrStdout(), backup)
		} else {
			err = saveWhole(args[0], backup)
		}
		switch stop(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case backup.err != nil:
			return driver.Unreachable.Errorf("the backup was cut short: %w", backup.err)
		case err == nil:
			cmd.PrintErrf("sluice: backed up %s\n", backup.size())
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
			} else if terminal.Is(file) {
				return errors.New("a backup does not come from a terminal; name a file, or use a pipe")
			}
			_, absent := os.Stat(dataDir)
			folder, err := vfs.Dir(dataDir)
			if err != nil {
				return err
			}
			backup, messages, endpoints := &meteredReader{from: file}, 0, 0
			stop := terminal.ShowProgress(cmd.ErrOrStderr(), backup.size)
			err = spool.Restore(folder, backup, func(s *state.State) {
				for _, ep := range s.Endpoints() {
					messages, endpoints = messages+ep.Len(), endpoints+1
				}
			})
			if stop(); errors.Is(err, tar.ErrHeader) {
				err = fmt.Errorf("%w\nIt is damaged, or no backup. If it is compressed, pipe it through its decompressor into: sluice restore -", err)
			}
			if err != nil {
				if errors.Is(absent, fs.ErrNotExist) && !errors.Is(err, vfs.ErrLocked) {
					_, _ = os.Remove(filepath.Join(dataDir, vfs.LockFile)), os.Remove(dataDir)
				}
				return fmt.Errorf("nothing was restored into %s: %w", dataDir, err)
			}
			cmd.PrintErrf("sluice: restored %s and %s; start the broker with --data %s\n",
				terminal.Count(endpoints, "endpoint"), terminal.Count(messages, "waiting message"), shellWord(dataDir))
			return nil
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", sluice.DefaultDataDir, "`folder` to fill")
	return cmd
}

// meteredReader counts what is read.
type meteredReader struct {
	from  io.Reader
	count atomic.Int64
	// err is the reader's own, to tell it from the writer's.
	err error
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if m.count.Add(int64(n)); !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

func (m *meteredReader) size() string { return units.BytesSize(float64(m.count.Load())) }
