package manage

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin/configfile"
)

// settings collects the attributes that a command's flags give one object.
type settings struct {
	cmd  *cobra.Command
	kind *config.Kind
	// given are from --set, which takes precedence over the other flags.
	flagged, given config.Values
}

func newSettings(cmd *cobra.Command, kind *config.Kind) *settings {
	cmd.Flags().SortFlags = false
	return &settings{cmd, kind, config.Values{}, config.Values{}}
}

func (s *settings) values() config.Values {
	all := maps.Clone(s.flagged)
	maps.Copy(all, s.given)
	return all
}

// flag adds one for an attribute. Without parse it takes the attribute's own values.
func (s *settings) flag(name string, a *config.Attribute, usage string, parse func(string) (int64, error)) {
	s.cmd.Flags().Func(name, usage, func(text string) (err error) {
		if parse == nil {
			s.flagged[a.Name], err = configfile.ParseValue(a, text)
		} else {
			s.flagged[a.Name], err = parse(strings.TrimSpace(text))
		}
		if err != nil {
			return err
		}
		return a.Check(s.flagged[a.Name])
	})
	if a.Choices != nil {
		_ = s.cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(a.Choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

// switchFlag adds one that needs no value to be on.
func (s *settings) switchFlag(name string, setting config.Setting[bool], usage string) {
	s.cmd.Flags().BoolFunc(name, usage, func(text string) (err error) {
		s.flagged[setting.Name], err = configfile.ParseValue(setting.Attribute, text)
		return err
	})
}

// addSetFlags adds the flags that reach every attribute.
func (s *settings) addSetFlags() *settings {
	set := func(read func(string) (string, error)) func(string) error {
		return func(pair string) error {
			name, text, paired := strings.Cut(pair, "=")
			a := s.kind.Attribute(strings.TrimSpace(name))
			if a == nil {
				return fmt.Errorf("a %s has no attribute %q%s", s.kind.Noun, name, configfile.SuggestAttribute(s.kind, name))
			} else if !paired {
				return errors.New("want name=value")
			}
			text, err := read(text)
			if err == nil {
				s.given[a.Name], err = configfile.ParseValue(a, text)
			}
			if err != nil {
				return err
			}
			return a.Check(s.given[a.Name])
		}
	}
	f := s.cmd.Flags()
	f.Func("set", "any attribute of a "+s.kind.Noun+", as `name=value`; may be repeated", set(func(text string) (string, error) { return text, nil }))
	f.Func("set-file", "the same with the value in a file, as `name=path`, for secrets and certificates", set(configfile.ReadValue))
	var names []string
	for _, a := range s.kind.Attributes {
		if !a.Fixed {
			names = append(names, a.Name+"=")
		}
	}
	_ = s.cmd.RegisterFlagCompletionFunc("set", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp))
	return s
}

// creation adds --if-missing, and returns the function that declares a new object with the settings.
func (s *settings) creation() func(declare.Path) declare.Object {
	ifMissing := s.cmd.Flags().Bool("if-missing", false, "if it exists, leave its settings and succeed")
	return func(at declare.Path) declare.Object {
		o := declare.Object{Path: at, Attributes: s.values(), IfExists: declare.Refuse}
		if *ifMissing {
			o.IfExists = declare.Leave
		}
		return o
	}
}

var errNoSettings = driver.Usage.Errorf("no flag says what to change")

func (s *settings) update(at declare.Path) declare.Object {
	return declare.Object{Path: at, Attributes: s.values(), IfExists: declare.Update}
}

// updateCommand changes the attributes for which addFlags adds flags, and any by --set.
func (p Program) updateCommand(r *resource, addFlags func(*settings)) *cobra.Command {
	cmd := &cobra.Command{Use: "update NAME", Short: "Change a " + r.kind.Noun + "'s settings"}
	given := newSettings(cmd, r.kind)
	addFlags(given)
	given.addSetFlags()
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		if len(given.values()) == 0 {
			return errNoSettings
		}
		return s.change(given.update(at))
	})
}

// ensured declares an object that is made if it is missing.
func ensured(at declare.Path) declare.Object {
	return declare.Object{Path: at, IfExists: declare.Leave}
}

var wholeUnits = regexp.MustCompile(`^(\d{1,12}) ?([a-z]*)$`)

// scaled reads a whole number with one of the units.
func scaled(text string, units map[string]int64) (int64, bool) {
	parts := wholeUnits.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || units[parts[2]] == 0 {
		return 0, false
	}
	n, _ := strconv.ParseInt(parts[1], 10, 64)
	return n * units[parts[2]], true
}

func parseSeconds(text string) (int64, error) {
	if seconds, ok := scaled(text, map[string]int64{"": 1, "d": 86_400}); ok {
		return seconds, nil
	} else if d, err := time.ParseDuration(text); err == nil && d%time.Second == 0 {
		return int64(d / time.Second), nil
	}
	return 0, errors.New("want whole seconds, or a time such as 90s, 1h30m or 7d")
}

func parseMegabytes(text string) (int64, error) {
	if mb, ok := scaled(text, map[string]int64{"": 1, "m": 1, "mb": 1, "mib": 1, "g": 1 << 10, "gb": 1 << 10, "gib": 1 << 10, "t": 1 << 20, "tb": 1 << 20, "tib": 1 << 20}); ok {
		return mb, nil
	}
	return 0, errors.New("want whole megabytes, such as 500, 500MB or 20GB")
}
