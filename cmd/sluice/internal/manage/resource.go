package manage

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin"
)

// resource is a kind of object, with what the commands that every kind has need to know.
type resource struct {
	// kind is not of the schema for clients, which are state.
	kind *config.Kind
	// columns are those of its list, and also start its details, which go on with more.
	columns, more []column
	// expand, if set, adds what is in other objects. A list needs that only if expandsList.
	expand      func(s *session, at declare.Path, r record) error
	expandsList bool
	// sections, if set, writes what follows the details.
	sections func(out *output, r record)
}

func (r *resource) scope() scope { return r.kind.Parent == config.VPN }

// hasFigures reports whether its columns differ between a cluster's members.
func (r *resource) hasFigures() bool {
	return slices.ContainsFunc(r.columns, func(c column) bool { return c.numeric })
}

func (r *resource) parent(s *session) declare.Path {
	if r.scope() == onBroker {
		return nil
	}
	return s.vpnPath()
}

func (r *resource) path(s *session, name string) declare.Path { return r.parent(s).Child(r.kind, name) }

// about is Program.command for a cmd whose first argument names one of the resource's objects.
func (p Program) about(r *resource, cmd *cobra.Command, run func(s *session, at declare.Path, rest []string) error) *cobra.Command {
	if cmd.Name() != "create" && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = p.completeFirst(r.names)
	}
	return p.command(cmd, r.scope(), func(s *session, args []string) error { return run(s, r.path(s, args[0]), args[1:]) })
}

func (p Program) listCommand(r *resource) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [PATTERN]", Aliases: []string{"ls"}, Short: "List the " + r.kind.Noun + "s",
		Long: "List the " + r.kind.Noun + "s, or those whose names match a pattern in which * is any text.",
	}
	quiet := cmd.Flags().BoolP("quiet", "q", false, "write only names")
	return p.command(cmd, r.scope(), func(s *session, args []string) error {
		all, err := r.matching(s, append(args, "*")[0], r.expandsList && !*quiet)
		if err != nil {
			return err
		}
		s.local = r.hasFigures() && !*quiet
		s.answer(all, func() {
			if !*quiet {
				s.out.table(r.columns, all)
				return
			}
			for _, each := range all {
				s.out.line("%s", readable(each.text(r.kind.NameAttribute)))
			}
		})
		return nil
	})
}

// wildcard matches whole texts by a pattern in which * is any text.
func wildcard(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\ufffd")), `\*`, ".*") + "$")
}

func (r *resource) matching(s *session, pattern string, expand bool) ([]record, error) {
	var seen atomic.Int64
	defer s.showProgress(func() string { return "read " + count(seen.Load(), r.kind.Noun) })()
	wanted := wildcard(pattern)
	all := []record{}
	err := s.each(route("monitor", r.parent(s), r.kind.Collection), url.Values{}, func(each record) bool {
		if seen.Add(1); wanted.MatchString(each.text(r.kind.NameAttribute)) {
			all = append(all, each)
		}
		return true
	})
	for i := 0; expand && err == nil && i < len(all); i++ {
		if err = r.expand(s, r.path(s, all[i].text(r.kind.NameAttribute)), all[i]); semp.IsNotFound(err) { // it has just gone
			err = nil
		}
	}
	return all, err
}

func (p Program) showCommand(r *resource) *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Aliases: []string{"get"}, Short: "Show a " + r.kind.Noun + " in detail"}
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		response, err := semp.Send[record](s.ctx, s.client, http.MethodGet, route("monitor", at), nil)
		found, collections := response.Data, record{}
		if err == nil && r.expand != nil {
			err = r.expand(s, at, found)
		}
		if err != nil {
			return err
		} else if semp.Unmarshal(response.Collections, &collections) == nil {
			found.addCounts(collections)
		}
		s.local = r.hasFigures()
		s.answer(found, func() {
			s.out.details(append(r.columns[:len(r.columns):len(r.columns)], r.more...), found)
			s.out.section([]column{textColumn("Setting", "name"), textColumn("Value", "value")}, ownSettings(at, found))
			if r.sections != nil {
				r.sections(s.out, found)
			}
		})
		return nil
	})
}

// ownSettings returns those of an object that the commands would not give a new one.
func ownSettings(at declare.Path, r record) (settings []record) {
	defaults := declare.Defaults(at, config.Values(r))
	for _, a := range at.Kind().Attributes {
		byDefault, special := defaults[a.Name]
		if !special {
			byDefault = a.Default
		}
		if !a.Fixed && !a.WriteOnly && r.text(a.Name) != fmt.Sprint(byDefault) && !strings.HasSuffix(a.Name, "ListenPort") {
			settings = append(settings, record{"name": a.Name, "value": shorten(r.text(a.Name), maxColumnWidth)})
		}
	}
	return settings
}

// switchCommand sets one attribute to on or off.
func (p Program) switchCommand(r *resource, verb, short string, setting config.Setting[bool], on bool) *cobra.Command {
	return p.about(r, &cobra.Command{Use: verb + " NAME", Short: short}, func(s *session, at declare.Path, _ []string) error {
		return s.change(declare.Object{Path: at, IfExists: declare.Update, Attributes: config.Values{setting.Name: on}})
	})
}

// deleteCommand deletes an object. If after is set, it is called then.
func (p Program) deleteCommand(r *resource, after func(s *session, deleted record) error) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete a " + r.kind.Noun}
	yes := new(bool)
	if (declare.Path{{Kind: r.kind}}).IsEndpoint() || r.kind == config.MQTTSession {
		yes = yesFlag(cmd)
	}
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		found, err := s.monitor(at)
		if depth := found.number("depth"); err == nil && s.member != "" && cmd.Flags().Lookup("yes") != nil {
			err = s.confirm(*yes, fmt.Sprintf("%s and its messages on every member, %d of them on this one", at[1:], depth))
		} else if err == nil && depth > 0 {
			err = s.confirm(*yes, fmt.Sprintf("%s and its %s", at[1:], count(depth, "message")))
		} else if err == nil && r.expandsList {
			err = r.expand(s, at, found)
		}
		if err == nil {
			err = s.remove(at)
		}
		if err != nil || after == nil {
			return err
		}
		return after(s, found)
	})
}

// remove deletes objects one by one, and reports those that it did.
func (s *session) remove(paths ...declare.Path) (err error) {
	var result admin.ApplyResult
	for _, at := range paths {
		if _, err = semp.Send[record](s.ctx, s.client, http.MethodDelete, route("config", at), nil); err != nil {
			break
		}
		result.Changes = append(result.Changes, declare.Change{Action: declare.Deleted, Path: at})
	}
	if result.Changes != nil {
		s.report(outcome{Changes: result.Changes})
	}
	return err
}
