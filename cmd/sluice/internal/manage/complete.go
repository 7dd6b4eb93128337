package manage

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/semp"
)

const completionTimeout = 5 * time.Second

var plainWord = regexp.MustCompile(`^[\pL\pN_./][\pL\pN_./:@+=,-]*$`)

// lister returns the names that an argument can have, given those before it.
type lister func(s *session, before []string) ([]string, error)

// complete asks the broker that the command line names. It offers only plain words:
// a client chooses its own name, and not every shell quotes what it is offered.
func (p Program) complete(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, before []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		if p.ReadVariables(cmd.Flags()) == nil {
			if client, err := semp.Choose(ctx, semp.OptionsIn(cmd.Flags())); err == nil {
				vpn, _ := cmd.Flags().GetString("vpn")
				names, _ = list(&session{ctx: ctx, client: client, vpn: vpn}, before) // a failure offers nothing
			}
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || !plainWord.MatchString(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst is complete for a command's first argument.
func (p Program) completeFirst(list lister) cobra.CompletionFunc {
	return p.complete(func(s *session, before []string) ([]string, error) {
		if len(before) > 0 {
			return nil, nil
		}
		return list(s, before)
	})
}

func (r *resource) names(s *session, _ []string) (names []string, err error) {
	all, err := semp.List[record](s.ctx, s.client, route("monitor", r.parent(s), r.kind.Collection), r.kind.NameAttribute)
	for _, each := range all {
		names = append(names, each.text(r.kind.NameAttribute))
	}
	return names, err
}
