package manage

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin/configfile"
)

var users = &resource{
	kind: config.ClientUsername,
	columns: []column{
		textColumn("Name", config.ClientUsername.NameAttribute), stateColumn,
		textColumn("Profile", config.UsernameProfile.Name), textColumn("ACL", config.UsernameACL.Name),
	},
	more: []column{rightsColumn("Connects from", config.ACLConnect), rightsColumn("Publishes to", config.ACLPublish), rightsColumn("Subscribes to", config.ACLSubscribe)},
	expand: func(s *session, _ declare.Path, r record) error {
		at := s.vpnPath().Child(config.ACLProfile, r.text(config.UsernameACL.Name))
		acl, err := s.monitor(at)
		if r["acl"] = map[string]any(acl); err != nil {
			return err
		}
		return s.attach(acl, at, config.ACLConnect.Exceptions.Collection, config.ACLPublish.Exceptions.Collection, config.ACLSubscribe.Exceptions.Collection)
	},
}

func rightsColumn(title string, rule config.ACLRule) column {
	return column{title, func(r record) string {
		var exceptions []string
		for _, each := range r.part("acl").parts(rule.Exceptions.Collection) {
			exceptions = append(exceptions, each.text(rule.Exceptions.NameAttribute))
		}
		listed := strings.Join(exceptions, ", ")
		if r.part("acl").text(rule.Default.Name) == config.Allow {
			return choose(listed == "", "all", "all but "+listed)
		}
		return choose(listed == "", "none", listed)
	}, false}
}

func (p Program) userCommand() *cobra.Command {
	return Group("user", "Manage the usernames with which clients log in", []string{"users"},
		p.listCommand(users), p.showCommand(users), p.createUserCommand(), p.updateCommand(users, p.addProfileFlags), p.passwordCommand(users),
		p.switchCommand(users, "enable", "Let a username log in", config.UsernameEnabled, true),
		p.switchCommand(users, "disable", "Keep a username out, and disconnect its clients", config.UsernameEnabled, false),
		p.deleteCommand(users, deleteOwnACL))
}

func (p Program) addProfileFlags(given *settings) {
	given.flag("profile", config.UsernameProfile.Attribute, "`name` of its client profile", nil)
	given.flag("acl", config.UsernameACL.Attribute, "`name` of its ACL profile", nil)
	_ = given.cmd.RegisterFlagCompletionFunc("profile", p.complete((&resource{kind: config.ClientProfile}).names))
	_ = given.cmd.RegisterFlagCompletionFunc("acl", p.complete((&resource{kind: config.ACLProfile}).names))
}

func (p Program) createUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a username that is ready to log in",
		Long: `Make a username that is ready to log in. Unless a password is given, one is made
up and shown once.

With --publish or --subscribe it gets an ACL profile of its own, which allows
nothing else. Sending to queue q counts as publishing to #P2P/QUE/q.`,
		Example: "  sluice user create till --publish 'sales/>' --subscribe 'prices/>'",
	}
	given, password := newSettings(cmd, users.kind), newPasswordFlags(cmd)
	allowed := map[config.ACLRule]*[]string{
		config.ACLPublish:   cmd.Flags().StringArray("publish", nil, "`filter` of the topics to which it may publish; may be repeated"),
		config.ACLSubscribe: cmd.Flags().StringArray("subscribe", nil, "`filter` within which it may subscribe; may be repeated"),
	}
	p.addProfileFlags(given)
	cmd.MarkFlagsMutuallyExclusive("acl", "publish")
	cmd.MarkFlagsMutuallyExclusive("acl", "subscribe")
	declared := given.addSetFlags().creation()
	return p.about(users, cmd, func(s *session, at declare.Path, _ []string) error {
		user, acl := declared(at), s.vpnPath().Child(config.ACLProfile, ownACL(at.Name()))
		if ended, err := s.refuseOrLeave(user); ended {
			return err
		}
		var others []declare.Object
		for rule, filters := range allowed {
			for _, filter := range distinct(*filters) {
				s.warnOfMQTTSyntax(filter)
				others = append(others, ensured(acl.Child(rule.Exceptions, "smf,"+filter)))
			}
		}
		if others != nil {
			user.Attributes[config.UsernameACL.Name], others = acl.Name(), append(others, declare.Object{Path: acl, IfExists: declare.Refuse})
		}
		return password.change(s, user, others...)
	})
}

// ownACL names the ACL profile that is made with a username.
func ownACL(username string) string {
	if name := "user-" + username; config.ACLProfile.CheckName(name) == nil {
		return name
	}
	return fmt.Sprintf("user-%.18s-%.4x", username, sha256.Sum256([]byte(username)))
}

func deleteOwnACL(s *session, user record) error {
	name := ownACL(user.text(users.kind.NameAttribute))
	if user.text(config.UsernameACL.Name) != name {
		return nil
	}
	_, err := semp.Send[record](s.ctx, s.client, http.MethodDelete, route("config", s.vpnPath().Child(config.ACLProfile, name)), nil)
	if semp.StatusOf(err) == "NOT_ALLOWED" { // another has come to use it
		return nil
	}
	return err
}

// passwordFlags give a client username or a management user its password.
type passwordFlags struct {
	cmd        *cobra.Command
	text, file string
}

func newPasswordFlags(cmd *cobra.Command) *passwordFlags {
	p, f := &passwordFlags{cmd: cmd}, cmd.Flags()
	f.SortFlags = false
	f.StringVar(&p.text, "password", "", "the `password`, which other users of this machine can see")
	f.StringVar(&p.file, "password-file", "", "`file` with the password; - is standard input")
	cmd.MarkFlagsMutuallyExclusive("password", "password-file")
	return p
}

// give sets user's password, and returns it if it had to be made up.
func (p *passwordFlags) give(s *session, user declare.Object) (madeUp string, err error) {
	name := config.UsernamePassword.Name
	switch f := p.cmd.Flags(); {
	case f.Changed("password") && (p.text == "" || !utf8.ValidString(p.text)):
		err = driver.Usage.Errorf("--password must be UTF-8, and not empty")
	case f.Changed("password"):
		user.Attributes[name] = p.text
	case p.file == "-":
		user.Attributes[name], err = awaited(s.ctx, func() (string, error) { return configfile.ReadValueFrom(s.in, "standard input") })
	case f.Changed("password-file"):
		user.Attributes[name], err = configfile.ReadValue(p.file)
	case user.Attributes[name] == nil: // as it is not by --set
		madeUp = rand.Text()
		user.Attributes[name] = madeUp
	}
	return madeUp, err
}

// change declares the objects, with user's password.
func (p *passwordFlags) change(s *session, user declare.Object, others ...declare.Object) error {
	madeUp, err := p.give(s, user)
	if err != nil {
		return err
	}
	done, err := s.submit(append(others, user)...)
	if err == nil {
		s.report(done.withPassword(user.Path, madeUp))
	}
	return err
}

func (p Program) passwordCommand(r *resource) *cobra.Command {
	cmd := &cobra.Command{Use: "password NAME", Aliases: []string{"passwd"}, Short: "Set a " + r.kind.Noun + "'s password, or make one up"}
	password := newPasswordFlags(cmd)
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		return password.change(s, declare.Object{Path: at, Attributes: config.Values{}, IfExists: declare.Update})
	})
}
