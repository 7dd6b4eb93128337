package config

import (
	"encoding/json"
	"fmt"
)

// change is the stored form of one step of an Edit: an object's complete
// values, or its deletion. Defaults are stored too, so that a later release
// may choose others without changing what a log means.
type change struct {
	// Path alternates collections and names.
	Path   []string       `json:"path"`
	Values map[string]any `json:"values"`
	Origin Origin         `json:"origin,omitempty"`
}

func newChange(path Path, origin Origin, values map[string]any) change {
	c := change{Values: values, Origin: origin}
	for _, step := range path {
		c.Path = append(c.Path, step.Kind.Collection, step.Name)
	}
	return c
}

func encodeChanges(changes []change) []byte {
	data, _ := json.Marshal(changes) // only strings, integers and booleans: it cannot fail
	return data
}

// Encode returns the changes that build the configuration o from Empty.
func (o *Object) Encode() []byte {
	var changes []change
	var walk func(*Object, Path)
	walk = func(parent *Object, at Path) {
		for _, k := range parent.Kind.Children {
			for _, child := range parent.Children(k) {
				path := at.Child(k, child.Name)
				changes = append(changes, newChange(path, child.Origin, child.values))
				walk(child, path)
			}
		}
	}
	walk(o, nil)
	return encodeChanges(changes)
}

// Apply returns the configuration that results from stored changes, which came
// from Edit.Encode or Object.Encode. It does not validate them again.
func (o *Object) Apply(encoded []byte) (*Object, error) {
	var changes []struct {
		Path   []string
		Values map[string]json.RawMessage
		Origin Origin
	}
	if err := json.Unmarshal(encoded, &changes); err != nil {
		return nil, fmt.Errorf("stored configuration: %w", err)
	}
	copied := draft{}
	for _, c := range changes {
		path, err := decodePath(c.Path)
		if err == nil {
			_, err = o.Find(path.Parent())
		}
		var values map[string]any
		if err == nil && c.Values != nil {
			values, err = decodeValues(path.Last().Kind, c.Values)
		}
		if err != nil {
			return nil, fmt.Errorf("stored configuration at %q: %w", c.Path, err)
		}
		o = copied.with(o, path, c.Origin, values)
	}
	return o, nil
}

func decodePath(parts []string) (Path, error) {
	if len(parts) == 0 || len(parts)%2 != 0 {
		return nil, fmt.Errorf("a path of %d parts", len(parts))
	}
	var path Path
	for k := Broker; len(parts) > 0; parts = parts[2:] {
		if k = k.Child(parts[0]); k == nil {
			return nil, fmt.Errorf("unknown collection %q", parts[0])
		}
		path = append(path, Step{k, parts[1]})
	}
	return path, nil
}

func decodeValues(k *Kind, stored map[string]json.RawMessage) (map[string]any, error) {
	values := make(map[string]any, len(stored))
	for name, raw := range stored {
		a := k.Attribute(name)
		if a == nil {
			return nil, fmt.Errorf("unknown attribute %q", name)
		}
		v, err := a.decode(raw)
		if err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
		values[name] = v
	}
	return values, nil
}
