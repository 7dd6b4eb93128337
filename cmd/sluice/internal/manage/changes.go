package manage

import (
	"fmt"
	"slices"
	"strings"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/declare"
	"sluice/protocols/admin"
)

// outcome is what a command that changes objects has done.
type outcome struct {
	Changes []declare.Change `json:"changes"`
	// Username and Password are for a password that was made up.
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// withPassword adds one that was made up, if the user did get it.
func (o outcome) withPassword(user declare.Path, madeUp string) outcome {
	if madeUp != "" && slices.ContainsFunc(o.Changes, func(c declare.Change) bool { return slices.Equal(c.Path, user) }) {
		o.Username, o.Password = user.Name(), madeUp
	}
	return o
}

// refuseOrLeave ends a create whose object exists, so that none of its parts is changed either.
func (s *session) refuseOrLeave(o declare.Object) (ended bool, _ error) {
	if _, err := s.monitor(o.Path); semp.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return true, err
	} else if o.IfExists == declare.Refuse {
		return true, driver.Refused.Errorf("%s already exists", o.Path[len(o.Path)-1:])
	}
	s.report(outcome{Changes: []declare.Change{}})
	return true, nil
}

// submit declares objects, all or none.
func (s *session) submit(objects ...declare.Object) (outcome, error) {
	result, err := s.declare(admin.ApplyRequest{Declaration: declare.Declaration{Objects: objects}})
	return outcome{Changes: result.Changes}, err
}

// change is submit and report.
func (s *session) change(objects ...declare.Object) error {
	done, err := s.submit(objects...)
	if err == nil {
		s.report(done)
	}
	return err
}

func (s *session) report(done outcome) {
	s.answer(done, func() {
		for _, c := range done.Changes {
			s.out.line("%sd %s", c.Action, nameOf(c.Path))
			s.out.attributes(c, "  ")
		}
		if len(done.Changes) == 0 {
			s.out.line("nothing to change")
		}
		if done.Password != "" {
			s.out.line("\nThe password of %s, which is not shown again: %s", readable(done.Username), done.Password)
		}
	})
}

func nameOf(path declare.Path) string { return path.Kind().Noun + " " + readable(path.Name()) }

func (o *output) attributes(c declare.Change, indent string) {
	show := func(value any) string { return readable(shorten(fmt.Sprint(value), maxColumnWidth)) }
	for _, a := range c.Attributes {
		switch {
		case a.To == nil:
			o.line("%s%s: (secret)", indent, a.Name)
		case a.From == nil:
			o.line("%s%s: %s", indent, a.Name, show(a.To))
		default:
			o.line("%s%s: %s -> %s", indent, a.Name, show(a.From), show(a.To))
		}
	}
}

var marks = map[declare.Action]string{declare.Created: "+", declare.Updated: "~", declare.Deleted: "-"}

// tree writes changes below their parents, changed or not.
func (o *output) tree(changes []declare.Change) {
	var last declare.Path
	for _, c := range changes {
		for depth := 1; depth < len(c.Path); depth++ {
			if depth > len(last) || !slices.Equal(last[:depth], c.Path[:depth]) {
				o.line("%s%s", strings.Repeat("  ", depth), nameOf(c.Path[:depth]))
			}
		}
		indent := strings.Repeat("  ", len(c.Path))
		o.line("%s%s%s%s", marks[c.Action], indent[1:], nameOf(c.Path), choose(c.Messages > 0, ", with "+count(c.Messages, "message"), ""))
		o.attributes(c, indent+"    ")
		last = c.Path
	}
}
