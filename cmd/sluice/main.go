// Command sluice runs the Sluice event broker, exchanges messages with it, and measures it.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/internal/manage"
	"sluice/cmd/sluice/internal/pubsub"
)

func main() {
	if cmd, err := newRootCommand().ExecuteC(); err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", pubsub.Harmless(err.Error()))
		os.Exit(exitCode(cmd, err))
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "An event broker for SMF, MQTT, AMQP 1.0 and REST that syncs before every acknowledgement",
		Long: `Sluice is an event broker for SMF, MQTT, AMQP 1.0 and REST that syncs before
every acknowledgement.

Flags have variables: SLUICE_MQTT_PORT sets --mqtt-port, unless the flag is given
too. Of the commands that manage a broker, only --vpn, --json and the flags that
reach the broker have them.`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newServeCommand(), newDemoCommand(), newPubCommand(), newSubCommand(), newRequestCommand(), newBenchCommand(), newJNDICommand(), newSpoolCommand())
	root.AddCommand(newBackupCommand(), newRestoreCommand(), newVersionCommand())
	addManagingCommands(root)
	return root
}

// readVariables gives each flag that is not on the command line the value of its
// variable. An empty variable counts as not set, and one from a file with Windows
// line endings loses its CR.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if _, none := flag.Annotations[manage.NoVariable]; none {
			return
		}
		name := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := strings.TrimSuffix(os.Getenv(name), "\r"); value != "" && !flag.Changed {
			if invalid := flags.Set(flag.Name, value); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, invalid))
			}
		}
	})
	return err
}
