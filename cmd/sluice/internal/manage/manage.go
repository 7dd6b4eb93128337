// Package manage has the commands that administer a running broker: its objects
// one by one, its messages, and its configuration as a file. Whatever it writes
// of a user's text is harmless on a terminal.
package manage

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
)

// NoVariable is the annotation of a flag that only the command line can set. Another
// command's variable, such as SLUICE_TTL, must not change an object or permit a deletion.
const NoVariable = "no-variable"

// Program is what the commands need of the one that they are part of.
type Program struct {
	// Managing gives a command the flags that name a broker, and a function to run.
	Managing func(*cobra.Command, func(context.Context, *semp.Client, []string) error) *cobra.Command
	// ReadVariables sets flags from the environment.
	ReadVariables func(*pflag.FlagSet) error
}

// Commands returns them all.
func (p Program) Commands() []*cobra.Command {
	return []*cobra.Command{
		p.vpnCommand(), p.endpointCommand(queues), p.endpointCommand(topicEndpoints), p.subscriptionCommand(), p.userCommand(), p.clientCommand(),
		p.mqttSessionCommand(), p.webhookCommand(), p.managerCommand(), p.haCommand(), p.explainCommand(), p.discardsCommand(), p.applyCommand(), p.exportCommand(),
		p.clusterCommand(),
	}
}

// session is one run of a command.
type session struct {
	ctx    context.Context
	client *semp.Client
	vpn    string
	json   bool

	in      io.Reader
	out     *output
	notices io.Writer

	// member is the one that has answered, in a cluster, and local says that the result concerns it alone.
	member   string
	local    bool
	warnings []string
}

// scope says whether a command works within one message VPN.
type scope bool

const (
	inVPN    scope = true
	onBroker scope = false
)

// command completes cmd, which has its own flags already. Its arguments are those that its Use names.
func (p Program) command(cmd *cobra.Command, within scope, run func(s *session, args []string) error) *cobra.Command {
	s, f := &session{}, cmd.Flags()
	f.SortFlags = false
	f.VisitAll(func(flag *pflag.Flag) { _ = f.SetAnnotation(flag.Name, NoVariable, nil) })
	if within == inVPN {
		f.StringVar(&s.vpn, "vpn", config.DefaultName, "`name` of the message VPN")
		_ = cmd.RegisterFlagCompletionFunc("vpn", p.complete(vpns.names))
	}
	f.BoolVar(&s.json, "json", false, "write JSON, for scripts")
	cmd.Args = checkArguments
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return p.Managing(cmd, func(ctx context.Context, client *semp.Client, args []string) error {
		s.ctx, s.client, s.in, s.out, s.notices = ctx, client, cmd.InOrStdin(), &output{to: cmd.OutOrStdout()}, cmd.ErrOrStderr()
		if within == inVPN && s.vpn == "" {
			return driver.Usage.Errorf("--vpn needs a name")
		}
		client.Heard = s.hear
		switch err := run(s, args); {
		case semp.IsNotFound(err):
			return driver.NotFound.Errorf("%w", err)
		case err != nil:
			return err
		}
		s.noteCluster()
		return s.out.err
	})
}

// checkArguments goes by the usage line, in which [A] is optional and A... may be repeated.
func checkArguments(cmd *cobra.Command, args []string) error {
	wanted, problem := strings.Fields(cmd.Use)[1:], ""
	switch {
	case len(args) < len(wanted) && wanted[len(args)][0] != '[':
		problem = strings.TrimSuffix(wanted[len(args)], "...") + " is missing"
	case len(args) > len(wanted) && !strings.Contains(cmd.Use, "..."):
		problem = fmt.Sprintf("the argument %q is one too many", args[len(wanted)])
	}
	for _, arg := range args {
		if arg == "" {
			problem = "an argument is empty"
		}
	}
	if problem != "" {
		return driver.Usage.Errorf("%s\nUsage: %s", problem, cmd.UseLine())
	}
	return nil
}

// Group is a command that only has others.
func Group(name, short string, aliases []string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Aliases: aliases, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		} else if near := cmd.SuggestionsFor(args[0]); near != nil {
			return driver.Usage.Errorf("%s has no command %q; did you mean %s?", cmd.CommandPath(), args[0], near[0])
		}
		return driver.Usage.Errorf("%s has no command %q\nSee '%[1]s --help'", cmd.CommandPath(), args[0])
	}
	cmd.FParseErrWhitelist.UnknownFlags = true // they are the mistyped command's
	cmd.AddCommand(commands...)
	return cmd
}

// notice writes to standard error.
func (s *session) notice(format string, args ...any) {
	fmt.Fprintln(s.notices, "sluice:", pubsub.Harmless(fmt.Sprintf(format, args...)))
}

// vpnPath is that of the session's VPN, or empty.
func (s *session) vpnPath() declare.Path {
	if s.vpn == "" {
		return nil
	}
	return declare.Path(config.At(config.VPN, s.vpn))
}
