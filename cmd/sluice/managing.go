package main

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/manage"
	"sluice/cmd/sluice/internal/semp"
)

// addManagingCommands gives them a heading of their own in the help, after the commands so far.
func addManagingCommands(root *cobra.Command) {
	general, managers := &cobra.Group{ID: "general", Title: "Commands:"}, &cobra.Group{ID: "managing", Title: "Commands that manage a broker:"}
	root.AddGroup(general, managers)
	for _, cmd := range root.Commands() {
		cmd.GroupID = general.ID
	}
	for _, cmd := range (manage.Program{Managing: managing, ReadVariables: readVariables}).Commands() {
		cmd.GroupID = managers.ID
		root.AddCommand(cmd)
	}
}

// managing completes a command that uses the management port, once it has its own
// flags. run's context ends at an interrupt. An error of run's that has no
// driver.Failure counts as driver.Local.
func managing(cmd *cobra.Command, run func(ctx context.Context, client *semp.Client, args []string) error) *cobra.Command {
	var broker semp.Options
	cmd.Flags().SortFlags = false
	broker.AddFlags(cmd.Flags())
	cmd.Annotations = map[string]string{messagingCommand: ""}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := interruptible(cmd.Context())
		choose := semp.Choose
		if _, anyNode := cmd.Annotations[manage.AnyNode]; anyNode {
			choose = semp.ChooseAny
		}
		client, err := choose(ctx, broker)
		if err == nil {
			err = run(ctx, client, args)
		}
		if _, classified := driver.FailureOf(err); err != nil && !classified {
			return driver.Local.Errorf("%w", err)
		}
		return err
	}
	return cmd
}
