package declare

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/core"
	"sluice/core/config"
)

// Path leads to an object. In JSON it is a list that alternates collections and names.
type Path config.Path

// Kind returns the object's, or config.Broker for the empty path.
func (p Path) Kind() *config.Kind {
	if len(p) == 0 {
		return config.Broker
	}
	return p[len(p)-1].Kind
}

// Name returns the object's.
func (p Path) Name() string { return p[len(p)-1].Name }

// Child returns the path of one of the object's children.
func (p Path) Child(k *config.Kind, name string) Path { return Path(config.Path(p).Child(k, name)) }

// Parts alternates collections and names.
func (p Path) Parts() (parts []string) {
	for _, step := range p {
		parts = append(parts, step.Kind.Collection, step.Name)
	}
	return parts
}

// Key is equal for equal paths only.
func (p Path) Key() string { return fmt.Sprintf("%q", p.Parts()) }

// String names each step for people.
func (p Path) String() string {
	steps := make([]string, len(p))
	for i, step := range p {
		steps[i] = fmt.Sprintf("%s %.300q", step.Kind.Noun, step.Name)
	}
	return strings.Join(steps, ", ")
}

// MarshalJSON implements json.Marshaler.
func (p Path) MarshalJSON() ([]byte, error) { return json.Marshal(p.Parts()) }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Path) UnmarshalJSON(data []byte) error {
	var parts []string
	if json.Unmarshal(data, &parts) != nil || len(parts)%2 != 0 {
		return errors.New("a path must be a list that alternates collections and names")
	}
	*p = nil
	for step := range slices.Chunk(parts, 2) {
		kind := p.Kind().Child(step[0])
		if kind == nil {
			return fmt.Errorf("a %s has no collection %.80q", p.Kind().Noun, step[0])
		}
		*p = p.Child(kind, step[1])
	}
	return nil
}

// in returns the object at p, or nil.
func (p Path) in(root *config.Object) *config.Object {
	for _, step := range p {
		root = root.Child(step.Kind, step.Name)
	}
	return root
}

// compare puts a parent before its children, and siblings in the schema's order,
// in which a profile comes before those that name it.
func (p Path) compare(other Path) int {
	return slices.CompareFunc(p, other, func(a, b config.Step) int {
		kinds := a.Kind.Parent.Children
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), strings.Compare(a.Name, b.Name))
	})
}

func (p Path) isDefaultVPN() bool { return p.Kind() == config.VPN && p.Name() == config.DefaultName }

// IsEndpoint reports whether the object is one that holds messages.
func (p Path) IsEndpoint() bool { return p.Kind() == config.Queue || p.Kind() == config.TopicEndpoint }

func (p Path) isTemporary() bool {
	return len(p) > 1 && p[:2].IsEndpoint() && strings.HasPrefix(p[1].Name, core.TemporaryPrefix)
}

// isBuiltIn reports whether every VPN has the object.
func (p Path) isBuiltIn() bool {
	return p.Name() == config.DefaultName && slices.Contains([]*config.Kind{config.ClientProfile, config.ACLProfile, config.ClientUsername}, p.Kind())
}
