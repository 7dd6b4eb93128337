// Package declare makes a configuration match a list of wanted objects. It is what
// a configuration file means, apart from its syntax: the defaults that make an
// object ready to use, the order of the changes, what pruning may delete, and the
// way back from a configuration to such a list.
package declare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/core/config"
)

// Declaration is the objects that a configuration should have.
type Declaration struct {
	// Objects are in any order. The parent of each is among them, or exists.
	Objects []Object `json:"objects"`
	Prune   Prune    `json:"prune,omitempty"`
	// Delete names objects that must exist, and are deleted with all that is in them.
	Delete []Path `json:"delete,omitempty"`
}

// Prune says which of an operator's objects to delete for not being declared.
type Prune string

// Values of Prune.
const (
	PruneNothing Prune = ""
	// PruneWithin is for those below the message VPNs and management users that are declared.
	PruneWithin Prune = "within"
	// PruneAll is for other message VPNs and management users too.
	PruneAll Prune = "all"
)

// Object is one wanted object. An attribute that it lacks takes its value from
// Defaults, but a secret stays as it is.
type Object struct {
	Path       Path          `json:"path"`
	Attributes config.Values `json:"attributes,omitempty"`
	// Hashes has passwords in their stored form, by attribute.
	Hashes map[string]config.Hash `json:"hashes,omitempty"`
	// Kept names the secrets that are not given, and that the broker must have already.
	Kept     []string `json:"kept,omitempty"`
	IfExists IfExists `json:"ifExists,omitempty"`
}

// IfExists says what to do if a declared object exists.
type IfExists string

// Values of IfExists.
const (
	Replace IfExists = ""
	// Update changes only the attributes that are given. The object must exist.
	Update IfExists = "update"
	Leave  IfExists = "leave"
	Refuse IfExists = "refuse"
)

// Error is the refusal of one of a Declaration's objects.
type Error struct {
	// Index is the object's.
	Index int
	Path  Path
	Err   error
}

