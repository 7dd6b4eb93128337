package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"sluice"
	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/manage"
	"sluice/cmd/sluice/internal/terminal"
	"sluice/spool"
	"sluice/spool/vfs"
)

// damaged is the exit code of a check that has found damage.
const damaged driver.Failure = 6

func newSpoolCommand() *cobra.Command {
	var dataDir string
	cmd := manage.Group("spool", "Check a stopped broker's data folder, or salvage a damaged one", nil)
	cmd.PersistentFlags().StringVar(&dataDir, "data", sluice.DefaultDataDir, "the data `folder`, which is only read")
	cmd.AddCommand(&cobra.Command{
		Use:   "check",
		Short: "Report all damage, and what a repair would lose",
		Long: `Read all of a data folder, and report each damaged place and what a repair would
lose. It changes nothing. No broker may be running on the folder.

Exit codes: 1 the folder cannot be checked, 2 usage, 6 it is damaged.`,
		Annotations: map[string]string{messagingCommand: ""},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("name the folder with --data, as in: sluice spool check --data %s", shellWord(args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			stop := terminal.ShowProgress(cmd.ErrOrStderr(), func() string { return "checking" })
			found, err := spool.Check(vfs.ReadOnly(dataDir))
			if stop(); err != nil {
				return aboutDataFolder(dataDir, err)
			} else if err := writeDiagnosis(cmd.OutOrStdout(), found, false); err != nil {
				return driver.Local.Errorf("%w", err)
			} else if len(found.Damage) > 0 && found.InGroup {
				return damaged.Errorf("%s is damaged\nStart the node as usual, and its group rebuilds it\nOnly if no other node has the data: %s", dataDir, repairCommand(dataDir))
			} else if len(found.Damage) > 0 {
				return damaged.Errorf("%s is damaged\nSalvage it with: %s", dataDir, repairCommand(dataDir))
			}
			return nil
		},
	}, &cobra.Command{
		Use:   "repair NEW-FOLDER",
		Short: "Salvage all that is intact into a new folder, and list what is lost",
		Long: `Salvage all that is intact in a data folder into a new one, and list what is
lost. The old folder stays as it is. No broker may be running on it.

Exit codes: 1 nothing was salvaged, 2 usage.`,
		Example:     "  sluice spool repair --data sluice-data sluice-data-repaired | tee lost.txt",
		Annotations: map[string]string{messagingCommand: ""},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("name one new folder, as in: %s", repairCommand(dataDir))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			stop := terminal.ShowProgress(cmd.ErrOrStderr(), func() string { return "repairing" })
			found, err := repair(dataDir, args[0])
			if stop(); err != nil {
				return aboutDataFolder(dataDir, err)
			} else if err := writeDiagnosis(cmd.OutOrStdout(), found, true); err != nil {
				return driver.Local.Errorf("%w", err)
			}
			cmd.PrintErrf("sluice: start the broker with --data %s\n", shellWord(args[0]))
			return nil
		},
	})
	return cmd
}

func repair(from, to string) (*spool.Diagnosis, error) {
	if _, err := os.Stat(from); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(to)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return nil, err
	}
	for _, e := range entries {
		if e.Name() != "lost+found" { // which an empty volume has
			return nil, driver.Usage.Errorf("%s is not empty; name a new folder", to)
		}
	}
	into, err := vfs.Dir(to)
	if err != nil {
		return nil, err
	}
	found, err := spool.Repair(vfs.ReadOnly(from), into)
	if err == nil {
		_ = vfs.MakePrivate(to, spool.Owns) // its files are, and the broker warns if the folder cannot be
		err = copyAdminPassword(from, to)
	} else if isNew {
		_ = os.Remove(to) // if nothing was written
	}
	return found, err
}

func copyAdminPassword(from, to string) error {
	const name = "admin-password"
	password, err := os.ReadFile(filepath.Join(from, name))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) { // the broker makes a new one
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, name), password, 0o600)
}

func aboutDataFolder(dataDir string, err error) error {
	if _, classified := driver.FailureOf(err); classified {
		return err
	} else if errors.Is(err, vfs.ErrLocked) {
		return driver.Local.Errorf("a broker is running on %s; stop it first", dataDir)
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, spool.ErrNoSpool) {
		return driver.Local.Errorf("%s holds no broker's data; name the folder with --data", dataDir)
	}
	return driver.Local.Errorf("data folder %s: %w", dataDir, err)
}

func repairCommand(dataDir string) string {
	repaired := filepath.Clean(dataDir) + "-repaired"
	return fmt.Sprintf("sluice spool repair --data %s %s", shellWord(dataDir), shellWord(repaired))
}

// shellWord quotes a path if a shell would not take it as it is.
func shellWord(path string) string {
	switch {
	case !strings.ContainsAny(path, " \t\n!\"#$&'()*;<>?[]^`{|}~") && (runtime.GOOS == "windows" || !strings.Contains(path, `\`)):
		return path
	case runtime.GOOS == "windows":
		return `"` + path + `"`
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// withStorageAdvice tells the operator of a broker that has stopped, or will not start, what to do.
func withStorageAdvice(dataDir string, err error) error {
	switch {
	case errors.Is(err, sluice.ErrDamaged) || errors.Is(err, syscall.EIO):
		return fmt.Errorf("%w\nSee all the damage with: sluice spool check --data %s\nSalvage the rest with: %s", err, shellWord(dataDir), repairCommand(dataDir))
	case errors.Is(err, sluice.ErrDiskFull):
		return fmt.Errorf("%w\nNothing acknowledged is lost. Make room on that disk, deleting nothing in %s, and start again", err, dataDir)
	}
	return err
}
