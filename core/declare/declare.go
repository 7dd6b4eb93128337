// Package declare makes a configuration match a list of wanted objects. It is what
// a configuration file means, apart from its syntax: the defaults that make an
// object ready to use, the order of the changes, what pruning may delete, and the
// way back from a configuration to such a list.
package declare

import (
	"fmt"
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