func (e *Error) Error() string {
	if len(e.Path) == 0 || strings.HasPrefix(e.Err.Error(), e.Path[len(e.Path)-1:].String()) {
		return e.Err.Error()
	}
	return fmt.Sprintf("%s: %v", e.Path, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func invalid(format string, args ...any) error {
	return &config.Error{Problem: config.Invalid, Text: fmt.Sprintf(format, args...)}
}

// Check finds what is wrong with a declaration's shape. The other methods assume that nothing is.
func (d *Declaration) Check() error {
	if !slices.Contains([]Prune{PruneNothing, PruneWithin, PruneAll}, d.Prune) {
		return invalid("prune must be %q or %q", PruneWithin, PruneAll)
	} else if d.Prune == PruneAll && len(d.Objects) == 0 {
		return invalid("nothing is declared, so pruning would delete the whole configuration")
	}
	if slices.ContainsFunc(d.Delete, func(p Path) bool { return len(p) == 0 || p.isTemporary() }) {
		return invalid("only an object that is not temporary can be deleted")
	}
	seen := map[string]bool{}
	for i, o := range d.Objects {
		switch key := o.Path.Key(); {
		case len(o.Path) == 0:
			return &Error{i, nil, invalid("an object needs a path")}
		case !slices.Contains([]IfExists{Replace, Update, Leave, Refuse}, o.IfExists):
			return &Error{i, o.Path, invalid("ifExists must be %q, %q or %q", Update, Leave, Refuse)}
		case o.Path.isTemporary():
			return &Error{i, o.Path, invalid("a temporary endpoint is its client's, and cannot be declared")}
		case seen[key]:
			return &Error{i, o.Path, invalid("it is declared twice")}
		default:
			seen[key] = true
		}
	}
	return nil
}

// HashPasswords does the slow part of Apply ahead of it, so that no lock need be
// held meanwhile. A password that root has already keeps its hash.
func (d *Declaration) HashPasswords(root *config.Object, abandoned func() error) error {
	for i := range d.Objects {
		o := &d.Objects[i]
		for _, a := range o.Path.Kind().Attributes {
			password, given := o.Attributes[a.Name].(string)
			if !given || !a.IsPassword() {
				continue
			} else if err := abandoned(); err != nil {
				return err
			}
			stored := ""
			if old := o.Path.in(root); old != nil {
				stored, _ = old.Value(a).(string)
			}
			hash, err := a.HashOver(stored, password)
			if err != nil {
				return &Error{i, o.Path, err}
			}
			delete(o.Attributes, a.Name)
			o.Hashes = map[string]config.Hash{a.Name: hash} // no kind has two
		}
	}
	return nil
}

// Apply makes the changes in edit. After an error, drop the edit.
func (d *Declaration) Apply(edit *config.Edit) error {
	before, unlisted := edit.Root(), append(d.Unlisted(edit.Root(), d.Prune), d.Delete...)
	// Deleting comes first, to free ports and limits, but a profile is in use until its users have changed.
	isProfile := func(p Path) bool { return p.Kind() == config.ClientProfile || p.Kind() == config.ACLProfile }
	for _, path := range slices.DeleteFunc(slices.Clone(unlisted), isProfile) {
		if err := remove(edit, path); err != nil {
			return err
		}
	}
	order := make([]int, len(d.Objects))
	for i, o := range d.Objects {
		order[i] = i
		if err := o.releasePorts(edit); err != nil {
			return &Error{i, o.Path, err}
		}
	}
	slices.SortFunc(order, func(a, b int) int { return d.Objects[a].Path.compare(d.Objects[b].Path) })
	for _, i := range order {
		if err := d.Objects[i].put(edit, before); err != nil {
			return &Error{i, d.Objects[i].Path, err}
		}
	}
	for _, path := range unlisted {
		if isProfile(path) {
			if err := remove(edit, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// values returns what to write over old, which is nil for a new object.
func (o *Object) values(old *config.Object) config.Values {
	values := implied(o.Path, o.Attributes)
	if o.IfExists != Update {
		values = Defaults(o.Path, o.Attributes)
	}
	if old != nil && o.Path.isDefaultVPN() { // whose ports are also set when the broker starts
		for _, service := range config.Services {
			for _, a := range []*config.Attribute{service.Enabled.Attribute, service.Port.Attribute} {
				if values[a.Name] == nil {
					values[a.Name] = old.Value(a)
				}
			}
		}
	}
	maps.Copy(values, o.Attributes)
	for name, hash := range o.Hashes {
		values[name] = hash
	}
	return values
}

// releasePorts gives up the ports that a VPN is to change, so that others can take them whatever the order.
func (o *Object) releasePorts(edit *config.Edit) error {
	old := o.Path.in(edit.Root())
	if old == nil || old.Kind != config.VPN || o.IfExists == Leave {
		return nil
	}
	wanted, released := o.values(old), config.Values{}
	for _, service := range config.Services {
		if port, given := wanted[service.Port.Name]; (given || o.IfExists != Update) && number(port) != service.Port.Of(old) {
			released[service.Enabled.Name], released[service.Port.Name] = false, 0
		}
	}
	return edit.Update(config.Path(o.Path), released)
}

func (o *Object) put(edit *config.Edit, before *config.Object) error {
	path, old := config.Path(o.Path), o.Path.in(before)
	for _, name := range o.Kept {
		if a := o.Path.Kind().Attribute(name); a == nil || old == nil || old.Value(a) == "" {
			return invalid("%s is not given, and the broker has none to keep", name)
		}
	}
	switch {
	case o.IfExists == Update:
		return edit.Update(path, o.values(old))
	case old != nil && o.IfExists == Leave:
		return nil
	case old != nil && o.IfExists == Refuse:
		return edit.Create(path, nil)
	}
	if err := edit.Replace(path, o.values(old)); err != nil || old != nil || o.Path.Kind() != config.VPN {
		return err
	}
	profile := path.Child(config.ClientProfile, config.DefaultName)
	return edit.Update(profile, Defaults(Path(profile), nil))
}
