package declare

import "sluice/core/config"

// Change is one object's difference between two configurations. It holds no secret.
type Change struct {
	Action Action `json:"action"`
	Path   Path   `json:"path"`
	// Attributes are those that differ: for a new object, from its Defaults.
	Attributes []AttributeChange `json:"attributes,omitempty"`
	// Messages is how many a deleted object holds. Diff leaves it to its caller.
	Messages int `json:"msgCount,omitempty"`

	Before *config.Object `json:"-"`
	After  *config.Object `json:"-"`
}

// Action is the kind of a Change.
type Action string

// Actions.
const (
	Created Action = "create"
	Updated Action = "update"
	Deleted Action = "delete"
)

// AttributeChange is one attribute's. A secret has neither value, and a new object's no From.
type AttributeChange struct {
	Name string `json:"name"`
	From any    `json:"from,omitempty"`
	To   any    `json:"to,omitempty"`
}

// Diff returns every object that differs, parents first.
func Diff(before, after *config.Object) []Change {
	return appendDiff([]Change{}, nil, before, after)
}

func appendDiff(changes []Change, at Path, before, after *config.Object) []Change {
	for _, kind := range at.Kind().Children {
		config.Diff(before, after, kind, func(before, after *config.Object) {
			change := Change{Action: Updated, Before: before, After: after}
			switch {
			case after == nil:
				change.Action, change.Path = Deleted, at.Child(kind, before.Name)
			case before == nil:
				change.Action, change.Path = Created, at.Child(kind, after.Name)
				change.Attributes = differences(after, defaultsOf(change.Path, after), false)
			default:
				change.Path, change.Attributes = at.Child(kind, after.Name), differences(after, before.Value, true)
			}
			if change.Action != Updated || change.Attributes != nil {
				changes = append(changes, change)
			}
			changes = appendDiff(changes, change.Path, before, after)
		})
	}
	return changes
}

func differences(o *config.Object, old func(*config.Attribute) any, showOld bool) (all []AttributeChange) {
	for _, a := range o.Kind.Attributes {
		switch from, to := old(a), o.Value(a); {
		case from == to:
		case a.WriteOnly:
			all = append(all, AttributeChange{Name: a.Name})
		case showOld:
			all = append(all, AttributeChange{a.Name, from, to})
		default:
			all = append(all, AttributeChange{Name: a.Name, To: to})
		}
	}
	return all
}

// defaultsOf returns the values that o would have, were it declared with only those that differ from them.
func defaultsOf(path Path, o *config.Object) func(*config.Attribute) any {
	set := config.Values{}
	for _, a := range o.Kind.Attributes {
		if o.Value(a) != a.Default {
			set[a.Name] = o.Value(a)
		}
	}
	defaults := Defaults(path, set)
	return func(a *config.Attribute) any {
		if value, ok := defaults[a.Name]; ok {
			return value
		}
		return a.Default
	}
}
