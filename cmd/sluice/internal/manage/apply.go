package manage

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin"
	"sluice/protocols/admin/configfile"
)

func (p Program) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply [FILE]", Short: "Make the broker match a configuration file",
		Long: `Make the broker match a YAML file, in one step: after any mistake or refusal,
nothing has changed. A setting that an object lacks in the file returns to its
default. Objects that are not in the file stay, unless you prune. FILE may be -
for standard input.`,
		Example:           "  sluice apply sluice.yaml --dry-run\n  sluice apply sluice.yaml --prune",
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	var request admin.ApplyRequest
	f := cmd.Flags()
	f.SortFlags = false
	named := f.StringArrayP("file", "f", nil, "the `file`, in place of the argument")
	f.BoolVar(&request.DryRun, "dry-run", false, "show the difference, and change nothing")
	exitCode := f.Bool("exit-code", false, "exit with 7 if there is a difference")
	prune := f.Bool("prune", false, "within the file's VPNs and management users, delete what it does not list")
	pruneAll := f.Bool("prune-all", false, "also delete the VPNs and management users that it does not list")
	yes := yesFlag(cmd)
	return p.command(cmd, onBroker, func(s *session, args []string) error {
		if args = append(args, *named...); len(args) != 1 {
			return driver.Usage.Errorf("name one file, or - for standard input")
		}
		file, err := s.readFile(args[0])
		if err != nil {
			return err
		}
		if request.Objects, request.DiscardMessages = file.Objects, *yes; *pruneAll {
			request.Prune = declare.PruneAll
		} else if *prune {
			request.Prune = declare.PruneWithin
		}
		result, err := s.declare(request)
		if err != nil {
			return explainRefusal(file, err)
		}
		s.answer(result, func() { s.out.summary(result, request.DryRun) })
		if *exitCode && len(result.Changes) > 0 {
			return driver.Differs.Errorf("the broker %s from the file", choose(request.DryRun, "differs", "differed"))
		}
		return nil
	})
}

func (s *session) readFile(path string) (*configfile.File, error) {
	file, err := awaited(s.ctx, func() (*configfile.File, error) {
		if path == "-" {
			return configfile.Read(s.in, "standard input", configfile.Sources{Getenv: os.Getenv})
		}
		return configfile.Load(path)
	})
	if _, wrong := errors.AsType[*configfile.Mistakes](err); wrong {
		return nil, driver.Usage.Errorf("nothing was applied:\n%w", err)
	}
	return file, err
}

// explainRefusal points at the line of the object that the broker refused.
func explainRefusal(file *configfile.File, err error) error {
	var about admin.ApplyRefusal
	refusal, answered := errors.AsType[*semp.Error](err)
	if failure, _ := driver.FailureOf(err); failure == driver.Interrupted {
		return driver.Interrupted.Errorf("interrupted; the file is applied whole or not at all, and --dry-run shows which")
	} else if !answered || failure != driver.Refused {
		return err
	}
	switch _ = semp.Unmarshal(refusal.Data, &about); {
	case about.Object != nil:
		return driver.Refused.Errorf("nothing was applied:\n%s", file.Refusal(*about.Object, refusal).Error())
	case about.HoldsMessages:
		return driver.Refused.Errorf("nothing was applied: %s\nSee what would be lost with --dry-run, and add --yes to go ahead", refusal.Description)
	}
	return driver.Refused.Errorf("nothing was applied: %s", refusal.Description)
}

func (o *output) summary(result admin.ApplyResult, dryRun bool) {
	o.tree(result.Changes)
	counts := map[declare.Action]int{}
	for _, c := range result.Changes {
		counts[c.Action]++
	}
	if len(result.Changes) == 0 {
		o.line("Nothing to change.")
	} else {
		o.line(choose(dryRun, "\nThis would create %d, update %d and delete %d. Nothing was changed.", "\nCreated %d, updated %d and deleted %d."),
			counts[declare.Created], counts[declare.Updated], counts[declare.Deleted])
	}
	if n := len(result.Unlisted); n > 0 {
		// A whole path would read as a list, with the VPN among what --prune deletes.
		parent, object := result.Unlisted[0][:len(result.Unlisted[0])-1], result.Unlisted[0][len(result.Unlisted[0])-1:]
		o.line("Kept, though not in the file: %s in %s%s. --prune deletes such objects.", object, parent, choose(n > 1, fmt.Sprintf(", and %d more", n-1), ""))
	}
}

func (p Program) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export [VPN...]", Short: "Write the broker's configuration as a file for apply",
		Long: `Write the configuration of the broker, or of some message VPNs, as a YAML file for
apply. It has no messages, and nothing that clients made.

In place of each secret it names a variable, which a broker that has the secret
already does not need.`,
		Example: "  sluice export > sluice.yaml", ValidArgsFunction: p.complete(vpns.names),
	}
	secrets := cmd.Flags().Bool("secrets", false, "include passwords' hashes, and webhooks' credentials in the clear")
	return p.command(cmd, onBroker, func(s *session, names []string) error {
		query := url.Values{config.VPN.NameAttribute: distinct(names), "secrets": {fmt.Sprint(*secrets)}}
		stop := s.showProgress(func() string { return "exporting" })
		all, err := semp.Get[declare.Declaration](s.ctx, s.client, declarationRoute+"?"+query.Encode())
		if stop(); err != nil {
			return err
		} else if s.json {
			s.out.json(all, "  ")
			return nil
		}
		text, variables, err := configfile.Format(all.Objects)
		if s.out.write(text); variables != nil {
			s.notice("another broker will need the secrets in %s; or export with --secrets", shorten(strings.Join(variables, ", "), 200))
		}
		return err
	})
}
