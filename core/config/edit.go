package config

import (
	"cmp"
	"maps"
	"slices"
)

// Values are attributes as an operator gives them, by name. Each is read as its
// JSON encoding would be, so json.RawMessage and json.Number work too. They may
// repeat the names in the object's path.
type Values map[string]any

// Edit collects validated changes to a configuration, which are stored all or
// not at all. Its methods return an *Error; after one, drop the Edit.
type Edit struct {
	// Origin is that of the objects that it makes.
	Origin Origin

	root    *Object
	changes []change
}

// NewEdit starts from root, which stays as it is.
func NewEdit(root *Object) *Edit { return &Edit{root: root} }

// Root returns the configuration with the changes so far.
func (e *Edit) Root() *Object { return e.root }

// Encode returns the changes for Object.Apply, or nil if there are none.
func (e *Edit) Encode() []byte {
	if len(e.changes) == 0 {
		return nil
	}
	return encodeChanges(e.changes)
}

// Create adds an object. Absent attributes take their defaults.
func (e *Edit) Create(path Path, given Values) error {
	if _, err := e.root.Find(path); err == nil {
		return errorf(AlreadyExists, "%s %q already exists", path.Last().Kind.Noun, path.Last().Name)
	}
	return e.Replace(path, given)
}

// Replace creates an object or replaces its attributes, keeping its children.
// Absent attributes take their defaults, except write-only ones, which stay.
func (e *Edit) Replace(path Path, given Values) error {
	return e.put(path, given, func(a *Attribute) bool { return a.WriteOnly })
}

// Update changes the given attributes of an existing object.
func (e *Edit) Update(path Path, given Values) error {
	if _, err := e.root.Find(path); err != nil {
		return err
	}
	return e.put(path, given, func(*Attribute) bool { return true })
}

// Delete removes an object and its children.
func (e *Edit) Delete(path Path) error {
	if _, err := e.root.Find(path); err != nil {
		return err
	}
	if err := checkDelete(e.root, path); err != nil {
		return err
	}
	e.record(path, nil)
	return nil
}

func (e *Edit) put(path Path, given Values, kept func(*Attribute) bool) error {
	parent, err := e.root.Find(path.Parent())
	if err != nil {
		return err
	}
	kind, name := path.Last().Kind, path.Last().Name
	old := parent.Child(kind, name)
	if old == nil {
		checkName := kind.checkName
		if e.Origin == Temporary {
			checkName = checkTemporaryName
		}
		if err := checkName(name); err != nil {
			return errorf(Invalid, "%s: %v", kind.NameAttribute, err)
		}
	}
	values := map[string]any{}
	for _, a := range kind.Attributes {
		switch {
		case a.Fixed:
		case old != nil && kept(a):
			values[a.Name] = old.Value(a)
		default:
			values[a.Name] = a.Default
		}
	}
	if err := overlay(values, path, given); err != nil {
		return err
	}
	if old != nil && maps.Equal(old.values, values) {
		return nil
	}
	e.record(path, values)
	if kind == VPN && old == nil { // the profiles come first, as the username refers to them
		err := cmp.Or(e.Create(path.Child(ClientProfile, DefaultName), nil), e.Create(path.Child(ACLProfile, DefaultName), allowAll()),
			e.Create(path.Child(ClientUsername, DefaultName), nil))
		if err != nil {
			return err
		}
	}
	return checkPut(e.root, path, old == nil)
}

func overlay(values map[string]any, path Path, given Values) error {
	kind, names := path.Last().Kind, path.Names()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if own, isName := names[name]; isName {
			repeated := Attribute{Name: name, Default: own, Fixed: true}
			if _, err := repeated.parse(given[name]); err != nil {
				return errorf(Invalid, "%s must be %q, as in the path: names cannot be changed", name, own)
			}
			continue
		}
		a := kind.Attribute(name)
		if a == nil {
			return errorf(Invalid, "%s has no attribute %q", kind.One(), name)
		}
		v, err := a.parseOver(values[name], given[name])
		if err != nil {
			return err
		}
		if !a.Fixed {
			values[name] = v
		}
	}
	return nil
}

func (e *Edit) record(path Path, values map[string]any) {
	e.root = e.root.with(path, e.Origin, values)
	e.changes = append(e.changes, newChange(path, e.Origin, values))
}
